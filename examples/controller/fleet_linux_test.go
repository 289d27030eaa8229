package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

var (
	seed          = flag.Uint64("seed", 18, "chooses the fleet's outages and kills")
	longestOutage = flag.Duration("outage", 2*time.Second, "the fleet's longest outage; TFSAFE_LONG makes it a minute")
)

func TestOnARealCluster(t *testing.T) {
	c := newCluster(t)
	if t.Run("an operator's day", c.operatorsDay) && t.Run("a fleet with outages and kills", c.fleet) {
		t.Run("a narrow role, and the uninstall", c.uninstall)
	}
}

// fleet is two shards of two pods each.
type fleet struct {
	*cluster
	pods     []pod
	interval time.Duration
	random   *rand.Rand
	// accepted has the tokens that a person has had to deal with.
	accepted map[string]bool
	kills    int
	outages  []time.Duration
}

func (c *cluster) fleet(t *testing.T) {
	count, interval := 16, 20*time.Second
	if testenv.IsLong() {
		count, interval = 200, 5*time.Minute
		*longestOutage = time.Minute
	}
	f := &fleet{cluster: c, interval: interval, random: rand.New(rand.NewPCG(*seed, 0)), accepted: map[string]bool{}}
	shards := []string{"a", "b"}
	for i := range count {
		c.create(t, fmt.Sprint("o", i), shards[i%2])
	}
	for _, shard := range slices.Repeat(shards, 2) {
		f.pods = append(f.pods, c.startPod(t, shard, interval))
	}
	converged := func(objects []TerraformDeployment) bool {
		return len(objects) == count && !slices.ContainsFunc(objects, func(o TerraformDeployment) bool {
			return !meta.IsStatusConditionTrue(o.Status.Conditions, ready) || !slices.Equal(c.cloud.IDs(o.Name), []string{o.Status.Outputs["id"]})
		})
	}
	f.strikeUntil(t, "all are ready", converged, f.pauseServer, f.cutNetworks)
	assert.Empty(t, c.get(t, "hello").Finalizers, "an object without the label is neither shard's")

	for _, id := range c.cloud.IDs("*") {
		c.cloud.Delete(t, id)
	}
	f.strikeUntil(t, "the drift is healed", converged, f.killLeader)

	require.NoError(t, c.DeleteAllOf(t.Context(), &TerraformDeployment{}, client.InNamespace("default"), client.HasLabels{shardLabel}))
	f.strikeUntil(t, "all are deleted", func(objects []TerraformDeployment) bool { return len(objects) == 0 }, f.cutNetworks, f.killLeader, f.pauseServer)
	for _, p := range f.pods {
		p.terminate(t)
	}
	c.requireNothingLeft(t)
	assert.LessOrEqual(t, len(f.accepted), f.kills*concurrency)
}

func (f *fleet) upTo(longest time.Duration) time.Duration {
	return time.Duration(f.random.Int64N(int64(longest)))
}

func (f *fleet) nextOutage() time.Duration {
	length := f.upTo(*longestOutage).Round(time.Millisecond)
	f.outages = append(f.outages, length)
	return length
}

// pauseServer has requests wait, and cutNetworks has them fail.
func (f *fleet) pauseServer(*testing.T) { f.Pause(f.nextOutage()) }

func (f *fleet) cutNetworks(*testing.T) {
	for _, p := range f.pods {
		p.network.cut()
		defer p.network.mend()
	}
	time.Sleep(f.nextOutage())
}

func (f *fleet) killLeader(t *testing.T) {
	shard := f.pods[f.random.IntN(len(f.pods))].shard
	if i := slices.IndexFunc(f.pods, func(p pod) bool { return p.shard == shard && p.leads(t) }); i >= 0 {
		f.kills++
		f.pods[i] = f.pods[i].replace(t)
	}
}

// strikeUntil has the strikes take turns, at seeded moments.
func (f *fleet) strikeUntil(t *testing.T, goal string, reached func([]TerraformDeployment) bool, strikes ...func(*testing.T)) {
	began := time.Now()
	deadline := began.Add(patience + 6*f.interval + 20**longestOutage)
	nextStrike := began.Add(3*time.Second + f.upTo(5*time.Second))
	for turn := 0; ; time.Sleep(time.Second) {
		var list TerraformDeploymentList
		require.NoError(t, f.List(t.Context(), &list, client.HasLabels{shardLabel}))
		if reached(list.Items) {
			t.Logf("%s after %s; so far outages of %v, %d kills, and %d unknown outcomes", goal, time.Since(began).Round(time.Second), f.outages, f.kills, len(f.accepted))
			return
		}
		late := time.Now().After(deadline)
		for _, object := range list.Items {
			f.inspect(t, object)
			if late {
				t.Errorf("%s: %v", object.Name, object.Status.Conditions)
			}
		}
		require.False(t, late, "it never came about that %s", goal)
		if time.Now().After(nextStrike) {
			strikes[turn%len(strikes)](t)
			turn++
			nextStrike = time.Now().Add(5*time.Second + f.upTo(15*time.Second+*longestOutage/4))
		}
	}
}

// inspect plays the person for a create whose provider was killed in it. Any other
// call for a person fails the test, as does a second object of one name.
func (f *fleet) inspect(t *testing.T, object TerraformDeployment) {
	made := f.cloud.IDs(object.Name)
	require.LessOrEqual(t, len(made), 1, "%s is duplicated", object.Name)
	stall := meta.FindStatusCondition(object.Status.Conditions, stalled)
	if stall == nil || f.accepted[object.Status.Accept] {
		return
	}
	require.Positive(t, f.kills, "an outage alone has stalled %s: %s", object.Name, stall.Message)
	require.Equal(t, "OutcomeUnknown", stall.Reason, "%s: %s", object.Name, stall.Message)
	for _, id := range made {
		f.cloud.Delete(t, id)
	}
	f.accepted[object.Status.Accept] = true
	f.annotate(t, object.Name, acceptAnnotation, object.Status.Accept)
}

// uninstall comes last, as it takes the CustomResourceDefinition away. Its pod has rights in only one namespace.
func (c *cluster) uninstall(t *testing.T) {
	const name = "kept"
	wide := &rbacv1.ClusterRoleBinding{}
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Name: "tfsafe-controller"}, wide))
	require.NoError(t, c.Delete(t.Context(), wide))
	require.NoError(t, c.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: wide.Name}, RoleRef: wide.RoleRef, Subjects: wide.Subjects,
	}))
	c.watched = "default"
	c.startPod(t, "narrow", time.Hour)
	c.create(t, name, "narrow")
	made := c.awaitConverged(t, name)
	id := c.get(t, name).Status.DeploymentID

	require.NoError(t, c.Delete(t.Context(), crd()))
	eventually(t, func(collect *assert.CollectT) {
		assert.True(collect, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKeyFromObject(crd()), crd())))
	})
	for _, object := range slices.Concat(manifests(t, "config/manager.yaml"), manifests(t, "config/rbac.yaml")) {
		require.NoError(t, client.IgnoreNotFound(c.Delete(t.Context(), object)))
	}
	var namespace corev1.Namespace
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Name: "tfsafe"}, &namespace))
	assert.Nil(t, namespace.DeletionTimestamp)
	assert.Equal(t, []string{made}, c.cloud.IDs(name))
	assert.Subset(t, c.Secrets(t, "tfsafe"), []string{"tfstate-default-" + backend.Name(id), "record-" + backend.Name(id)})
}
