package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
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
	object := &TerraformDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db", UID: "uid"}, Spec: Spec{Module: Module{Source: "./db"}}}
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(append(others, object, crd())...).WithStatusSubresource(object).Build()
	r := &reconciler{client: cluster, recorder: &events.FakeRecorder{}, terraform: terraform, namespace: "tfsafe", interval: time.Minute}
	r.leftovers = newLeftovers(r)
	r.leadership.begin(t.Context())
	return fixture{r, object}
}

func crd() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(definition().GroupVersionKind())
	object.SetName(definition().Name)
	object.SetFinalizers([]string{"customresourcecleanup.apiextensions.k8s.io"})
	return object
}

// step sets annotations, reconciles once, and returns the condition's reason.
func (f fixture) step(t *testing.T, annotations map[string]string) (reason string, retried bool) {
	f.object.Annotations = annotations
	require.NoError(t, f.client.Update(t.Context(), f.object))
	key := client.ObjectKeyFromObject(f.object)
	_, err := f.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})
	require.NoError(t, f.client.Get(t.Context(), key, f.object))
	return meta.FindStatusCondition(f.object.Status.Conditions, ready).Reason, err != nil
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

func lastCall(terraform *tfsafetest.Fake) tfsafetest.Call {
	calls := terraform.Calls()
	return calls[len(calls)-1]
}

func TestTheSpecReachesTheEngine(t *testing.T) {
	holding := func(name, key, value string) client.Object {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}, Data: map[string][]byte{key: []byte(value)}}
	}
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform, holding("git", "git.example.com", "a-token"), holding("files", "KUBE_CONFIG_PATH", "a-file"), holding("env", "KEY", "a-key"))
	require.NoError(t, json.Unmarshal([]byte(`{
		"gitSecret": "git", "filesSecret": "files", "envSecret": "env", "env": {"REGION": "north"},
		"providers": {"aws.west": {"region": "west"}}, "targets": ["fake.this"], "replace": ["fake.this"]}`), &f.object.Spec))
	reason, _ := f.step(t, nil)
	require.Equal(t, "Deployed", reason)
	d := lastCall(terraform).Deployment
	assert.Equal(t, map[string]string{"git.example.com": "a-token"}, d.Credentials)
	assert.Equal(t, map[string][]byte{"KUBE_CONFIG_PATH": []byte("a-file")}, d.CredentialFiles)
	assert.Equal(t, map[string]string{"KEY": "a-key", "REGION": "north"}, d.Env)
	assert.Equal(t, map[string]map[string]any{"aws.west": {"region": json.RawMessage(`"west"`)}}, d.Providers)
	assert.Equal(t, []string{"fake.this"}, d.Targets)
	assert.Equal(t, []string{"fake.this"}, d.Replace)
	assert.Equal(t, time.Minute, d.MaxAge)

	f.step(t, nil)
	assert.Empty(t, lastCall(terraform).Deployment.Replace, "it is replaced once")

	f.object.Spec.Env["KUBE_HOST"] = "elsewhere"
	reason, retried := f.step(t, nil)
	assert.Equal(t, "Invalid", reason)
	assert.False(t, retried)
}

func TestDriftWaitsForTheIntervalOrARequest(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	f, observed := newFixture(t, terraform), func() bool {
		result, err := terraform.Observe(t.Context(), tfsafe.Deployment{ID: fakeID, Source: "./db"})
		require.NoError(t, err)
		return len(result.Plan.Drift) > 0
	}
	f.step(t, nil)
	f.step(t, nil)
	terraform.Drift(fakeID)
	f.step(t, map[string]string{"unrelated": "edit"})
	require.True(t, observed())
	f.step(t, map[string]string{checkAnnotation: "now"})
	assert.False(t, observed())
}

func TestSuspendAndPlanOnlyHoldUpADeletion(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform)
	f.step(t, nil)
	require.NoError(t, f.client.Delete(t.Context(), f.object))
	require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(f.object), f.object))

	f.object.Spec.Suspend = true
	reason, _ := f.step(t, nil)
	assert.Equal(t, "Suspended", reason)
	assert.Len(t, terraform.Calls(), 1)

	f.object.Spec.Suspend, f.object.Spec.PlanOnly = false, true
	reason, _ = f.step(t, nil)
	assert.Equal(t, "Refused", reason)
	assert.Contains(t, f.object.Status.Plan, "fake.this")
}

func TestAnObjectOfTheFirstReleaseKeepsItsID(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	before, err := terraform.Deploy(t.Context(), tfsafe.Deployment{ID: fakeID, Source: "./db"})
	require.NoError(t, err)
	for _, status := range []Status{{Receipt: before.Receipt}, {Conditions: []metav1.Condition{{Type: ready, Reason: "Failed"}}}} {
		f := newFixture(t, terraform)
		f.object.Finalizers = []string{finalizer}
		require.NoError(t, f.client.Update(t.Context(), f.object))
		f.object.Status = status
		require.NoError(t, f.client.Status().Update(t.Context(), f.object))
		reason, _ := f.step(t, nil)
		assert.Equal(t, "Deployed", reason)
		assert.Equal(t, fakeID, f.object.Status.DeploymentID)
	}
}

func TestARestoredObjectAsksWhateverCameFirst(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	f := newFixture(t, terraform)
	f.object.Finalizers, f.object.Generation, f.object.Spec.Suspend = []string{finalizer}, 1, true
	f.step(t, nil)
	f.object.Spec.Suspend = false
	reason, _ := f.step(t, nil)
	assert.Equal(t, "Restored", reason)
	assert.Empty(t, terraform.Calls())

	f.object.Finalizers = nil
	reason, _ = f.step(t, nil)
	assert.Equal(t, "Deployed", reason)
}

func TestOnlyTheLockOfAProcessThatIsGoneIsFreed(t *testing.T) {
	f := newFixture(t, &tfsafetest.Fake{})
	f.machineGone = func(_ context.Context, machine string) (bool, error) { return machine == "dead", nil }
	for _, f.self = range []Machine{{"deleted", "dead"}, {"restarted", "dead"}, {"restarted", "alive"}, {"self", "this"}} {
		require.NoError(t, f.sign(t.Context(), f.object))
	}
	for host, want := range map[string]bool{"deleted": true, "self": true, "restarted": false, "laptop": false, "": false} {
		assert.Equal(t, want, f.holderIsGone(t.Context(), f.object, &exec.LockError{Who: "user@" + host}), host)
	}
	f.self = Machine{"restarted", "a pod whose name has come back"}
	assert.False(t, f.holderIsGone(t.Context(), f.object, &exec.LockError{Who: "user@restarted"}))
}

func TestNoMessageAdvisesWhatTheSpecLacks(t *testing.T) {
	for message, want := range map[string]string{
		`no variable "a": remove it, or set AllowUnusedVars (--allow-unused-vars). The module's are: b`: `no variable "a": remove it, or set spec.allowUnusedVars. The module's are: b`,
		"it is too large: give it a directory of its own, or set InPlace (--in-place)":                  "it is too large: give it a directory of its own",
		"it writes ../a.txt: set InPlace (--in-place), or give the file an absolute path":               "it writes ../a.txt: give the file an absolute path",
		"apply failed: exit status 1.\n\n  on main.tf, line 3:\nrun it with --force; thanks.":           "apply failed: exit status 1.\n\n  on main.tf, line 3:\nrun it with --force; thanks.",
	} {
		assert.Equal(t, want, explain(errors.New(message)))
	}
}

func TestALargePlanStillNamesItsChanges(t *testing.T) {
	plan := &tfsafe.Plan{}
	for i := range 20_000 {
		plan.Changes = append(plan.Changes, tfsafe.Change{
			Address: fmt.Sprintf("fake.this[%d]", i), Action: exec.Delete, Attributes: []exec.Attribute{{Path: "text", Before: strings.Repeat("x", 2000)}},
		})
	}
	text := planText(&tfsafe.Plan{Changes: plan.Changes[:1000]})
	assert.Contains(t, text, "fake.this[999]")
	assert.Less(t, len(text), maxPlan+1000)
	text = planText(plan)
	assert.Contains(t, text[len(text)-100:], "20000")
	assert.Less(t, len(text), maxPlan+1000)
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

func TestACheckpointReplacesOnlyTheReceiptThatWasRead(t *testing.T) {
	f := newFixture(t, &tfsafetest.Fake{})
	f.step(t, nil)
	first := f.deployment(f.object.deepCopy(), fakeID, inputs{})
	second := f.deployment(f.object.deepCopy(), fakeID, inputs{})
	f.object.Annotations = map[string]string{"note": "an edit that is no news"}
	require.NoError(t, f.client.Update(t.Context(), f.object))

	require.NoError(t, first.Checkpoint(t.Context(), "first"))
	assert.ErrorContains(t, second.Checkpoint(t.Context(), "second"), "another reconcile")
	require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(f.object), f.object))
	assert.Equal(t, "first", f.object.Status.Receipt)
}
