package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestOnARealCluster(t *testing.T) {
	c := newCluster(t)
	if t.Run("an operator's day", c.operatorsDay) {
		t.Run("a fleet whose pods are killed", c.fleet)
	}
}

// fleet is two shards, whose pods are killed at random moments.
type fleet struct {
	*cluster
	pods     [2]pod
	interval time.Duration
	random   *rand.Rand
	// accepted has the tokens that a person has had to deal with.
	accepted map[string]bool
	kills    int
}

func (c *cluster) fleet(t *testing.T) {
	count, interval := 20, 20*time.Second
	if testenv.IsLong() {
		count, interval = 200, 5*time.Minute
	}
	f := &fleet{cluster: c, interval: interval, random: rand.New(rand.NewPCG(18, 0)), accepted: map[string]bool{}}
	shards := []string{"a", "b"}
	for i := range count {
		c.create(t, fmt.Sprint("o", i), shards[i%2])
	}
	for i, shard := range shards {
		f.pods[i] = c.startPod(t, shard, interval)
	}
	converged := func(objects []TerraformDeployment) bool {
		return len(objects) == count && !slices.ContainsFunc(objects, func(o TerraformDeployment) bool {
			return !meta.IsStatusConditionTrue(o.Status.Conditions, ready) || !slices.Equal(c.cloud.IDs(o.Name), []string{o.Status.Outputs["id"]})
		})
	}
	f.killUntil(t, "all are ready", converged)
	assert.Empty(t, c.get(t, "hello").Finalizers, "an object without the label is neither shard's")

	for _, id := range c.cloud.IDs("*") {
		c.cloud.Delete(t, id)
	}
	f.killUntil(t, "the drift is healed", converged)

	require.NoError(t, c.DeleteAllOf(t.Context(), &TerraformDeployment{}, client.InNamespace("default"), client.HasLabels{shardLabel}))
	f.killUntil(t, "all are deleted", func(objects []TerraformDeployment) bool { return len(objects) == 0 })
	c.requireNothingLeft(t)
	assert.LessOrEqual(t, len(f.accepted), f.kills*concurrency)
	for _, p := range f.pods {
		p.terminate(t)
	}
}

// killUntil also plays the person for a create whose provider was killed in it. Any other
// call for a person fails the test, as does a second object of one name.
func (f *fleet) killUntil(t *testing.T, goal string, reached func([]TerraformDeployment) bool) {
	began, nextKill := time.Now(), time.Now().Add(3*time.Second)
	for ; ; time.Sleep(time.Second) {
		var list TerraformDeploymentList
		require.NoError(t, f.List(t.Context(), &list, client.HasLabels{shardLabel}))
		if reached(list.Items) {
			t.Logf("%s after %s; so far %d kills, and %d unknown outcomes", goal, time.Since(began).Round(time.Second), f.kills, len(f.accepted))
			return
		}
		for _, object := range list.Items {
			made := f.cloud.IDs(object.Name)
			require.LessOrEqual(t, len(made), 1, "%s is duplicated", object.Name)
			if time.Since(began) > patience+6*f.interval && !meta.IsStatusConditionTrue(object.Status.Conditions, ready) {
				t.Errorf("%s: %v", object.Name, object.Status.Conditions)
			}
			if stall := meta.FindStatusCondition(object.Status.Conditions, stalled); stall != nil && !f.accepted[object.Status.Accept] {
				require.Equal(t, "OutcomeUnknown", stall.Reason, "%s: %s", object.Name, stall.Message)
				for _, id := range made {
					f.cloud.Delete(t, id)
				}
				f.accepted[object.Status.Accept] = true
				f.annotate(t, object.Name, acceptAnnotation, object.Status.Accept)
			}
		}
		require.Less(t, time.Since(began), patience+6*f.interval+time.Second, "it never came about that %s", goal)
		if time.Now().After(nextKill) {
			victim := f.random.IntN(len(f.pods))
			f.pods[victim], f.kills = f.pods[victim].replace(t, f.interval), f.kills+1
			nextKill = time.Now().Add(5*time.Second + time.Duration(f.random.Int64N(int64(15*time.Second))))
		}
	}
}
