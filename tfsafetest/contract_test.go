package tfsafetest_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

// TestMain gives the engine a launcher, as a user's program does.
func TestMain(m *testing.M) {
	tfsafe.Main()
	m.Run()
}

// operator is what both the engine and the fake can do.
type operator interface {
	tfsafe.Operator
	RemoveFromState(context.Context, tfsafe.Deployment, ...string) (tfsafe.Result, error)
	MoveInState(ctx context.Context, d tfsafe.Deployment, from, to string) (tfsafe.Result, error)
}

// subject is an operator, a deployment for it, and the ways to upset it.
type subject struct {
	operator
	d                tfsafe.Deployment
	drift, loseState func()
	onEvent          func(tfsafe.Event)
}

func (s *subject) emit(_ context.Context, event tfsafe.Event) {
	if s.onEvent != nil {
		s.onEvent(event)
	}
}

func newFake(*testing.T) *subject {
	s := &subject{d: tfsafe.Deployment{ID: "test", Source: "any", Vars: map[string]any{"text": "one"}}}
	fake := &tfsafetest.Fake{
		Outputs:   func(d tfsafe.Deployment) map[string]any { return map[string]any{"text": d.Vars["text"], "pin": 1234} },
		Sensitive: []string{"pin"}, Resources: []tfsafe.Resource{{Address: "local_file.a", Type: "local_file"}}, OnEvent: s.emit,
	}
	s.operator, s.drift, s.loseState = fake, func() { fake.Drift("test") }, func() { fake.LoseState("test") }
	return s
}

func newEngine(t *testing.T) *subject {
	testenv.Mirror(t)
	server, file := tfsafetest.NewStateServer(t), filepath.Join(t.TempDir(), "file")
	s := &subject{d: et.Inline(`
		variable "text" {}
		resource "local_file" "a" {
		  filename = "` + file + `"
		  content  = var.text
		}
		output "text" { value = var.text }
		output "pin" {
		  value     = 1234
		  sensitive = true
		}`)}
	s.d.Backend, s.d.Vars = server.Backend("test"), map[string]any{"text": "one"}
	s.operator = et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) { c.OnEvent = s.emit })
	s.drift, s.loseState = func() { require.NoError(t, os.Remove(file)) }, func() { server.SetState("test", nil) }
	return s
}

func (s *subject) must(t *testing.T, call func(context.Context, tfsafe.Deployment) (tfsafe.Result, error)) tfsafe.Result {
	t.Helper()
	result, err := call(t.Context(), s.d)
	require.NoError(t, err)
	s.d.Receipt = result.Receipt
	return result
}

var contract = map[string]func(*testing.T, *subject){
	"max age": func(t *testing.T, s *subject) {
		s.d.MaxAge = time.Hour
		s.must(t, s.Deploy)
		checked := s.must(t, s.Deploy).CheckedAt
		s.drift()
		stored := s.must(t, s.Deploy)
		assert.Equal(t, checked, stored.CheckedAt)
		assert.Equal(t, tfsafe.CheckRepeated, stored.Check)
		assert.False(t, stored.Plan.HasChanges())
		assert.Equal(t, "one", et.Output[string](t, stored, "text"))

		s.d.Vars = map[string]any{"text": "two"}
		assert.True(t, s.must(t, s.Deploy).CheckedAt.After(checked))
	},
	"quick check": func(t *testing.T, s *subject) {
		if runtime.GOOS != "linux" {
			t.Skip("The engine makes a quick check only on Linux.")
		}
		s.d.MaxAge = time.Hour
		s.must(t, s.Deploy)
		full := s.must(t, s.Observe)
		assert.Equal(t, tfsafe.CheckFull, full.Check)
		quick := s.must(t, s.Observe)
		assert.Equal(t, tfsafe.CheckQuick, quick.Check)
		assert.True(t, quick.CheckedAt.After(full.CheckedAt))

		s.drift()
		drifted := s.must(t, s.Observe)
		assert.Equal(t, tfsafe.CheckFull, drifted.Check)
		assert.True(t, drifted.Plan.HasChanges())
	},
	"lifecycle": func(t *testing.T, s *subject) {
		planned := s.must(t, s.Observe)
		assert.False(t, planned.Exists)
		assert.Equal(t, []string{"create local_file.a"}, et.Actions(planned.Plan.Changes))

		created := s.must(t, s.Deploy)
		assert.True(t, created.Exists)
		assert.Equal(t, "local_file", created.Resources[0].Type)
		assert.Equal(t, 1234, et.Output[int](t, created, "pin"))
		assert.NotContains(t, created.Outputs.String(), "1234")
		again := s.must(t, s.Deploy)
		assert.False(t, again.Plan.HasChanges())
		assert.Equal(t, created.Receipt, again.Receipt)

		s.d.Vars = map[string]any{"text": "two"}
		assert.Equal(t, "one", et.Output[string](t, s.must(t, s.Observe), "text"))
		assert.Equal(t, "two", et.Output[string](t, s.must(t, s.Deploy), "text"))

		s.drift()
		assert.Equal(t, []string{"delete local_file.a"}, et.Actions(s.must(t, s.Observe).Plan.Drift))
		assert.Equal(t, []string{"create local_file.a"}, et.Actions(s.must(t, s.Deploy).Plan.Changes))

		destroyed := s.must(t, s.Destroy)
		assert.Equal(t, []string{"delete local_file.a"}, et.Actions(destroyed.Plan.Changes))
		assert.False(t, destroyed.Exists)
		assert.Zero(t, destroyed.Outputs.Len())
		assert.False(t, s.must(t, s.Destroy).Plan.HasChanges())
	},
	"approval": func(t *testing.T, s *subject) {
		s.d.Approve = tfsafe.AcceptDigest("")
		refused, err := s.Deploy(t.Context(), s.d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		assert.False(t, s.must(t, s.Observe).Exists)
		s.d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
		assert.True(t, s.must(t, s.Deploy).Exists)
		_, err = s.Destroy(t.Context(), s.d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
	},
	"checkpoint": func(t *testing.T, s *subject) {
		cause := errors.New("no status")
		s.d.Checkpoint = func(_ context.Context, receipt string) error {
			assert.NotEmpty(t, receipt)
			return cause
		}
		_, err := s.Deploy(t.Context(), s.d)
		et.RequireReason(t, tfsafe.ErrFailed, err)
		assert.ErrorIs(t, err, cause)
		assert.False(t, s.must(t, s.Observe).Exists)
	},
	"delete": func(t *testing.T, s *subject) {
		s.must(t, s.Deploy)
		_, err := s.Delete(t.Context(), s.d, nil)
		et.RequireReason(t, tfsafe.ErrInvalid, err)

		full := errors.New("no room for the receipt")
		result, err := s.Delete(t.Context(), s.d, func(context.Context, string) error { return full })
		require.ErrorIs(t, err, full)
		assert.Equal(t, []string{"delete local_file.a"}, et.Actions(result.Plan.Changes))
		assert.Equal(t, []string{"test"}, s.List())

		for range 2 {
			_, err = s.Delete(t.Context(), s.d, func(_ context.Context, receipt string) error {
				s.d.Receipt = receipt
				return nil
			})
			require.NoError(t, err)
			assert.Empty(t, s.List())
		}
	},
	"lost state": func(t *testing.T, s *subject) {
		s.must(t, s.Deploy)
		s.loseState()
		result, err := s.Destroy(t.Context(), s.d)
		assert.Equal(t, s.d.Receipt, result.Receipt)
		s.d.Accept = []string{et.Incident(t, tfsafe.ErrStateLost, err).Token}
		assert.True(t, s.must(t, s.Deploy).Plan.HasChanges())
		s.loseState()
		_, err = s.Deploy(t.Context(), s.d)
		et.RequireReason(t, tfsafe.ErrStateLost, err)
	},
	"bad input": func(t *testing.T, s *subject) {
		for _, spoil := range []func(*tfsafe.Deployment){
			func(d *tfsafe.Deployment) { d.ID = "" },
			func(d *tfsafe.Deployment) { d.Source, d.Files = "", nil },
			func(d *tfsafe.Deployment) { d.Receipt = "nonsense" },
			func(d *tfsafe.Deployment) { d.Vars = map[string]any{"text": func() {}} },
		} {
			d := s.d
			spoil(&d)
			_, err := s.Deploy(t.Context(), d)
			et.RequireReason(t, tfsafe.ErrInvalid, err)
		}
	},
	"cancel": func(t *testing.T, s *subject) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s.onEvent = func(event tfsafe.Event) {
			if event.Phase == tfsafe.PhaseApply {
				cancel()
			}
		}
		_, err := s.Deploy(ctx, s.d)
		et.RequireReason(t, tfsafe.ErrCanceled, err)
		assert.ErrorIs(t, err, context.Canceled)
		assert.False(t, s.must(t, s.Observe).Exists)
	},
	"events and turns": func(t *testing.T, s *subject) {
		var mu sync.Mutex
		var stages []exec.Stage
		s.onEvent = func(event tfsafe.Event) {
			mu.Lock()
			defer mu.Unlock()
			if assert.Equal(t, "test", event.ID); event.Kind == tfsafe.EventResource {
				stages = append(stages, event.Resource.Stage)
			}
		}
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				_, err := s.Deploy(t.Context(), s.d)
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		assert.Equal(t, []exec.Stage{exec.Started, exec.Done}, stages)
	},
}

func TestContract(t *testing.T) {
	for name, test := range contract {
		for kind, create := range map[string]func(*testing.T) *subject{"fake": newFake, "engine": newEngine} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(t, create(t))
			})
		}
	}
}
