package main

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

const module = testprovider.Require + `
variable "name" {}
variable "generation" { default = "1" }
resource "tally_object" "this" {
  name       = var.name
  generation = var.generation
}
output "id" { value = tally_object.this.id }
output "password" {
  value     = "password-of-${var.name}"
  sensitive = true
}
`

func TestOnARealCluster(t *testing.T) {
	c := newCluster(t)
	if t.Run("two shards, one stopped in mid-apply", c.twoShards) {
		t.Run("trouble that needs a person", c.trouble)
	}
}

func (c *cluster) twoShards(t *testing.T) {
	count := 10
	if testenv.IsLong() {
		count = 50
	}
	interval := time.Duration(count) * 1500 * time.Millisecond
	var names []string
	c.cloud.Order(t, "o0", "wait")
	for i := range count {
		names = append(names, fmt.Sprint("o", i))
		c.create(t, names[i], []string{"a", "b"}[i%2])
	}
	a, b := c.startPod(t, "a", interval), c.startPod(t, "b", interval)

	eventually(t, func(collect *assert.CollectT) { assert.Len(collect, c.cloud.IDs("o0"), 1) })
	tainted := c.cloud.IDs("o0")
	a.terminate(t)
	assert.Equal(t, "Canceled", c.reason(t, "o0"))
	c.cloud.Order(t, "o0", "")
	a = c.startPod(t, "a", interval)
	c.awaitConverged(t, names...)
	assert.NotEqual(t, tainted, c.cloud.IDs("o0"), "the tainted object was replaced")

	var secret corev1.Secret
	require.NoError(t, c.Get(t.Context(), key("o1-outputs"), &secret))
	assert.Equal(t, "password-of-o1", string(secret.Data["password"]))
	assert.NotContains(t, c.get(t, "o1").Status.Outputs, "password")
	assert.Empty(t, c.get(t, "hello").Finalizers, "an object without the label is neither shard's")

	for _, id := range c.cloud.IDs("*") {
		c.cloud.Delete(t, id)
	}
	c.awaitConverged(t, names...)

	c.deleteAll(t, names...)
	assert.Empty(t, c.cloud.IDs("*"))
	a.terminate(t)
	b.terminate(t)
}

func (c *cluster) trouble(t *testing.T) {
	const name = "troubled"
	c.cloud.Order(t, name, "wait")
	c.create(t, name, "a")
	p := c.startPod(t, "a", time.Hour)
	eventually(t, func(collect *assert.CollectT) { assert.Len(collect, c.cloud.IDs(name), 1) })
	p.killAll()
	c.cloud.Order(t, name, "")
	p = c.startPod(t, "a", time.Hour)

	c.annotate(t, name, unlockAnnotation, c.await(t, name, "StateLocked").Unlock)
	status := c.await(t, name, "OutcomeUnknown")
	assert.Contains(t, status.Conditions[0].Message, "tally_object.this")
	c.cloud.Delete(t, c.cloud.IDs(name)[0]) // as the message asks
	c.annotate(t, name, acceptAnnotation, status.Accept)
	c.awaitConverged(t, name)

	before := c.cloud.IDs(name)
	c.patch(t, name, `{"spec": {"vars": {"generation": 2}}}`)
	status = c.await(t, name, "Refused")
	assert.Equal(t, before, c.cloud.IDs(name))
	c.annotate(t, name, approveAnnotation, status.Approve)
	c.awaitConverged(t, name)
	assert.NotEqual(t, before, c.cloud.IDs(name))

	c.Do(t, http.MethodDelete, "/api/v1/namespaces/tfsafe/secrets/"+c.Secrets(t, "tfsafe")[0], "")
	c.annotate(t, name, "example.com/look", "now")
	status = c.await(t, name, "StateLost")
	c.cloud.Delete(t, c.cloud.IDs(name)[0])
	c.annotate(t, name, acceptAnnotation, status.Accept)
	c.awaitConverged(t, name)

	var events eventsv1.EventList
	require.NoError(t, c.List(t.Context(), &events, client.InNamespace("default"), client.MatchingFields{"reason": "StateLost"}))
	assert.NotEmpty(t, events.Items)
	c.deleteAll(t, name)
	p.terminate(t)
}

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: "default", Name: name} }

func (c *cluster) create(t *testing.T, name, shard string) {
	require.NoError(t, c.Create(t.Context(), &TerraformDeployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{shardLabel: shard}},
		Spec:       Spec{Inline: module, Vars: map[string]runtime.RawExtension{"name": {Raw: []byte(strconv.Quote(name))}}},
	}))
}

func (c *cluster) get(t *testing.T, name string) *TerraformDeployment {
	object := &TerraformDeployment{}
	assert.NoError(t, c.Get(t.Context(), key(name), object))
	return object
}

func (c *cluster) reason(t *testing.T, name string) string {
	if conditions := c.get(t, name).Status.Conditions; len(conditions) > 0 {
		return conditions[0].Reason
	}
	return ""
}

func (c *cluster) patch(t *testing.T, name, patch string) {
	require.NoError(t, c.Patch(t.Context(), c.get(t, name), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (c *cluster) annotate(t *testing.T, name, annotation, value string) {
	require.NotEmpty(t, value)
	c.patch(t, name, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, annotation, value))
}

func (c *cluster) await(t *testing.T, name, reason string) Status {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) { assert.Equal(collect, reason, c.reason(t, name)) })
	return c.get(t, name).Status
}

// awaitConverged waits until each has exactly one object, and that is its state's.
func (c *cluster) awaitConverged(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		eventually(t, func(collect *assert.CollectT) {
			assert.Equal(collect, "Deployed", c.reason(t, name), name)
			assert.Equal(collect, []string{c.get(t, name).Status.Outputs["id"]}, c.cloud.IDs(name))
		})
	}
}

func (c *cluster) deleteAll(t *testing.T, names ...string) {
	for _, name := range names {
		require.NoError(t, c.Delete(t.Context(), c.get(t, name)))
	}
	eventually(t, func(collect *assert.CollectT) {
		var list TerraformDeploymentList
		assert.NoError(collect, c.List(t.Context(), &list, client.HasLabels{shardLabel}))
		assert.Empty(collect, list.Items)
	})
	assert.Empty(t, c.Secrets(t, "default"))
	assert.Empty(t, c.Secrets(t, "tfsafe"))
	assert.ElementsMatch(t, []string{"tfsafe-controller-a", "tfsafe-controller-b"}, c.Leases(t, "tfsafe"), "only the leaders' are left")
}
