package tfsafe

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// call is what one call for one deployment holds from its start to its end. No step
// changes these fields: each takes what else it needs, and returns what it makes.
type call struct {
	*Engine
	deployment Deployment
	purpose    engine.Purpose
	report     *reporter
	inputs     inputs.Inputs
	dir        *rundir.Dir
	guard      *guard.Guard
	hold       *install.Hold
	tempDir    Finding
}

// job is the work of a call. The call adds the Receipt and the Warnings to its Result.
type job func(*call, context.Context) (Result, error)

// do gives job a call of its own, in the deployment's directory.
func (e *Engine) do(ctx context.Context, d Deployment, purpose engine.Purpose, job job) (Result, error) {
	return e.doUnder(ctx, e.runsDir(), d, purpose, job)
}

// doTemporary is like do, in a directory that leaves no trace in Dir.
func (e *Engine) doTemporary(ctx context.Context, d Deployment, job job) error {
	runs, err := os.MkdirTemp(tempdir.Writable(e.ownTempDir()), "tfsafe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(runs)
	d.ID, d.Receipt, d.Stash = "temporary", "", nil
	_, err = e.doUnder(ctx, runs, d, engine.Observing, job)
	return err
}

// doWithOptionalID is for a job that only looks, and returns nothing in a Result.
func (e *Engine) doWithOptionalID(ctx context.Context, d Deployment, job job) error {
	if d.ID == "" {
		return e.doTemporary(ctx, d, job)
	}
	_, err := e.do(ctx, d, engine.Observing, job)
	return err
}

func (e *Engine) doUnder(ctx context.Context, runs string, d Deployment, purpose engine.Purpose, job job) (result Result, err error) {
	c := &call{Engine: e, deployment: d, purpose: purpose, report: e.newReporter(d.ID)}
	ctx = context.WithValue(ctx, reporterKey{}, c.report)
	result.Receipt, c.report.log = d.Receipt, d.Log
	defer func() {
		if result.Warnings, err = c.report.warnings, c.report.Error(ctx, err); err != nil {
			c.report.Log(ctx, "Error: "+err.Error())
		}
	}()

	var given ledger.Receipt
	if c.inputs, given, err = c.readInputs(); err != nil {
		return result, err
	}
	c.tempDir = c.chooseTempDir(ctx, c.inputs.Env)
	if c.dir, err = c.takeTurn(ctx, runs); err != nil {
		return result, err
	}
	defer func() { <-e.slots }()
	c.report.tree = c.dir.Copy()
	ctx, endLingering := supervise.Linger(ctx) // such as a tunnel that a data source has opened
	defer func() {
		endLingering()
		c.flushDebugLog(ctx)
		if err := c.dir.Close(); err != nil {
			c.report.Warn(ctx, Diagnostic{Warning: true, Summary: "The call could not clear up", Detail: err.Error()})
		}
	}()
	if err := errors.Join(c.startDebugLog(), c.inputs.WriteCredentialFiles(c.dir.Path(secretfile.CredentialFiles))); err != nil {
		return result, err
	}
	if c.guard, err = c.newGuard(ctx, given); err != nil {
		return result, err
	}
	c.hold = e.installer.Hold()
	defer c.hold.Release()

	result, err = c.withSoundBinary(ctx, job)
	c.stashReceipt(ctx)
	if result.Receipt = d.Receipt; d.Receipt == "" || !c.guard.Receipt().Equal(given) {
		result.Receipt = c.guard.Receipt().Encode()
	}
	return result, err
}

func (c *call) readInputs() (inputs.Inputs, ledger.Receipt, error) {
	d := c.deployment
	c.report.secrets.Add(slices.Concat(d.Secrets, redact.InURL(d.Source))...)
	if err := d.validate(c.purpose); err != nil {
		return inputs.Inputs{}, ledger.Receipt{}, err
	}
	in, err := inputs.Resolve(inputs.Spec{
		Vars: d.Vars, Providers: d.Providers, Env: d.Env, InheritEnv: c.config.InheritEnv, Credentials: d.Credentials,
		VarFiles: d.VarFiles, CredentialFiles: d.CredentialFiles, ModuleName: d.ModuleName, Targets: d.Targets, Replace: d.Replace, Imports: d.Imports,
		CLIConfig: c.config.Install.CLIConfig, RegistryTokens: c.config.Install.Credentials,
	}, c.report.secrets)
	if err == nil { // so that its credentials are known, and a bad file is found, before anything runs
		_, err = inputs.BackendSettings(d.Backend, c.report.secrets)
	}
	if err != nil {
		return in, ledger.Receipt{}, err
	}
	given, err := ledger.Decode(d.Receipt, d.ID)
	return in, given, err
}

// takeTurn waits for the ID, and only then for a slot, so that calls queued on one ID
// do not starve the others.
func (c *call) takeTurn(ctx context.Context, runs string) (dir *rundir.Dir, err error) {
	defer c.report.phase(ctx, PhaseWait)(&err)
	dir, err = rundir.Acquire(ctx, runs, c.deployment.ID, c.report.secrets.Text, func() {
		c.report.Notify(ctx, "waiting for the Terraform of a run whose host has died")
	})
	if err != nil {
		return nil, err
	}
	select {
	case c.slots <- struct{}{}:
		return dir, nil
	case <-ctx.Done():
		_ = dir.Close() // the next call tries again
		return nil, fault.Canceled.Errorf("waiting for one of %d runs to end: %w", cap(c.slots), ctx.Err())
	}
}

// withSoundBinary runs job. If the binary did not start, or died without a message, it
// is hashed again; and if that finds damage, job is run once more.
func (c *call) withSoundBinary(ctx context.Context, job job) (Result, error) {
	result, err := job(c, ctx)
	start, isPath := errors.AsType[*fs.PathError](err)
	failed, ran := errors.AsType[*exec.Error](err)
	if suspect := isPath && start.Op == "fork/exec" || ran && failed.ExitCode != 1; !suspect || fault.Of(err) != fault.Failed || ctx.Err() != nil {
		return result, err
	}
	repaired, repairErr := c.installer.Repair(ctx, install.ProviderRequest{})
	if !repaired || repairErr != nil || c.purpose == engine.Maintaining {
		return result, cmp.Or(repairErr, err)
	}
	return job(c, ctx)
}
