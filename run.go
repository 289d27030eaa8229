package tfsafe

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/receipt"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// goal is what a run is for.
type goal int

const (
	deploying goal = iota
	observing
	destroying
	// maintaining works on the state alone, and like destroying can do without
	// the source.
	maintaining
)

// Files in a run's directory that hold secrets, and last only as long as the run.
const (
	varFile       = "variables.tfvars.json"
	cliConfigFile = "cli.tfrc"
)

// run is one call for one deployment. Its steps fill it in, top to bottom.
type run struct {
	*Engine
	goal       goal
	deployment Deployment
	dir        string
	copy       workcopy.Copy
	cleanups   []func()

	inputs
	secrets, sensitive []string // as in exec.Config
	redactor, keys     redact.Redactor
	cli                *cliconfig.Config

	record  record
	receipt receipt.Receipt

	hold      *install.Hold
	binary    install.Binary
	sourceDir string
	modules   []*tfconfig.Module // the deployed one first
	sourceErr error              // why a stand-in has taken the module's place
	restored  bool               // from the copy last applied

	location        *location.Location
	ownBlock        map[string]any // the module's backend block, if that is used
	computedBackend bool           // that block uses variables
	workdir         *exec.Workdir

	state                           *statefile.State
	workspaceSeen, workspaceMissing bool
	providers                       []install.Provider
	unservedScripts                 []scan.Site // for want of a launcher
	throughGateway, gatewayDoubted  bool
	needsApply, applied             bool
	warned                          map[string]bool
	result                          Result
}

// do gives job a run of its own, in the deployment's directory.
func (e *Engine) do(ctx context.Context, d Deployment, goal goal, job func(*run, context.Context) error) (Result, error) {
	return e.doIn(ctx, filepath.Join(e.config.Dir, "runs"), d, goal, job)
}

// doAside is like do, in a temporary directory that leaves no trace in Dir.
func (e *Engine) doAside(ctx context.Context, d Deployment, job func(*run, context.Context) error) error {
	runs, err := os.MkdirTemp("", "tfsafe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(runs)
	d.ID, d.Receipt = "aside", ""
	_, err = e.doIn(ctx, runs, d, observing, job)
	return err
}

func (e *Engine) doIn(ctx context.Context, runs string, d Deployment, goal goal, job func(*run, context.Context) error) (Result, error) {
	r := &run{Engine: e, goal: goal, deployment: d, dir: filepath.Join(runs, backend.Name(d.ID)), warned: map[string]bool{}}
	r.copy, r.result.Receipt = workcopy.Copy(r.dir), d.Receipt
	ctx = context.WithValue(ctx, runKey{}, r)
	defer func() {
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
	}()
	err := r.steps(ctx, r.readInputs, r.takeTurn, r.loadRecord)
	if err == nil {
		if err = job(r, ctx); r.repairedBinary(ctx, &err) {
			err = job(r, ctx)
		}
		r.result.Receipt = r.receipt.Encode()
	}
	return r.result, r.finalError(ctx, err)
}

func (r *run) atEnd(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *run) path(name string) string { return filepath.Join(r.dir, name) }

// takeTurn waits for the ID, and only then for a slot, so that calls queued on
// one ID do not starve the others.
func (r *run) takeTurn(ctx context.Context) (err error) {
	defer r.phase(ctx, PhaseWait)(&err)
	if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Dir(r.dir)), 0o755), os.MkdirAll(filepath.Dir(r.dir), 0o700)); err != nil {
		return err
	}
	unlock, err := filelock.Lock(ctx, r.dir+".lock", 0o600)
	if err != nil {
		return err
	}
	r.atEnd(unlock)
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	err = exec.Wait(ctx, r.dir, func() { r.notify(ctx, "waiting for the Terraform of a run whose host has died") })
	if err != nil {
		return err
	}
	r.atEnd(r.removeSecrets)
	select {
	case r.slots <- struct{}{}:
		r.atEnd(func() { <-r.slots })
		return nil
	case <-ctx.Done():
		return fault.Canceled.Errorf("waiting for one of %d runs to end: %w", cap(r.slots), ctx.Err())
	}
}

// removeSecrets does its best: what stays is private, and goes with the next run.
func (r *run) removeSecrets() {
	_ = generate.Remove(r.copy.Root())
	_, _ = os.Remove(r.path(varFile)), os.Remove(r.path(cliConfigFile))
	if r.workdir != nil {
		r.workdir.DiscardPlan()
	}
}

func (r *run) finalError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	err = r.blameScripts(err)
	reason := fault.Of(err)
	if _, fromTerraform := errors.AsType[*exec.Error](err); ctx.Err() != nil && !fromTerraform && errors.Is(err, ctx.Err()) {
		reason = fault.Canceled
	}
	return reason.Wrap(r.redactor.Error(err))
}
