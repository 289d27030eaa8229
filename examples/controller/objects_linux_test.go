package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: "default", Name: name} }

func (c *cluster) create(t testing.TB, name, shard string, adjust ...func(*Spec)) {
	object := &TerraformDeployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{shardLabel: shard}},
		Spec:       Spec{Module: Module{Inline: module, Vars: map[string]json.RawMessage{"name": []byte(strconv.Quote(name))}}},
	}
	for _, f := range adjust {
		f(&object.Spec)
	}
	require.NoError(t, c.Create(t.Context(), object))
}

func secret(name string, data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, StringData: data}
}

func (c *cluster) get(t testing.TB, name string) *TerraformDeployment {
	object := &TerraformDeployment{}
	assert.NoError(t, c.Get(t.Context(), key(name), object))
	return object
}

func (c *cluster) patch(t testing.TB, name, patch string) {
	require.NoError(t, c.Patch(t.Context(), c.get(t, name), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (c *cluster) annotate(t testing.TB, name, annotation, value string) {
	require.NotEmpty(t, value)
	c.patch(t, name, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, annotation, value))
}

// await waits for that reason, about the object's present spec.
func (c *cluster) await(t testing.TB, name, reason string) (status Status) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) {
		object := c.get(t, name)
		status = object.Status
		condition := cmp.Or(meta.FindStatusCondition(status.Conditions, ready), &metav1.Condition{})
		assert.Equal(collect, reason, condition.Reason, "%s: %s", name, condition.Message)
		assert.Equal(collect, object.Generation, status.ObservedGeneration)
	})
	return status
}

// awaitConverged waits until it has exactly one object, which is its state's, and returns that one's ID.
func (c *cluster) awaitConverged(t testing.TB, name string) (id string) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) {
		id = c.await(t, name, "Deployed").Outputs["id"]
		assert.Equal(collect, []string{id}, c.cloud.IDs(name))
	})
	return id
}

func (c *cluster) awaitGone(t *testing.T, name string) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) {
		var object TerraformDeployment
		err := c.Get(t.Context(), key(name), &object)
		assert.True(collect, apierrors.IsNotFound(err), "%s: %v", name, object.Status.Conditions)
	})
}

func (c *cluster) remove(t *testing.T, name string) {
	t.Helper()
	require.NoError(t, c.Delete(t.Context(), c.get(t, name)))
	c.awaitGone(t, name)
}

// requireNothingLeft allows only for the leaders' Leases.
func (c *cluster) requireNothingLeft(t *testing.T) {
	assert.Empty(t, c.cloud.IDs("*"))
	assert.Empty(t, c.Secrets(t, "default"))
	assert.Empty(t, c.Secrets(t, "tfsafe"))
	var logs corev1.ConfigMapList
	require.NoError(t, c.List(t.Context(), &logs, client.InNamespace("default")))
	assert.Empty(t, logs.Items)
	for _, lease := range c.Leases(t, "tfsafe") {
		assert.Contains(t, lease, "tfsafe-controller-")
	}
}
