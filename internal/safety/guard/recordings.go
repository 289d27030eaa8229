package guard

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

// beginRecording also begins one without creates if there is a stash, for a state that the backend may refuse.
func (g *Guard) beginRecording(ctx context.Context, work Work) (*recording.Recorder, error) {
	if work.Recording == nil && g.Recordings.Stash == nil {
		return nil, nil
	}
	header, apply := *cmp.Or(work.Recording, &recording.Header{}), g.ledger.Apply
	header.Run, _ = g.ledger.UnsettledRun(apply.Run)
	header.Machine, header.BaseSerial, header.ChangedObjects = g.Machine, apply.BaseSerial, apply.ChangedObjects
	return g.Recordings.Begin(ctx, header, work.PlannedState)
}

// taken is what is kept of a run that holds no lock, and can begin no further create.
type taken struct {
	run string
	// recording is nil if it is damaged, or there was no need to read it.
	recording *recording.Recording
	recording.Contents
}

func (t taken) freedLock() bool { return t.recording != nil && t.recording.Lock != "" }

// takeRecordings frees the locks that those runs have left, and tells the ledger which of
// their creates have made nothing.
func (g *Guard) takeRecordings(ctx context.Context, store Store, runs []string) (all []taken, err error) {
	for _, run := range runs {
		t := taken{run: run}
		t.recording, err = g.secure(ctx, store, run)
		if _, unsettled := g.ledger.UnsettledRun(run); fault.Of(err) == fault.StateLocked && !unsettled {
			continue // it is in nobody's way, and the plan will report the lock
		}
		if err == nil {
			err = g.requireNoNewsOf(ctx, run)
		}
		if err == nil && t.recording != nil && !g.ledger.Receipt.HasSettled(run) {
			if t.Contents, err = t.recording.Read(ctx, g.keyOf(ctx, store, t.recording)); err == nil {
				err = g.commit(g.ledger.TakeInRecording(t.RecordedRun))
			}
		}
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	return all, nil
}

// secure returns a run's recording once nothing can be added to its notes.
func (g *Guard) secure(ctx context.Context, store Store, run string) (*recording.Recording, error) {
	r, err := g.Recordings.Load(ctx, run)
	if r == nil || r.Lock == "" && g.ledger.Receipt.HasSettled(run) {
		return nil, err
	}
	dead := r.Ended
	if dead {
		g.catchUp(ctx, run)
	} else if r.Lock != "" {
		if dead, err = g.Gone(ctx, r.Machine); err != nil {
			return nil, fmt.Errorf("asking whether the machine %q is gone: %w", r.Machine, err)
		}
	}
	if dead && r.Lock != "" {
		if err := store.Free(ctx, r.Lock); err != nil {
			return nil, fmt.Errorf("freeing the lock of an apply that has ended: %w", err)
		}
	}
	if r.Ended {
		return r, nil
	}
	if err := store.Holder(ctx); err != nil {
		return nil, fmt.Errorf("an apply that began on %q may still be at work: %w", r.Machine, err)
	}
	return g.Recordings.StopCreates(ctx, run)
}

// catchUp fails with no more than a notice, as this machine can go on without the stash.
func (g *Guard) catchUp(ctx context.Context, run string) {
	var refused []byte
	if g.Recordings.Stash != nil && g.ledger.Apply.Run == run {
		refused, _ = g.Disk.ReadRescued() // there may be none
	}
	if err := g.Recordings.CopyToStash(ctx, run, refused); err != nil {
		g.Notify(ctx, fmt.Sprint("only this machine has all that the last apply has left: ", err))
	}
}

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

// tidy deletes what the backend now has. The stash first gets the receipt that says so.
func (g *Guard) tidy(ctx context.Context, all []taken) {
	if len(all) == 0 || !g.ledger.Equal(g.saved) {
		return
	}
	err := g.StashReceipt(ctx)
	for _, t := range all {
		switch _, unsettled := g.ledger.UnsettledRun(t.run); {
		case err != nil:
		case !unsettled:
			err = g.Recordings.Discard(ctx, t.run)
		case t.recording != nil:
			err = t.recording.Prune(ctx, g.ledger.UnsettledAddresses(t.RecordedRun))
		}
	}
	if err != nil {
		g.Notify(ctx, fmt.Sprint("the recording of an apply stays until the next call: ", err))
	}
}
