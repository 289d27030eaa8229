package tfsafe

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/runner"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/features"
)

// opening is how to open a deployment.
type opening struct {
	// orEmptyModule does without a module that is gone, if the deployment itself says where
	// its state is.
	orEmptyModule bool
	// place is where the module runs, once its state has told.
	place workcopy.Place
}

// open returns the deployment's state, with the working tree set up for it.
func (c *call) open(ctx context.Context, how opening) (*statestore.Store, error) {
	stores, err := c.prepare(ctx, how)
	if err != nil {
		return nil, err
	}
	store, err := stores.Open(ctx, c.deployment.Backend, c.deployment.Workspace)
	if err != nil {
		return nil, err
	}
	if err := store.RefuseUnselected(ctx, engine.SelectedIn(ctx)); err != nil {
		return nil, err
	}
	return store, store.Init(ctx)
}

// openChecked is open and check, for running the module. If the state says that the module
// belongs elsewhere, it starts again there.
func (c *call) openChecked(ctx context.Context, how opening) (*statestore.Store, guard.Checked, error) {
	store, err := c.open(ctx, how)
	if err != nil {
		return nil, guard.Checked{}, err
	}
	checked, checkErr := c.check(ctx, store)
	if checkErr != nil && checked.Unknown() == nil || how.place != "" {
		return store, checked, checkErr
	}
	if how.place, err = store.Module.Misplaced(checked.State().Document); err != nil {
		return nil, guard.Checked{}, err
	} else if how.place == "" {
		return store, checked, checkErr
	}
	return c.openChecked(ctx, how)
}

// prepare readies the binary and the working tree.
func (c *call) prepare(ctx context.Context, how opening) (*statestore.Stores, error) {
	binary, err := c.ensureBinary(ctx)
	if err != nil {
		return nil, err
	}
	run := c.runner(ctx, binary)
	prepared, err := c.prepareModule(ctx, run, how)
	if err != nil {
		return nil, err
	}
	return c.stores(run, prepared), nil
}

func (c *call) ensureBinary(ctx context.Context) (binary install.Binary, err error) {
	defer c.report.phase(ctx, PhaseInstall)(&err)
	return c.hold.Binary(ctx)
}

func (c *call) runner(ctx context.Context, binary install.Binary) runner.Runner {
	run := runner.Runner{
		Binary: binary, Features: features.Of(c.config.Install.Product == install.OpenTofu, binary.Version),
		Dir: c.dir, Inputs: c.inputs, Secrets: c.report.secrets, Report: c.report, CLI: new(runner.CLIFile),
		Grace: c.config.Grace, LockTimeout: cmp.Or(c.deployment.LockTimeout, c.config.LockTimeout),
	}
	if c.deployment.Log != nil {
		run.OnOutput = func(line string) { c.report.Log(ctx, line) }
	}
	return run
}

func (c *call) moduleRequest() worktree.Request {
	d := c.deployment
	return worktree.Request{
		Source: d.Source, Version: d.Version, Files: d.Files, Name: d.ModuleName, Upgrade: d.Upgrade,
		InPlace: d.InPlace, Relocate: d.Relocate, PinnedPlace: c.guard.Receipt().Place, AllowUnusedVars: d.AllowUnusedVars,
		Partial: len(d.Targets) > 0 || d.RefreshOnly, Importing: c.purpose.NeedsSource(),
		Owner: ledger.OwnerValue(d.ID), EngineDir: c.config.Dir, Client: c.config.Install.HTTPClient,
	}
}

func (c *call) prepareModule(ctx context.Context, run runner.Runner, how opening) (prepared *worktree.Module, err error) {
	defer c.report.phase(ctx, PhaseModule)(&err)
	request := c.moduleRequest()
	request.OrLastApplied, request.OrEmpty = !c.purpose.NeedsSource(), how.orEmptyModule && c.deployment.Backend.Type != ""
	request.Place = how.place
	return worktree.Prepare(ctx, run, request)
}

func (c *call) stores(run runner.Runner, prepared *worktree.Module) *statestore.Stores {
	return &statestore.Stores{Run: run, Module: prepared, ID: c.deployment.ID, LocalState: c.config.LocalState, Receipt: c.guard.Receipt()}
}

// check reads the state, and makes sure that it is this deployment's and lacks nothing.
func (c *call) check(ctx context.Context, store *statestore.Store) (checked guard.Checked, err error) {
	defer c.report.phase(ctx, PhaseState)(&err)
	return c.guard.Check(ctx, store)
}

func (c *call) providerRequest(run runner.Runner, prepared *worktree.Module) providers.Request {
	return providers.Request{
		Run: run, Module: prepared, Purpose: c.purpose, Pinned: c.guard.Receipt().Providers,
		Installer: c.installer, Hold: c.hold, Pool: c.config.Pool.inner(),
		CacheDir: filepath.Join(c.config.Dir, "cache"), TempDir: cmp.Or(c.inputs.Env[tempDirVariable()], os.TempDir()),
		Upgrade: c.deployment.Upgrade, POSIXShell: c.deployment.POSIXShell, Launcher: c.config.Launcher,
		Gateway: providers.Mode(c.config.Gateway), Scripts: providers.Mode(c.config.Scripts), Interpreters: c.config.Interpreters,
	}
}

// supply readies the providers that the module and the state need.
func (c *call) supply(ctx context.Context, store *statestore.Store, state guard.State) (lease *providers.Lease, err error) {
	defer c.report.phase(ctx, PhaseProviders)(&err)
	request := c.providerRequest(store.Run, store.Module)
	request.State = state.Document
	return providers.Supply(ctx, request)
}
