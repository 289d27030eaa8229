package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

// beginRecording returns nil if nothing is to be recorded. With a stash even an apply without
// gateways has a recording, which can take a state that the backend refuses.
func (g *Guard) beginRecording(ctx context.Context, base State, work Work) (*recording.Recorder, error) {
	if work.Recording == nil && g.Recordings.Stash == nil {
		return nil, nil
	}
	header := *cmp.Or(work.Recording, &recording.Header{})
	header.Run, _ = g.ledger.UnsettledRun(g.ledger.Apply.Run)
	header.Machine = g.Site.Machine
	header.BaseSerial = g.ledger.Apply.BaseSerial
	header.ChangedObjects = g.ledger.Apply.ChangedObjects
	if work.PlannedState != nil {
		header.BaseContent = base.Content()
	}
	return g.Recordings.Begin(ctx, header, work.PlannedState)
}

// stoppedRun is a run that holds no lock and can begin no further create, with what was recorded of it.
type stoppedRun struct {
	id string
	// recording is nil if it is damaged, or there was no need to read it.
	recording *recording.Recording
	recording.Contents
}

func (r stoppedRun) freedLock() bool { return r.recording != nil && r.recording.Lock != "" }

// takeRecordings frees the locks that those runs have left, and tells the ledger which of
// their creates have made nothing.
func (g *Guard) takeRecordings(ctx context.Context, store Store, ids []string) ([]stoppedRun, error) {
	var runs []stoppedRun
	for i, id := range ids {
		final, err := g.stop(ctx, store, id)
		later := ids[i+1:]
		if fault.Of(err) == fault.StateLocked && len(later) > 0 {
			// The lock may be that of a dead run whose turn has not come yet.
			if err := g.freeDeadLocks(ctx, store, later); err != nil {
				return nil, err
			}
			final, err = g.stop(ctx, store, id)
		}
		if fault.Of(err) == fault.StateLocked && !g.ledger.Receipt.HasUnsettled(id) {
			// The run is in nobody's way, and the plan will report the lock.
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := g.requireNoNewsOf(ctx, id); err != nil {
			return nil, err
		}
		if final != nil && final.OnlyLock {
			final = nil
		}
		run := stoppedRun{id: id, recording: final}
		if final != nil && !g.ledger.Receipt.HasSettled(id) {
			run.Contents, err = final.Read(ctx, g.keyOf(ctx, store, final))
			if err != nil {
				return nil, err
			}
			if err := g.commit(g.ledger.TakeInRecording(run.RecordedRun)); err != nil {
				return nil, err
			}
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// stop frees the lock of a run that is dead, and returns the run's recording once nothing can
// be added to its notes. It returns nil if the recording is damaged, or of no more use.
func (g *Guard) stop(ctx context.Context, store Store, run string) (*recording.Recording, error) {
	r, err := g.Recordings.Load(ctx, run)
	if r == nil {
		return nil, err
	}
	if r.Lock == "" && g.ledger.Receipt.HasSettled(run) {
		return nil, nil
	}
	if r.Ended {
		g.copyToStash(ctx, run)
	}
	if err := g.freeIfDead(ctx, store, r); err != nil {
		return nil, err
	}
	if r.Ended {
		return r, nil
	}
	if err := store.Holder(ctx); err != nil {
		return nil, fmt.Errorf("an apply that began on %q may still be at work: %w", r.Machine, err)
	}
	final, err := g.Recordings.StopCreates(ctx, run)
	if errors.Is(err, ErrNoPlace) && r.Machine == g.Site.Machine {
		// The run has this login, so it can note no create there either.
		return g.Recordings.Load(ctx, run)
	}
	return final, err
}

// freeDeadLocks frees the lock of any of those runs that is dead.
func (g *Guard) freeDeadLocks(ctx context.Context, store Store, runs []string) error {
	for _, run := range runs {
		r, err := g.Recordings.Load(ctx, run)
		if r != nil {
			err = g.freeIfDead(ctx, store, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// freeIfDead frees the lock that a run has noted, if that run has ended or its machine is gone.
func (g *Guard) freeIfDead(ctx context.Context, store Store, r *recording.Recording) error {
	if r.Lock == "" {
		return nil
	}
	if !r.Ended {
		gone, err := g.Gone(ctx, r.Machine)
		if err != nil {
			return fmt.Errorf("asking whether the machine %q is gone: %w", r.Machine, err)
		}
		if !gone {
			return nil
		}
	}
	if err := store.Free(ctx, r.Lock); err != nil {
		return fmt.Errorf("freeing the lock of an apply that has ended: %w", err)
	}
	return nil
}

// requireHome returns an incident if the run has left something to store, and that state may not be the run's.
func (g *Guard) requireHome(ctx context.Context, run stoppedRun, now State) error {
	if run.RefusedState == nil && len(run.MadeAddresses()) == 0 {
		return nil
	}
	return g.enforce(ctx, now, func(now ledger.Snapshot) (ledger.Ledger, ledger.Verdict) { return g.ledger.VerifyHome(run.id, now) })
}

// copyToStash gives the stash what only this disk has of a run. A failure is no more than
// a notice, as this machine can go on without the stash.
func (g *Guard) copyToStash(ctx context.Context, run string) {
	var refused []byte
	if g.Recordings.Stash != nil && g.ledger.Apply.Run == run {
		refused, _ = g.Disk.ReadRescued() // There may be none.
	}
	if err := g.Recordings.CopyToStash(ctx, run, refused); err != nil {
		g.Notify(ctx, fmt.Sprint("only this machine has all that the last apply has left: ", err))
	}
}

// keyOf returns the key to a recording's answers. It is empty if they are not encrypted.
func (g *Guard) keyOf(ctx context.Context, store Store, r *recording.Recording) redact.Key {
	if r.WrappedKey == nil {
		return ""
	}
	key, err := store.Unwrap(ctx, r.WrappedKey)
	if err != nil {
		g.Notify(ctx, fmt.Sprint("the providers' answers to an earlier apply cannot be decrypted: ", err))
	}
	return key
}

// tidy deletes from the recordings what the backend now has. The stash first gets the receipt that says so.
func (g *Guard) tidy(ctx context.Context, runs []stoppedRun) {
	if len(runs) == 0 || !g.isSaved() {
		return
	}
	err := g.StashReceipt(ctx)
	for _, run := range runs {
		if err != nil {
			break
		}
		if !g.ledger.Receipt.HasUnsettled(run.id) {
			err = g.Recordings.Discard(ctx, run.id)
		} else if run.recording != nil {
			err = run.recording.Prune(ctx, g.ledger.UnsettledAddresses(run.RecordedRun))
		}
	}
	if err != nil {
		g.Notify(ctx, fmt.Sprint("the recording of an apply stays until the next call: ", err))
	}
}
