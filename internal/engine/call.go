package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
)

// turn is a Call on this machine, while no other call for its ID can run.
type turn struct {
	Call
	engine *Engine
	inputs *inputs.Inputs
	dir    *rundir.Dir
	// installer is the engine's, or the deployment's own.
	installer *install.Installer
	// hold keeps the binary and providers that the call uses from being pruned.
	hold    *install.Hold
	tempDir Finding
	// onlyLooks goes to [statestore.Stores.OnlyLook].
	onlyLooks bool
}

// job is the work of one verb.
type job func(*turn, context.Context) (Outcome, error)

// call runs a job in the deployment's directory.
func (e *Engine) call(ctx context.Context, request Request, job job) (Result, error) {
	return e.callUnder(ctx, e.runsDir(), request, job)
}

// callForError is like call, for a job that has no outcome.
func (e *Engine) callForError(ctx context.Context, request Request, work func(*turn, context.Context) error) error {
	_, err := e.call(ctx, request, once(withoutOutcome(work)))
	return err
}

// look is for a job that changes nothing. Without an ID, it runs in a directory that leaves no trace in Dir.
func (e *Engine) look(ctx context.Context, request Request, work func(*turn, context.Context) error) (err error) {
	runs := e.runsDir()
	if request.ID == "" {
		if runs, err = os.MkdirTemp(tempdir.Writable(e.ownTempDir()), "tfsafe-"); err != nil {
			return err
		}
		defer os.RemoveAll(runs)
		request = request.withoutID()
		request.ID = "temporary"
		request.Receipt = ""
		request.Stash = nil
	}
	_, err = e.callUnder(ctx, runs, request, looking(repeatable(withoutOutcome(work))))
	return err
}

func withoutOutcome(work func(*turn, context.Context) error) job {
	return func(t *turn, ctx context.Context) (Outcome, error) { return Outcome{}, work(t, ctx) }
}

// callUnder passes the job's error through the reporter, so that no secret leaves with it.
func (e *Engine) callUnder(ctx context.Context, runs string, request Request, job job) (Result, error) {
	reporter := report.New(e.config.Listener, request.ID, request.Log)
	ctx = context.WithValue(ctx, reporterKey{}, reporter)
	t := &turn{engine: e, Call: Call{Request: request, Report: reporter, Grace: e.config.Grace}}
	t.Machine = t
	t.StoreReceipt = t.checkpoint

	result, err := t.run(ctx, runs, job)
	result.Receipt = cmp.Or(result.Receipt, request.Receipt)
	result.Warnings = reporter.Warnings()
	if err = reporter.Error(ctx, err); err != nil {
		reporter.Log(ctx, "Error: "+err.Error())
	}
	return result, err
}

// run is all that comes before and after a job. The Result has a receipt only if there is news.
func (t *turn) run(ctx context.Context, runs string, job job) (_ Result, err error) {
	if t.inputs, err = inputs.Resolve(t.engine.config.Config, t.Deployment, t.Report.Secrets); err != nil {
		return Result{}, err
	}
	if t.installer, err = t.engine.installerFor(t.Request); err != nil {
		return Result{}, err
	}
	given, err := ledger.Decode(t.Receipt, t.ID)
	if err != nil {
		return Result{}, err
	}
	t.tempDir = t.chooseTempDir(ctx)

	if err := t.wait(ctx, runs); err != nil {
		return Result{}, err
	}
	defer t.end(ctx)
	ctx, endLingering := supervise.Linger(ctx) // such as a tunnel that a data source has opened
	defer endLingering()
	if err := t.writePrivateFiles(); err != nil {
		return Result{}, err
	}
	if t.Guard, err = t.newGuard(ctx, given); err != nil {
		return Result{}, err
	}

	outcome, err := job(t, ctx)
	result, publishErr := outcome.publish(t.Report.Secrets)
	t.stashReceipt(ctx)
	if t.Receipt == "" || !t.Guard.Receipt().Equal(given) {
		result.Receipt = t.Guard.Receipt().Encode()
	}
	if publishErr != nil {
		err = errors.Join(err, publishErr)
	}
	return result, err
}

// wait waits for the ID, and only then for a slot, so that calls queued on one ID do not
// starve the others.
func (t *turn) wait(ctx context.Context, runs string) (err error) {
	defer t.Report.Phase(ctx, report.PhaseWait)(&err)
	t.dir, err = rundir.Acquire(ctx, runs, t.ID, t.Report.Secrets.Text, func() {
		t.Report.Notify(ctx, "waiting for the Terraform of a run whose host has died")
	})
	if err != nil {
		return err
	}
	select {
	case t.engine.slots <- struct{}{}:
	case <-ctx.Done():
		_ = t.dir.Close() // the next call tries again
		return fault.Canceled.Errorf("waiting for one of %d runs to end: %w", cap(t.engine.slots), ctx.Err())
	}
	t.Report.UseTree(t.dir.Copy())
	t.hold = t.installer.Hold()
	return nil
}

// end removes the files that hold secrets, and lets the next call in.
func (t *turn) end(ctx context.Context) {
	defer func() { <-t.engine.slots }()
	t.hold.Release()
	t.Report.FlushDebugLog(ctx)
	if err := t.dir.Close(); err != nil {
		t.Report.Warnf(ctx, "The call could not clear up", "%v", err)
	}
}

// stashReceipt only warns of a failure, since the call's work stands.
func (t *turn) stashReceipt(ctx context.Context) {
	afterwards, stop := outlast(ctx, time.Second)
	defer stop()
	if err := t.Guard.StashReceipt(afterwards); err != nil {
		t.Report.Warnf(ctx, "The latest receipt was not stored", "%v", err)
	}
}

// looking marks a job that should leave nothing behind in the backend.
func looking(job job) job {
	return func(t *turn, ctx context.Context) (Outcome, error) {
		t.onlyLooks = true
		return job(t, ctx)
	}
}

// once has a damaged binary repaired for the next call.
func once(job job) job {
	return func(t *turn, ctx context.Context) (Outcome, error) {
		outcome, err := job(t, ctx)
		_, repairErr := t.repairBinary(ctx, err)
		return outcome, cmp.Or(repairErr, err)
	}
}

// repeatable has a damaged binary repaired, or a lock of tfsafe's own freed, and then runs the job a second time.
func repeatable(job job) job {
	return func(t *turn, ctx context.Context) (Outcome, error) {
		outcome, err := job(t, ctx)
		repaired, repairErr := t.repairBinary(ctx, err)
		if lock, held := errors.AsType[*exec.LockError](err); held && lock.ID == statestore.ProofLock {
			repaired = true
			repairErr = t.unlock(ctx, lock.ID)
		}
		if repaired && repairErr == nil {
			return job(t, ctx)
		}
		return outcome, cmp.Or(repairErr, err)
	}
}

// repairBinary hashes the binary again if it did not start, or died without a message.
func (t *turn) repairBinary(ctx context.Context, failure error) (repaired bool, err error) {
	start, isPath := errors.AsType[*fs.PathError](failure)
	command, ran := errors.AsType[*exec.Error](failure)
	notStarted := isPath && start.Op == "fork/exec"
	died := ran && command.ExitCode != 1
	if !notStarted && !died || fault.Of(failure) != fault.Failed || ctx.Err() != nil {
		return false, nil
	}
	return t.installer.Repair(ctx, install.ProviderRequest{})
}
