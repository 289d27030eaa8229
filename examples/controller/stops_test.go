package main

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

func (f fixture) patch(t *testing.T, patch string) {
	require.NoError(t, f.client.Patch(t.Context(), f.object.deepCopy(), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func during(phase tfsafe.Phase, act func()) func(context.Context, tfsafe.Event) {
	return func(_ context.Context, event tfsafe.Event) {
		if event.Kind == tfsafe.EventPhaseStart && event.Phase == phase {
			act()
		}
	}
}

func TestAStopDuringThePlanIsHeeded(t *testing.T) {
	for name, stop := range map[string]func(fixture){
		"suspend":  func(f fixture) { f.patch(t, `{"spec": {"suspend": true}}`) },
		"planOnly": func(f fixture) { f.patch(t, `{"spec": {"planOnly": true}}`) },
		"Orphan":   func(f fixture) { f.patch(t, `{"spec": {"deletionPolicy": "Orphan"}}`) },
		"no Lease": func(f fixture) { f.leadership = leadership{} },
		"no CRD": func(f fixture) {
			require.NoError(t, f.client.Delete(t.Context(), crd()))
			require.NoError(t, f.client.Delete(t.Context(), f.object))
		},
	} {
		for _, deleted := range []bool{false, true} {
			terraform := &tfsafetest.Fake{}
			f := newFixture(t, terraform)
			if deleted {
				f.requireReason(t, "Deployed")
				require.NoError(t, f.client.Delete(t.Context(), f.object))
				require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(f.object), f.object))
			}
			terraform.OnEvent = during(tfsafe.PhasePlan, func() { stop(f) })
			f.requireReason(t, "Stopped")
			assert.Equal(t, deleted, exists(t, terraform), name)
			kept, err := f.readRecord(t.Context(), fakeID)
			require.NoError(t, err)
			assert.Equal(t, deleted, kept.stored, name)
		}
	}
}

func TestOrphanStopsADestroyUnderWay(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform)
	f.requireReason(t, "Deployed")
	require.NoError(t, f.client.Delete(t.Context(), f.object))
	require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(f.object), f.object))
	edited := f.object.deepCopy()
	edited.Spec.DeletionPolicy = Orphan
	terraform.OnEvent = during(tfsafe.PhaseApply, func() { f.runs.heed(f.object, edited) })
	f.requireReason(t, "Stopped")
	assert.True(t, exists(t, terraform))
}

func TestADeposedPodEndsItsApplyAndBeginsNoOther(t *testing.T) {
	term, depose := context.WithCancel(t.Context())
	terraform := &tfsafetest.Fake{OnEvent: func(_ context.Context, event tfsafe.Event) {
		if event.Kind == tfsafe.EventResource {
			depose()
		}
	}}
	f := newFixture(t, terraform)
	f.leadership.begin(term)
	f.requireReason(t, "Deployed")
	f.object.Spec.Source = "./next"
	f.step(t, nil)
	assert.Len(t, terraform.Calls(), 1)

	require.NoError(t, f.leftovers.finish(t.Context()))
	require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(f.object), f.object))
	assert.NotEmpty(t, f.object.Status.Requeue, "the new leader has not seen the run")
}

func TestAnObjectIsNotReadyOnceItsShardIsVacant(t *testing.T) {
	for silence, want := range map[time.Duration]string{time.Second: "Deployed", time.Hour: "NoController"} {
		lease := leaseOf("tfsafe", "")
		lease.Spec = coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(time.Now().Add(-silence)))}
		f := newFixture(t, &tfsafetest.Fake{}, lease)
		f.requireReason(t, "Deployed")
		f.shard = "another"
		require.NoError(t, f.lookAfterOtherShards(t.Context()))
		require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(f.object), f.object))
		assert.Equal(t, want, meta.FindStatusCondition(f.object.Status.Conditions, ready).Reason)
	}
}

func TestAnObjectThatNoControllerHasMetIsNamedInTheMetric(t *testing.T) {
	f := newFixture(t, &tfsafetest.Fake{})
	f.shard = "another"
	stalls := func() int {
		metrics := make(chan prometheus.Metric, 1)
		readiness{f.client, f.shard}.Collect(metrics)
		return len(metrics)
	}
	young := f.object.deepCopy()
	young.CreationTimestamp = metav1.Now()
	require.NoError(t, f.markUnattended(t.Context(), *young))
	assert.Zero(t, stalls())
	require.NoError(t, f.lookAfterOtherShards(t.Context()))
	assert.Equal(t, 1, stalls())
}

func TestObjectsThatWentWithAnEarlierDefinitionAreOrphans(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform)
	f.requireReason(t, "Deployed")
	reinstalled := metav1.NewTime(time.Now().Add(time.Hour))
	f.client = interceptor.NewClient(f.client.(client.WithWatch), interceptor.Funcs{
		Get: func(ctx context.Context, next client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
			err := next.Get(ctx, key, object, options...)
			if key.Name == definition().Name {
				object.SetCreationTimestamp(reinstalled)
			}
			return err
		},
	})
	f.remove(t)
	assert.True(t, exists(t, terraform))
}

func TestARunReportsToNoLaterObjectOfItsName(t *testing.T) {
	f := newFixture(t, &tfsafetest.Fake{})
	require.NoError(t, f.client.Update(t.Context(), f.object))
	require.NoError(t, f.client.Update(t.Context(), f.object)) // The fake counts each object's versions from one.
	require.NoError(t, f.client.Delete(t.Context(), f.object))
	later := f.add(t, "db", "later", "", Status{})
	for _, o := range []outcome{{Result: tfsafe.Result{Receipt: "of the first"}}, {err: stopped("it is gone")}} {
		assert.True(t, apierrors.IsNotFound(f.report(t.Context(), f.object, o)))
	}
	require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(later.object), later.object))
	assert.Zero(t, later.object.Status)
}

func TestADeposedPodLeavesNoStashOfWhatIsDeleted(t *testing.T) {
	for policy, kept := range map[DeletionPolicy]int{"": 0, Orphan: 1} {
		f := newFixture(t, &tfsafetest.Fake{})
		f.requireReason(t, "Deployed")
		f.object.Spec.DeletionPolicy = policy
		f.remove(t)
		require.NoError(t, f.stash().drop(t.Context(), fakeID))
		require.NoError(t, f.stash().Put(t.Context(), fakeID, "late", nil))
		require.NoError(t, f.clearUp(t.Context(), leftover{id: fakeID, object: client.ObjectKeyFromObject(f.object), unseen: true}))
		items, err := f.stash().List(t.Context(), fakeID)
		require.NoError(t, err)
		assert.Len(t, items, kept)
	}
}
