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

const (
	// Failed is any ending that is not known to be one of the others.
	Failed Ending = iota
	// NotStarted means that Terraform never ran.
	NotStarted
	// Succeeded means that the whole plan was applied and saved. Freeing the lock may
	// still have failed.
	Succeeded
	// notSeen means that an earlier call started the command, so this one did not see it end.
	notSeen
)

// Work is an approved plan, and the means to apply it.
type Work struct {
	Intent ledger.Intent
	// Checkpoint has the caller store the receipt.
	Checkpoint func(ledger.Receipt) error
	// Recording says what the gateways will record, and is nil if there are none.
	Recording *recording.Header
	// PlannedState is the state that the plan starts from. It is set only if the plan moves objects.
	PlannedState []byte
	// Apply runs Terraform. Its recorder is nil if nothing is recorded.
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
	runs := []stoppedRun{{id: run}}
	if ending == NotStarted {
		// If this cannot be saved the next call is merely more careful.
		_ = g.commit(g.ledger.Withdraw())
		g.Disk.RemoveJournal()
		g.tidy(ctx, runs)
		return Outcome{}, applyErr
	}
	log, journalErr := g.takeJournal(ctx, checked.store, ending)
	var recordingErr error
	if journalErr == nil && applyErr != nil {
		runs, recordingErr = g.takeRecordings(ctx, checked.store, []string{run})
	}
	if err := g.requireNoRescued(ctx, checked.store, errors.Join(applyErr, journalErr)); err != nil {
		return Outcome{}, err
	}
	switch {
	case journalErr != nil:
		return Outcome{}, errors.Join(journalErr, applyErr)
	case !log.Succeeded && recordingErr != nil:
		return Outcome{}, errors.Join(applyErr, recordingErr)
	case !log.Succeeded:
		if err := g.mendTorn(ctx, checked.store); err != nil {
			return Outcome{}, errors.Join(applyErr, err)
		}
		if err := g.recoverObjects(ctx, checked.store, endedAs(log, runs)); err != nil {
			return Outcome{}, errors.Join(applyErr, err)
		}
	case ending == Succeeded && len(runs) > 0 && runs[0].freedLock():
		// The error told of nothing but the lock that Terraform left, which is free now.
		applyErr = nil
	}

	state, err := g.readBack(ctx, checked, work, log)
	switch {
	case err != nil && log.Succeeded:
		return Outcome{}, errors.Join(fmt.Errorf("the plan was applied, but the state could not be read back: %w", err), applyErr)
	case err != nil:
		return Outcome{}, cmp.Or(applyErr, err)
	}
	err = g.enforce(ctx, state, g.ledger.VerifyReadBack)
	if err == nil || fault.Of(err) == fault.OutcomeUnknown {
		g.tidy(ctx, runs)
	}
	if incident, ok := errors.AsType[*ledger.Incident](err); ok {
		incident.Cause = applyErr
		return Outcome{}, err
	}
	if err != nil {
		return Outcome{}, errors.Join(applyErr, err)
	}
	g.restoreOwner(ctx, checked.store, state)
	return Outcome{State: &state, Succeeded: log.Succeeded}, applyErr
}

// start notes the run everywhere, and then applies. It writes to the disk both before and after
// the caller's checkpoint, so that a crash during the checkpoint leaves proof that Terraform never ran.
func (g *Guard) start(ctx context.Context, run string, checked Checked, work Work) (Ending, error) {
	g.Disk.RemoveJournal()
	if err := g.commit(g.ledger.Begin(run, work.Intent, checked.state.Snapshot).At(g.Site)); err != nil {
		return NotStarted, err
	}
	recorder, err := g.beginRecording(ctx, checked.state, work)
	if errors.Is(err, ErrNoPlace) && g.KeepsBeside {
		g.doWithoutBeside(ctx, err)
		recorder, err = g.beginRecording(ctx, checked.state, work)
	}
	if err != nil {
		return NotStarted, fault.Failed.Errorf("nothing was applied, since its recording could not be begun: %w", err)
	}
	if err := work.Checkpoint(g.ledger.Receipt); err != nil {
		return NotStarted, fault.Failed.Errorf("nothing was applied, since the checkpoint failed: %w", err)
	}
	if err := g.stashBeforeApply(ctx, run); err != nil {
		return NotStarted, fmt.Errorf("nothing was applied: %w", err)
	}
	if err := g.commit(g.ledger.Start()); err != nil {
		return NotStarted, err
	}
	return work.Apply(recorder)
}

// takeJournal learns what the last apply here did, whether this call made it or one
// that died. ending is what this call saw, which counts even if the journal has lost its end.
func (g *Guard) takeJournal(ctx context.Context, store Store, ending Ending) (journal.Journal, error) {
	log, err := g.Disk.Journal()
	if err == nil && (log.Found || ending != notSeen) {
		err = g.Recordings.MarkEnded(ctx)
	}
	if err != nil {
		return log, err
	}
	if ending == Succeeded {
		log.Ended = true
		log.Saved = true
		log.Succeeded = true
	}
	switch g.ledger.Apply.Stage {
	case ledger.Prepared:
		err = g.commit(g.ledger.WithdrawPrepared())
	case ledger.Started:
		takeIn := g.ledger.TakeInJournal
		if !g.Site.HasFilesOf(g.ledger.Apply.Site) {
			takeIn = g.ledger.TakeInCopiedJournal
		}
		err = g.commit(takeIn(log, g.readableRescued(ctx, store)))
	}
	if err == nil {
		g.Disk.RemoveJournal()
	}
	return log, err
}

// readBack reads the state after an apply. If the apply succeeded, the state must show that.
func (g *Guard) readBack(ctx context.Context, before Checked, work Work, log journal.Journal) (State, error) {
	if !log.Succeeded {
		return g.readForCheck(ctx, before.store, g.ledger.VerifyReadBack)
	}
	shows := func(now State) ledger.Showing {
		return g.ledger.Shows(work.Intent, log, before.state.Snapshot, now.Snapshot)
	}
	state, err := g.readUntil(ctx, before.store, func(now State) bool { return shows(now) == ledger.Shown })
	if err != nil {
		return state, err
	}
	_, verdict := g.ledger.VerifyReadBack(state.Snapshot)
	if verdict.LooksWrong && shows(state) != ledger.NotShown {
		state, err = g.readForCheck(ctx, before.store, g.ledger.VerifyReadBack)
		if err != nil {
			return state, err
		}
	}
	showing := shows(state)
	lacksOutputs := showing == ledger.UnchangedOutputs && work.OutputsDiffer(ctx)
	if showing == ledger.NotShown || lacksOutputs {
		return state, fault.BackendUnreachable.Errorf("the backend still answers with one that lacks the changes: " +
			"look for a cache or replica in front of it, and call again")
	}
	if showing != ledger.Shown {
		g.Notify(ctx, "the apply has left the state as it was: either the plan's changes came to nothing, or the backend answers with an old state")
	}
	return state, nil
}

// TakeOver follows a command that has changed the checked state and left its owner, as a repair does.
// If it took a token to pass that owner, it puts this deployment in its place, as an apply would.
func (g *Guard) TakeOver(ctx context.Context, checked Checked) error {
	before := checked.state
	if before.Owner == "" || before.Owner == g.ledger.Owner() {
		return nil
	}
	isChanged := func(now State) bool { return before.Precedes(now.Snapshot) }
	now, err := g.readUntil(ctx, checked.store, isChanged)
	if err != nil || !isChanged(now) || now.Owner != before.Owner {
		return err
	}
	_, err = g.pushAndRead(ctx, checked.store, now.next(g.ledger.Owner()), now)
	return err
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
