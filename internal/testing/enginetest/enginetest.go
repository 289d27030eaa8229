// Package enginetest sets up real engines for tests.
package enginetest

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/outputs"
)

// Engine is an engine that records its events and its log.
type Engine struct {
	*tfsafe.Engine
	Config tfsafe.Config

	mu     sync.Mutex
	events []tfsafe.Event
	log    bytes.Buffer
}

// New returns an offline engine with a fresh Dir. The binary and providers come
// from a store that all tests share, so a test must not damage them.
func New(t testing.TB, binary testenv.Binary, adjust ...func(*tfsafe.Config)) *Engine {
	t.Helper()
	e := &Engine{Config: Config(t, binary)}
	for _, f := range adjust {
		f(&e.Config)
	}
	config := e.Config
	config.Logger = slog.New(slog.NewTextHandler(logWriter{e}, &slog.HandlerOptions{Level: slog.LevelDebug}))
	config.OnEvent = func(ctx context.Context, event tfsafe.Event) {
		e.mu.Lock()
		e.events = append(e.events, event)
		e.mu.Unlock()
		if e.Config.OnEvent != nil {
			e.Config.OnEvent(ctx, event)
		}
	}
	var err error
	e.Engine, err = tfsafe.New(config)
	require.NoError(t, err)
	return e
}

// Config is the configuration that New starts from. It has the small providers if
// they are installed.
func Config(t testing.TB, binary testenv.Binary) tfsafe.Config {
	t.Helper()
	config := tfsafe.Config{
		Dir:     Dir(t),
		Install: install.Config{Product: install.Product(binary.Product), Version: binary.Version, From: binary.Path, Offline: true},
	}
	mirror := filepath.Join(os.Getenv("TFSAFE_TOOLS"), "providers", "plugins")
	if _, err := os.Stat(mirror); err == nil {
		config.Install.ProviderMirrors = []string{mirror}
	}
	return config
}

// Dir returns an engine directory with no deployments, and the shared store.
func Dir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"bin", "providers"} {
		shared := filepath.Join(os.Getenv("TFSAFE_TOOLS"), "store", name)
		require.NoError(t, os.MkdirAll(shared, 0o755))
		require.NoError(t, os.Symlink(shared, filepath.Join(dir, name)))
	}
	return dir
}

type logWriter struct{ *Engine }

func (w logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}

// Log returns all that has been logged.
func (e *Engine) Log() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.log.String()
}

// Events returns those since the last call of Events, Phases or Notices.
func (e *Engine) Events() []tfsafe.Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	events := e.events
	e.events = nil
	return events
}

// Phases is Events, reduced to the phases that started.
func (e *Engine) Phases() (phases []tfsafe.Phase) {
	for _, event := range e.Events() {
		if event.Kind == tfsafe.EventPhaseStart {
			phases = append(phases, event.Phase)
		}
	}
	return phases
}

// Notices is Events, reduced to the text of the notices.
func (e *Engine) Notices() string {
	var text strings.Builder
	for _, event := range e.Events() {
		if event.Kind == tfsafe.EventNotice {
			text.WriteString(event.Message + "\n")
		}
	}
	return text.String()
}

// MustDeploy deploys, and fails the test on an error.
func (e *Engine) MustDeploy(t testing.TB, d tfsafe.Deployment) tfsafe.Result {
	t.Helper()
	result, err := e.Deploy(t.Context(), d)
	require.NoError(t, err)
	return result
}

// MustObserve is like MustDeploy.
func (e *Engine) MustObserve(t testing.TB, d tfsafe.Deployment) tfsafe.Result {
	t.Helper()
	result, err := e.Observe(t.Context(), d)
	require.NoError(t, err)
	return result
}

// MustDestroy is like MustDeploy.
func (e *Engine) MustDestroy(t testing.TB, d tfsafe.Deployment) tfsafe.Result {
	t.Helper()
	result, err := e.Destroy(t.Context(), d)
	require.NoError(t, err)
	return result
}

// Inline returns a deployment of one file of configuration, with local state.
func Inline(config string) tfsafe.Deployment {
	return tfsafe.Deployment{ID: "test", Files: MainTF(config), Backend: backend.Local("")}
}

// MainTF returns a module of one file.
func MainTF(config string) fs.FS { return fstest.MapFS{"main.tf": {Data: []byte(config)}} }

// Actions returns "action address" for each change, sorted.
func Actions(changes []tfsafe.Change) (actions []string) {
	for _, change := range changes {
		actions = append(actions, string(change.Action)+" "+change.Address)
	}
	slices.Sort(actions)
	return actions
}

// Output returns an output that must exist.
func Output[T any](t testing.TB, result tfsafe.Result, path string) T {
	t.Helper()
	value, err := outputs.Get[T](result.Outputs, path)
	require.NoError(t, err)
	return value
}

// RequireReason fails the test unless err has the sentinel's reason.
func RequireReason(t testing.TB, want, err error) {
	t.Helper()
	require.Equal(t, tfsafe.Reason(want), tfsafe.Reason(err), "the error is: %v", err)
}

// Incident returns the incident that err must be, with the sentinel's reason.
func Incident(t testing.TB, want, err error) *tfsafe.IncidentError {
	t.Helper()
	RequireReason(t, want, err)
	incident, ok := errors.AsType[*tfsafe.IncidentError](err)
	require.True(t, ok, "%v is no incident", err)
	return incident
}

// StateName is the name under which [GitLab]'s backend keeps its state.
const StateName = "app"

// GitLab starts a state server, and returns a backend on it that fails fast.
func GitLab(t testing.TB) (*stateserver.Server, backend.Config) {
	server := stateserver.Start("first-token")
	t.Cleanup(server.Close)
	settings := backend.GitLabSettings{URL: server.URL, Project: "group/project", Name: StateName, Username: "ci", Token: "first-token"}
	return server, backend.GitLab(settings).With("retry_max", 0)
}
