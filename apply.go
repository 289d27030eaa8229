package tfsafe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// settleTime is how long a canceled call goes on to read back what it has done.
const settleTime = 5 * time.Second

func (r *run) apply(ctx context.Context) (err error) {
	defer r.phase(ctx, PhaseApply)(&err)
	if err := r.checkpoint(ctx); err != nil {
		return err
	}
	r.applied = true
	warnings, applyErr := r.workdir.Apply(ctx, exec.ApplyOptions{
		Ephemeral: r.hasEphemeralVariables(), StateSize: int64(len(r.state.Raw)),
		OnProgress: func(p exec.Progress) { r.reportProgress(ctx, p) },
	})
	r.warn(ctx, warnings...)

	settling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(settleTime, cancel) })()
	return r.settle(settling, applyErr)
}

// checkpoint records, here and with the caller, what the apply is about to create.
func (r *run) checkpoint(ctx context.Context) error {
	if err := createPrivately(r.location.File); err != nil {
		return err
	}
	before := r.fingerprints(r.state)
	r.receipt.Run, r.receipt.Creates = newToken(), map[string]string{}
	for _, change := range r.result.Plan.Changes {
		if change.Action == exec.Create || change.Action == exec.Replace {
			r.receipt.Creates[change.Address] = before[change.Address]
			if change.MovedFrom != "" {
				r.receipt.Creates[change.Address] = before[change.MovedFrom]
			}
		}
	}
	r.workdir.DiscardJournal()
	r.record.Unsettled, r.record.Journal = r.receipt.Run, &journalNote{Run: r.receipt.Run, Boot: bootID()}
	err := r.saveRecord()
	if err == nil && r.deployment.Checkpoint != nil {
		if err = r.deployment.Checkpoint(ctx, r.receipt.Encode()); err != nil {
			err = fault.Failed.Errorf("nothing was applied, since the checkpoint failed: %w", err)
		}
	}
	if err != nil {
		r.receipt.Run, r.receipt.Creates, r.record.Journal = "", nil, nil
		_ = r.saveRecord() // otherwise the empty journal says the same
	}
	return err
}

// createPrivately makes a local state and its backup before Terraform can make
// them readable to all.
func createPrivately(state string) error {
	if state == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(state), 0o700); err != nil {
		return fault.BackendUnreachable.Wrap(err)
	}
	for _, path := range []string{state, state + ".backup"} {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err == nil {
			_ = file.Close()
		} else if !errors.Is(err, os.ErrExist) {
			return fault.BackendUnreachable.Wrap(err)
		}
	}
	return nil
}

// settle finds out what an apply has left, and returns the gravest news.
func (r *run) settle(ctx context.Context, applyErr error) error {
	if err := r.readJournal(ctx); err != nil {
		return errors.Join(err, applyErr)
	}
	if r.hasUnsavedState() {
		return r.notSaved(applyErr)
	}
	if err := r.readState(ctx); err != nil {
		if applyErr != nil {
			return applyErr
		}
		return fmt.Errorf("the plan was applied, but the state could not be read back: %w", err)
	}
	if err := r.checkContents(ctx); err != nil {
		if incident, ok := errors.AsType[*IncidentError](err); ok {
			incident.cause = applyErr
		}
		return err
	}
	r.result.Exists = !r.state.Empty()
	if lock, ok := errors.AsType[*exec.LockError](applyErr); ok && lock.Left {
		return errors.Join(applyErr, r.publish(ctx))
	}
	if means(applyErr, wording.StalePlan) {
		return fault.Failed.Errorf("%w: %w", errStalePlan, applyErr)
	}
	if err := r.restoreOwner(ctx); err != nil {
		r.notify(ctx, "the state has no owner until the next apply: %v", err)
	}
	return applyErr
}

func means(err error, meaning wording.Meaning) bool {
	failed, ok := errors.AsType[*exec.Error](err)
	return ok && slices.ContainsFunc(failed.Diagnostics, func(d Diagnostic) bool {
		return !d.Warning && wording.Means(meaning, d.Summary+": "+d.Detail)
	})
}
