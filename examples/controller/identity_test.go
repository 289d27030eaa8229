package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

// add creates another object in the same cluster.
func (f fixture) add(t *testing.T, name, uid, deploymentID string, status Status) fixture {
	f.object = &TerraformDeployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(uid)},
		Spec:       Spec{Module: Module{Source: "./db"}, DeploymentID: deploymentID},
	}
	require.NoError(t, f.client.Create(t.Context(), f.object))
	f.object.Status = status
	require.NoError(t, f.client.Status().Update(t.Context(), f.object))
	return f
}

func (f fixture) requireReason(t *testing.T, want string) {
	t.Helper()
	reason, _ := f.step(t, nil)
	require.Equal(t, want, reason, f.object.Status.Conditions)
}

func (f fixture) remove(t *testing.T) {
	key := client.ObjectKeyFromObject(f.object)
	require.NoError(t, f.client.Update(t.Context(), f.object))
	require.NoError(t, f.client.Delete(t.Context(), f.object))
	_, err := f.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})
	require.NoError(t, err)
	require.Error(t, f.client.Get(t.Context(), key, &TerraformDeployment{}))
}

func TestAnEditedIDDoesNotChangeWhatIsDestroyed(t *testing.T) {
	for edit, reason := range map[string]string{"mistyped": "Invalid", fakeID: "Claimed"} {
		terraform := &tfsafetest.Fake{}
		first := newFixture(t, terraform)
		first.requireReason(t, "Deployed")
		second := first.add(t, "second", "uid", "", Status{})
		second.requireReason(t, "Deployed")
		second.object.Spec.DeploymentID = edit
		second.requireReason(t, reason)
		second.remove(t)
		assert.Equal(t, []string{fakeID}, terraform.List())
	}
}

func TestACopyWithTheStatusCanGoItsOwnWay(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	original := newFixture(t, terraform)
	original.requireReason(t, "Deployed")
	twin := original.add(t, "twin", "uid", "", original.object.Status)
	twin.requireReason(t, "Claimed")
	twin.object.Spec.DeploymentID = "own"
	twin.requireReason(t, "Deployed")
	assert.Equal(t, []string{"own", fakeID}, terraform.List())
}

func TestAnOrphanIsFoundAgain(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	before, err := terraform.Deploy(t.Context(), tfsafe.Deployment{ID: "team/old/first", Source: "./db"})
	require.NoError(t, err)
	old := newFixture(t, terraform).add(t, "old", "first", "", Status{Receipt: before.Receipt}) // as the first release has left it
	old.object.Finalizers, old.object.Spec.DeletionPolicy = []string{finalizer}, Orphan
	old.remove(t)

	again := old.add(t, "old", "second", "", Status{})
	again.requireReason(t, "Deployed")
	assert.Equal(t, "team/old/first", again.object.Status.DeploymentID)
	again.object.Spec.DeletionPolicy = Orphan
	again.remove(t)

	old.add(t, "old", "third", "fresh", Status{}).requireReason(t, "Deployed")
	old.add(t, "heir", "uid", "team/old/first", Status{}).requireReason(t, "Deployed")
}

func TestARecordWithoutItsStateIsNoRestore(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform)
	f.requireReason(t, "Deployed")
	f.terraform, f.object.Status = &tfsafetest.Fake{}, Status{}
	require.NoError(t, f.client.Status().Update(t.Context(), f.object))
	f.requireReason(t, "Restored")
}

func TestAReplacementIsNotRepeatedForALaterFailure(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db-outputs"}})
	f.object.Spec.Replace = []string{"fake.this"}
	f.requireReason(t, "Failed")
	f.requireReason(t, "Failed")
	assert.Empty(t, lastCall(terraform).Deployment.Replace)
}
