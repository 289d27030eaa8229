package engine

import (
	"context"
	"fmt"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// SetUp implements [Machine].
func (t *turn) SetUp(ctx context.Context, fallback worktree.Fallback, place workcopy.Place) (Setup, error) {
	stores, err := t.prepare(ctx, fallback, place)
	if err != nil {
		return Setup{}, err
	}
	store, err := stores.Open(ctx, t.Backend, t.Workspace)
	if err != nil {
		return Setup{}, err
	}
	if t.engine.config.CheckSelection {
		if err := store.RefuseUnselected(ctx); err != nil {
			return Setup{}, err
		}
	}
	if err := store.Init(ctx); err != nil {
		return Setup{}, err
	}
	planner := plan.NewPlanner(store, t.providerRequest(store.Run, store.Module))
	return Setup{
		Module:     store.Module,
		Store:      store,
		Planner:    planner,
		LastCheck:  plan.CheckFile(t.dir.Path(secretfile.LastCheck)),
		QuickCheck: plan.NewQuickCheck(planner),
	}, nil
}

// SetUpMove implements [Machine].
func (t *turn) SetUpMove(ctx context.Context, to Destination) (source, destination guard.Store, err error) {
	stores, err := t.prepare(ctx, worktree.OrLastApplied, "")
	if err != nil {
		return nil, nil, err
	}
	if destination, err = stores.Open(ctx, to.Backend, to.Workspace); err != nil {
		return nil, nil, fmt.Errorf("the destination: %w", err)
	}
	source, err = stores.Open(ctx, t.Backend, t.Workspace)
	return source, destination, err
}

// prepare readies the binary and the working tree, and reaches no backend.
func (t *turn) prepare(ctx context.Context, fallback worktree.Fallback, place workcopy.Place) (*statestore.Stores, error) {
	binary, err := t.installBinary(ctx)
	if err != nil {
		return nil, err
	}
	run := t.runner(ctx, binary)
	module, err := t.prepareModule(ctx, run, t.moduleRequest(fallback, place))
	if err != nil {
		return nil, err
	}
	return t.stores(run, module), nil
}

func (t *turn) installBinary(ctx context.Context) (_ install.Binary, err error) {
	defer t.Report.Phase(ctx, report.PhaseInstall)(&err)
	return t.hold.Binary(ctx)
}

func (t *turn) runner(ctx context.Context, binary install.Binary) rundir.Runner {
	run := t.dir.Runner(binary, t.inputs, t.Report)
	if t.Log != nil {
		run.OnOutput = func(line string) { t.Report.Log(ctx, line) }
	}
	return run
}

func (t *turn) moduleRequest(fallback worktree.Fallback, place workcopy.Place) worktree.Request {
	return worktree.Request{Deployment: t.Deployment, Fallback: fallback, Place: place, PinnedPlace: t.Guard.Receipt().Place}
}

func (t *turn) prepareModule(ctx context.Context, run rundir.Runner, request worktree.Request) (_ *worktree.Module, err error) {
	defer t.Report.Phase(ctx, report.PhaseModule)(&err)
	return worktree.Prepare(ctx, run, request)
}

func (t *turn) stores(run rundir.Runner, module *worktree.Module) *statestore.Stores {
	return &statestore.Stores{Run: run, Module: module, Receipt: t.Guard.Receipt, OnlyLook: t.onlyLooks}
}

func (t *turn) providerRequest(run rundir.Runner, module *worktree.Module) providers.Request {
	return providers.Request{
		Run: run, Module: module, Pinned: t.Guard.Receipt().Providers,
		Installer: t.installer, Hold: t.hold, Pool: t.engine.config.Pool,
	}
}
