package main

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

// These tests need neither Terraform nor a cluster.

const fakeID = "team/db/uid"

type fixture struct {
	*reconciler
	object *TerraformDeployment
}

func newFixture(t *testing.T, terraform *tfsafetest.Fake, others ...client.Object) fixture {
	scheme, err := newScheme()
	require.NoError(t, err)
	object := &TerraformDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db", UID: "uid"}, Spec: Spec{Source: "./db"}}
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(append(others, object)...).WithStatusSubresource(object).Build()
	return fixture{&reconciler{client: cluster, recorder: &events.FakeRecorder{}, terraform: terraform, interval: time.Minute}, object}
}

// step sets annotations, reconciles once, and returns the condition's reason.
func (f fixture) step(t *testing.T, annotations map[string]string) (reason string, retried bool) {
	f.object.Annotations = annotations
	require.NoError(t, f.client.Update(t.Context(), f.object))
	key := client.ObjectKeyFromObject(f.object)
	_, err := f.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})
	require.NoError(t, f.client.Get(t.Context(), key, f.object))
	return f.object.Status.Conditions[0].Reason, err != nil
}

func TestAnnotationsClearWhatTheStatusNames(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform)

	terraform.Fail(fakeID, tfsafe.ErrStateLocked)
	reason, retried := f.step(t, map[string]string{unlockAnnotation: "an older lock"})
	assert.Equal(t, "StateLocked", reason)
	assert.True(t, retried)
	reason, _ = f.step(t, map[string]string{unlockAnnotation: f.object.Status.Unlock})
	assert.Equal(t, "Deployed", reason)

	terraform.LoseState(fakeID)
	reason, retried = f.step(t, nil)
	assert.Equal(t, "StateLost", reason)
	assert.False(t, retried)
	reason, _ = f.step(t, map[string]string{acceptAnnotation: f.object.Status.Accept})
	assert.Equal(t, "Deployed", reason)
}

func TestAnotherSecretIsNotOverwritten(t *testing.T) {
	f := newFixture(t, &tfsafetest.Fake{}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db-outputs"}})
	reason, _ := f.step(t, nil)
	assert.Equal(t, "Failed", reason)
	assert.NotEmpty(t, f.object.Status.Receipt)
}

func TestEventsBecomeMetricsAndSpans(t *testing.T) {
	spans, registry := tracetest.NewSpanRecorder(), prometheus.NewRegistry()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	newFixture(t, &tfsafetest.Fake{OnEvent: newTelemetry(registry).observe}).step(t, nil)

	ended := spans.Ended()
	require.Len(t, ended, 4)
	assert.Equal(t, "apply", ended[2].Name())
	assert.Equal(t, ended[3].SpanContext(), ended[2].Parent(), "phases are children of the reconcile")
	families, err := registry.Gather()
	require.NoError(t, err)
	assert.Len(t, families[0].GetMetric(), 3, "plan, approve and apply")
	assert.InDelta(t, 1, families[1].GetMetric()[0].GetCounter().GetValue(), 0, "one create")
}
