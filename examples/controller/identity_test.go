package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

// add creates another object in the same cluster.
func (f fixture) add(t *testing.T, name, uid, deploymentID string, status Status) fixture {
	return f.addIn(t, "team", name, uid, deploymentID, status)
}

func (f fixture) addIn(t *testing.T, namespace, name, uid, deploymentID string, status Status) fixture {
	f.object = &TerraformDeployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(uid)},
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
	f := newFixture(t, terraform)
	f.refuseOutputs()
	f.object.Spec.Replace = []string{"fake.this"}
	f.requireReason(t, "OutputsNotStored")
	f.requireReason(t, "OutputsNotStored")
	assert.Empty(t, lastCall(terraform).Deployment.Replace)
}

// orphaned returns a cluster in which the object has left its deployment.
func orphaned(t *testing.T) (fixture, *tfsafetest.Fake) {
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform)
	f.requireReason(t, "Deployed")
	f.object.Spec.DeletionPolicy = Orphan
	f.remove(t)
	return f, terraform
}

func exists(t *testing.T, terraform *tfsafetest.Fake) bool {
	state, err := terraform.Show(t.Context(), tfsafe.Deployment{ID: fakeID})
	require.NoError(t, err)
	return state.Exists
}

func TestANewcomerDestroysOnlyWhatItHasAdopted(t *testing.T) {
	f, terraform := orphaned(t)
	for reason, edit := range map[string]func(*Spec){
		"Refused":  func(s *Spec) { s.Source = "./other" },
		"Failed":   func(s *Spec) { s.VarsSecret = "missing" },
		"Invalid":  func(s *Spec) { s.Targets = []string{"fake.this"} },
		"Deployed": func(s *Spec) { s.PlanOnly = true },
	} {
		newcomer := f.add(t, "db", reason, "", Status{})
		edit(&newcomer.object.Spec)
		newcomer.requireReason(t, reason)
		newcomer.object.Spec.PlanOnly = false
		newcomer.remove(t)
		require.True(t, exists(t, terraform), reason)
	}

	heir := f.add(t, "db", "heir", "", Status{})
	heir.object.Spec.Source = "./other"
	heir.requireReason(t, "Refused")
	reason, _ := heir.step(t, map[string]string{approveAnnotation: heir.object.Status.Approve})
	require.Equal(t, "Deployed", reason)
	heir.remove(t)
	assert.False(t, exists(t, terraform))
}

func TestOnlyAnAdministratorMovesADeployment(t *testing.T) {
	for _, recorded := range []bool{true, false} {
		f, terraform := orphaned(t)
		secret := f.recordSecret(fakeID)
		if !recorded {
			require.NoError(t, f.client.Delete(t.Context(), secret))
		}
		stranger := f.addIn(t, "other", "db", "stranger", fakeID, Status{})
		stranger.requireReason(t, "Claimed")
		assert.Contains(t, stranger.object.Status.Conditions[0].Message, secret.Name+" "+namespaceAnnotation+"=other")
		stranger.object.Finalizers = []string{finalizer}
		stranger.remove(t)
		require.True(t, exists(t, terraform))

		_, err := controllerutil.CreateOrUpdate(t.Context(), f.client, secret, func() error {
			secret.Annotations = map[string]string{namespaceAnnotation: "other"}
			return nil
		})
		require.NoError(t, err)
		f.add(t, "db", "former", fakeID, Status{}).requireReason(t, "Claimed")
		heir := f.addIn(t, "other", "db", "heir", fakeID, Status{})
		heir.requireReason(t, "Deployed")
		heir.remove(t)
		assert.False(t, exists(t, terraform))
	}
}

func TestARecordWithoutAUIDBelongsToNoYoungerObject(t *testing.T) {
	kept := record{Object: client.ObjectKey{Name: "db"}, stored: true, created: time.Now()}
	for age, want := range map[time.Duration]bool{time.Minute: true, -time.Minute: false} {
		object := &TerraformDeployment{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "uid", CreationTimestamp: metav1.NewTime(kept.created.Add(-age))}}
		assert.Equal(t, want, kept.isOwnedBy(object))
	}
}

func TestACopyWithTheFinalizerCanBeDeleted(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	original := newFixture(t, terraform)
	original.requireReason(t, "Deployed")
	for reason, status := range map[string]Status{"Restored": {}, "Claimed": original.object.Status} {
		twin := original.add(t, "twin", reason, "", status)
		twin.object.Finalizers = []string{finalizer}
		twin.requireReason(t, reason)
		twin.remove(t)
		assert.True(t, exists(t, terraform))
	}
}

func TestAnObjectThatHasOnlyPlannedCanTakeAnotherID(t *testing.T) {
	f, terraform := orphaned(t)
	heir := f.add(t, "heir", "uid", "", Status{})
	heir.object.Spec.PlanOnly = true
	heir.requireReason(t, "PlanOnly")
	heir.object.Spec.PlanOnly = false
	heir.object.Spec.DeploymentID = fakeID
	heir.requireReason(t, "Deployed")
	assert.Equal(t, []string{fakeID}, terraform.List())
}

func TestADeploymentIsMovedFromANamespaceOutOfReach(t *testing.T) {
	f, _ := orphaned(t)
	move := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "other"}}}`, namespaceAnnotation)
	require.NoError(t, f.client.Patch(t.Context(), f.recordSecret(fakeID), client.RawPatch(types.MergePatchType, move)))
	f.client = interceptor.NewClient(f.client.(client.WithWatch), interceptor.Funcs{
		Get: func(ctx context.Context, next client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
			if key.Namespace == "team" {
				return apierrors.NewForbidden(schema.GroupResource{}, key.Name, nil)
			}
			return next.Get(ctx, key, object, options...)
		},
	})
	f.addIn(t, "other", "db", "heir", fakeID, Status{}).requireReason(t, "Deployed")
}
