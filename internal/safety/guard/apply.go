package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// Ending is how the command that applies a plan has ended.
type Ending int

// The endings.
const (
	// Failed is any ending that is not known to be one of the others.
	Failed Ending = iota
	// NotStarted means that Terraform never ran.
	NotStarted
	// Succeeded means that the whole plan was applied and saved. Freeing the lock may
	// still have failed.
	Succeeded
	// notSeen is for a command that a call before this one has started.
	notSeen
)

// Work is an approved plan, and the means to apply it.
type Work struct {
	Intent ledger.Intent
	// Checkpoint has the caller store the receipt.
	Checkpoint func(ledger.Receipt) error
	// Recording says what the gateways will record, and is nil if there are none. PlannedState
	// is the one that the plan starts from, if that has moves in it.
	Recording    *recording.Header
	PlannedState []byte
	// Apply gets nil if nothing is recorded.
	Apply func(*recording.Recorder) (Ending, error)
	// OutputsDiffer reports whether the plan knew a new value for an output. That costs
	// as much as a plan, so it is asked only where nothing else can tell.
	OutputsDiffer func(context.Context) bool
}

// Outcome is what an apply has left.
type Outcome struct {
	// State is the state read back, if it has passed its check. Otherwise it is nil.
	State *State
	// Succeeded is set if that state shows the whole plan.
	Succeeded bool
}

// Apply notes what may be created, here and with the caller, applies, and verifies
// the state that results. ctx bounds only its own reading and writing, so it should
// outlast the context of the work.
func (g *Guard) Apply(ctx context.Context, checked Checked, work Work) (Outcome, error) {
	if err := checked.Allows(work.Intent); err != nil {
		return Outcome{}, err
	}
	run := g.NewRunID()
	ending, applyErr := g.start(ctx, run, checked, work)
	recordings := []taken{{run: run}}
	if ending == NotStarted {
		// If this cannot be saved the next call is merely more careful.
		_ = g.commit(g.ledger.Withdraw())
		g.Disk.RemoveJournal()
		g.tidy(ctx, recordings)
		return Outcome{}, applyErr
	}
	account, err := g.takeJournal(ctx, checked.store, ending)
	var recoveryErr error
	if err == nil && applyErr != nil {
		recordings, recoveryErr = g.takeRecordings(ctx, checked.store, []string{run})
	}
	if path := g.Disk.Rescued(); path != "" {
		rescued, _ := checked.store.ReadFile(ctx, path)
		if incident := g.ledger.NotSaved(path, rescued.Snapshot, errors.Join(applyErr, err)).Incident; incident != nil {
			return Outcome{}, incident
		}
	}
	switch {
	case err != nil:
		return Outcome{}, errors.Join(err, applyErr)
	case !account.Succeeded:
		if err := cmp.Or(recoveryErr, g.recoverObjects(ctx, checked.store, recordings)); err != nil {
			return Outcome{}, errors.Join(applyErr, err)
		}
	case ending == Succeeded && len(recordings) > 0 && recordings[0].freedLock():
		applyErr = nil // which told of nothing but that lock
	}

	state, err := g.readBack(ctx, checked, work, account)
	switch {
	case err != nil && account.Succeeded:
		return Outcome{}, errors.Join(fmt.Errorf("the plan was applied, but the state could not be read back: %w", err), applyErr)
	case err != nil:
		return Outcome{}, cmp.Or(applyErr, err)
	}
	err = g.enforce(ctx, state, g.ledger.VerifyReadBack)
	if err == nil || fault.Of(err) == fault.OutcomeUnknown {
		g.tidy(ctx, recordings)
	}
	if err != nil {
		if incident, ok := errors.AsType[*ledger.Incident](err); ok {
			incident.Cause = applyErr
			return Outcome{}, err
		}
		return Outcome{}, errors.Join(applyErr, err)
	}
	g.restoreOwner(ctx, checked.store, state)
	return Outcome{State: &state, Succeeded: account.Succeeded}, applyErr
}

// start writes the record twice, so that a crash during the caller's checkpoint
// leaves proof that Terraform never ran.
func (g *Guard) start(ctx context.Context, run string, checked Checked, work Work) (Ending, error) {
	g.Disk.RemoveJournal()
	if err := g.commit(g.ledger.Begin(run, work.Intent, checked.state.Snapshot)); err != nil {
		return NotStarted, err
	}
	recorder, err := g.beginRecording(ctx, work)
	if err != nil {
		return NotStarted, fault.Failed.Errorf("nothing was applied, since its recording could not be begun: %w", err)
	}
	if err = work.Checkpoint(g.ledger.Receipt); err == nil {
		err = g.StashReceipt(ctx)
	}
	if err != nil {
		return NotStarted, fault.Failed.Errorf("nothing was applied, since the checkpoint failed: %w", err)
	}
	if err := g.commit(g.ledger.Start()); err != nil {
		return NotStarted, err
	}
	return work.Apply(recorder)
}

// takeJournal learns what the last apply here did, whether this call made it or one
// that died. ending is what this call saw, whatever the journal has lost.
func (g *Guard) takeJournal(ctx context.Context, store Store, ending Ending) (journal.Journal, error) {
	account, err := g.Disk.Journal()
	if err == nil && (account.Found || ending != notSeen) {
		err = g.Recordings.MarkEnded(ctx)
	}
	if err != nil {
		return account, err
	}
	if ending == Succeeded {
		account.Ended, account.Saved, account.Succeeded = true, true, true
	}
	switch g.ledger.Apply.Stage {
	case ledger.Prepared:
		err = g.commit(g.ledger.Withdraw())
	case ledger.Started:
		err = g.commit(g.ledger.TakeInJournal(account, g.readableRescued(ctx, store)))
	}
	if err == nil {
		g.Disk.RemoveJournal()
	}
	return account, err
}

func (g *Guard) readableRescued(ctx context.Context, store Store) *ledger.Snapshot {
	if path := g.Disk.Rescued(); path != "" {
		if rescued, err := store.ReadFile(ctx, path); err == nil && !isCutShort(rescued, err) {
			return &rescued.Snapshot
		}
	}
	return nil
}

// readBack reads the state after an apply, and fails if it does not show one that succeeded.
func (g *Guard) readBack(ctx context.Context, before Checked, work Work, account journal.Journal) (State, error) {
	if !account.Succeeded {
		return g.readUndoubted(ctx, before.store, g.ledger.VerifyReadBack)
	}
	shows := func(now State) ledger.Showing {
		return g.ledger.Shows(work.Intent, account, before.state.Snapshot, now.Snapshot)
	}
	state, err := g.readUntil(ctx, before.store, func(now State) bool { return shows(now) == ledger.Shown })
	if _, verdict := g.ledger.VerifyReadBack(state.Snapshot); err == nil && verdict.LooksWrong && shows(state) != ledger.NotShown {
		state, err = g.readUndoubted(ctx, before.store, g.ledger.VerifyReadBack)
	}
	if err != nil {
		return state, err
	}
	switch showing := shows(state); {
	case showing == ledger.NotShown, showing == ledger.UnchangedOutputs && work.OutputsDiffer(ctx):
		return state, fault.BackendUnreachable.Errorf("the backend still answers with one that lacks the changes: " +
			"look for a cache or replica in front of it, and call again")
	case showing != ledger.Shown:
		g.Notify(ctx, "the apply has left the state as it was: either the plan's changes came to nothing, or the backend answers with an old state")
	}
	return state, nil
}

// restoreOwner puts back the owner, which a destroy drops before the resources.
func (g *Guard) restoreOwner(ctx context.Context, store Store, state State) {
	if len(state.Objects) == 0 || state.Owner != "" {
		return
	}
	if err := store.Push(ctx, state.next(g.ledger.Owner()), state); err != nil {
		g.Notify(ctx, fmt.Sprint("the state has no owner until the next apply: ", err))
	}
}

// next is the snapshot after this one, with another owner.
func (s State) next(owner string) State {
	s.Serial, s.Owner = s.Serial+1, owner
	return s
}
