package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

type failingToObserve struct{ *tfsafetest.Fake }

func (f failingToObserve) Observe(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
	result, _ := f.Fake.Observe(ctx, d)
	return result, tfsafe.ErrFailed
}

func TestAnIntervalBringsADeployOnlyIfThereIsWorkForIt(t *testing.T) {
	terraform := &tfsafetest.Fake{}
	login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "git"}, Data: map[string][]byte{"git.example.com": []byte("a-token")}}
	f := newFixture(t, terraform, login)
	f.object.Spec.GitSecret = login.Name
	f.planInterval = time.Hour
	f.step(t, nil)
	// interval lets one pass, and returns the engine's methods that are then called.
	interval := func() (methods []string) {
		f.interval = time.Nanosecond
		before := len(terraform.Calls())
		reason, _ := f.step(t, f.object.Annotations)
		require.Equal(t, "Deployed", reason)
		for _, call := range terraform.Calls()[before:] {
			methods = append(methods, call.Method)
		}
		return methods
	}
	looks := []string{"Observe"}
	deploys := []string{"Deploy"}
	both := []string{"Observe", "Deploy"}

	assert.Equal(t, deploys, interval(), "after an apply")
	assert.Equal(t, looks, interval())
	assert.Equal(t, looks, interval())
	assert.Equal(t, tfsafe.CheckQuick, f.object.Status.CheckKind)

	f.interval = time.Hour
	checked := f.object.Status.CheckedAt
	f.step(t, map[string]string{"unrelated": "edit"})
	assert.Equal(t, "Deploy", lastCall(terraform).Method)
	assert.Equal(t, tfsafe.CheckQuick, f.object.Status.CheckKind, "no check was due")
	assert.Equal(t, checked, f.object.Status.CheckedAt)

	for _, c := range []struct {
		name   string
		change func()
		want   []string
	}{
		{"drift", func() { terraform.Drift(fakeID) }, both},
		{"a failure", func() { f.terraform = failingToObserve{terraform} }, both},
		{"a new commit", func() { terraform.Revision = "new" }, both},
		{"a new generation", func() { f.object.Generation++ }, deploys},
		{"a request", func() { f.object.Annotations = map[string]string{checkAnnotation: "now"} }, deploys},
		{"a new process", func() { f.started = time.Now() }, deploys},
		{"the longer interval", func() { f.planInterval = time.Nanosecond }, deploys},
		{"a new Secret", func() {
			login.Data["git.example.com"] = []byte("another-token")
			require.NoError(t, f.client.Update(t.Context(), login))
		}, deploys},
	} {
		c.change()
		assert.Equal(t, c.want, interval(), c.name)
		assert.Equal(t, tfsafe.CheckFull, f.object.Status.CheckKind, c.name)
		f.terraform = terraform
		f.started = time.Time{}
		f.planInterval = time.Hour
		interval()
		assert.Equal(t, looks, interval(), "after %s", c.name)
	}
}
