package twin

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/testing/enginetest"
)

// safe is the twin that a controller runs with tfsafe.
type safe struct {
	site
	setup   setup
	dir     string
	receipt string
	backend backend.Config
	// stash is nil if there is none.
	stash *remoteStash
	// accept has the tokens that a person has given.
	accept []string
	// approve and onEvent, if set, watch the calls.
	approve func(*tfsafe.Plan)
	onEvent func(context.Context, tfsafe.Event)
	// pool is nil until a run needs it.
	pool *tfsafe.Pool
}

func newSafe(t *testing.T, s setup) *safe {
	twin := &safe{site: newSite(t, s), setup: s, dir: enginetest.Dir(t)}
	twin.backend = backend.Local(twin.state)
	if s.remote {
		twin.server, twin.backend = enginetest.GitLab(t)
	}
	if s.stash {
		twin.stash = &remoteStash{stash: tfsafe.DirStash(t.TempDir())}
	}
	return twin
}

func (s *safe) moveToNewDir(t *testing.T, losesReceipt bool) {
	s.emptyPool()
	s.dir = enginetest.Dir(t)
	if losesReceipt {
		s.receipt = ""
	}
}

func (s *safe) emptyPool() {
	s.pool.Close()
	s.pool = nil
}

func (s *safe) run(t *testing.T, r request) outcome {
	s.write(t, r.files)
	engine := s.engine(t, r)
	if r.observe {
		_, _ = s.call(t, engine.Observe, r) // Whatever it finds, the run must go as it would without it.
	}
	result, failure := s.apply(t, engine, r)
	o := s.outcome(t, failure)
	require.NoError(t, result.Outputs.Decode(&o.outputs))
	return o
}

func (s *safe) apply(t *testing.T, engine *tfsafe.Engine, r request) (tfsafe.Result, error) {
	if r.destroy {
		return s.call(t, engine.Destroy, r)
	}
	return s.call(t, engine.Deploy, r)
}

func (s *safe) engine(t *testing.T, r request) *tfsafe.Engine {
	if s.setup.pool && s.pool == nil {
		s.pool = tfsafe.NewPool(tfsafe.PoolConfig{})
	}
	engine, err := tfsafe.New(tfsafe.Config{
		Dir: s.dir, Gateway: s.setup.gateway, Scripts: s.setup.scripts, Pool: s.pool, OnEvent: s.onEvent,
		// Each Dir is a machine, and the twin never goes back to one.
		Machine: s.dir, MachineGone: func(_ context.Context, machine string) (bool, error) { return machine != s.dir, nil },
		Install: install.Config{
			Product: install.Product(r.binary.Product), Version: r.binary.Version, From: r.binary.Path,
			// These leave nothing to download. Offline would prefer the newest version in the shared store.
			ProviderMirrors: r.mirrors,
		},
	})
	require.NoError(t, err)
	return engine
}

func (s *safe) call(t *testing.T, verb func(context.Context, tfsafe.Deployment) (tfsafe.Result, error), r request) (tfsafe.Result, error) {
	d := tfsafe.Deployment{
		ID: "twin", Source: s.source, InPlace: s.setup.inPlace, Backend: s.backend, Env: s.env,
		Vars: map[string]any{}, Targets: r.targets, Upgrade: r.upgrade, Receipt: s.receipt, Accept: s.accept,
		// Like -auto-approve, this lets a plan delete everything.
		Approve: func(_ context.Context, plan *tfsafe.Plan) error {
			if s.approve != nil {
				s.approve(plan)
			}
			return nil
		},
	}
	if s.stash != nil {
		d.Stash = s.stash
	}
	for name, value := range r.variables {
		d.Vars[name] = value
	}
	result, err := verb(t.Context(), d)
	s.receipt = result.Receipt
	return result, err
}
