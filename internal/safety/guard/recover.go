package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// endedAs adds to the run of this call what its journal says of the end.
func endedAs(log journal.Journal, runs []stoppedRun) []stoppedRun {
	for i := range runs {
		runs[i].JustDied = !log.Saved
		if log.Saved {
			runs[i].Changes = nil
		}
	}
	return runs
}

// recoverObjects brings into the state what providers have done, and Terraform has not saved.
func (g *Guard) recoverObjects(ctx context.Context, store Store, runs []stoppedRun) error {
	for _, run := range runs {
		hasEvidence := run.RefusedState != nil || len(run.Changes) > 0 || len(g.ledger.UnsettledAddresses(run.RecordedRun)) > 0
		if !hasEvidence || !g.ledger.Receipt.HasUnsettled(run.id) {
			continue
		}
		if err := g.recoverRun(ctx, store, run); err != nil {
			return err
		}
	}
	return nil
}

// recoverRun stores the state that the backend refused, if the recording has a copy that still fits.
// Otherwise it adds the providers' answers to the state that the plan started from, or to the backend's.
func (g *Guard) recoverRun(ctx context.Context, store Store, run stoppedRun) error {
	now, err := g.readForCheck(ctx, store, g.ledger.VerifyState)
	now.Torn = errors.Is(err, statefile.ErrDamaged)
	if now.Torn {
		// Only a state that has all that Terraform knew can replace a torn one.
		if _, fits := g.ownState(ctx, store, run, run.RefusedState, now); fits {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	// This comes after the read, so that no later apply can be in the state that was read.
	if err := g.requireNoNewsOf(ctx, run.id); err != nil {
		return err
	}
	if err := g.requireHome(ctx, run, now); err != nil {
		return err
	}
	base, hasRefused := g.ownState(ctx, store, run, run.RefusedState, now)
	var edits statefile.Edits
	// A refused state has all that Terraform knew, and needs no edits.
	if !hasRefused {
		base, _ = g.ownState(ctx, store, run, run.PlannedState, now)
		next, recoveries := g.ledger.Recover(run.RecordedRun, base.Snapshot, now.Snapshot)
		next, changes := next.RecoverChanges(run.RecordedRun, base.Snapshot, now.Snapshot, recoveries)
		if err := g.commit(next); err != nil || len(recoveries)+len(changes) == 0 {
			return err
		}
		edits = run.Edits(changes, recoveries)
	}
	stored, err := g.pushRecovered(ctx, store, run.Apply, base, edits, now)
	if err != nil {
		if err := g.requireGivenUp(ctx, g.ledger.NotRecovered(run.id, err), err); err != nil {
			return err
		}
		return run.recording.Prune(ctx, nil)
	}
	var addresses []string
	if hasRefused {
		addresses = run.MadeAddresses()
		g.Notify(ctx, "stored the state that the backend had refused, from the stash")
	}
	for _, addition := range edits.Additions {
		if _, isNew := run.Creates[addition.Address]; isNew {
			addresses = append(addresses, addition.Address)
			g.Recovered(ctx, addition.Address, addition.Tainted)
		}
	}
	g.announceChanges(ctx, run, edits.Removals)
	return g.commit(g.ledger.Recovered(run.id, addresses, stored.Snapshot))
}

// announceChanges takes the old objects of the updates and deletes that have been recovered.
func (g *Guard) announceChanges(ctx context.Context, run stoppedRun, old []statefile.Object) {
	if len(old) == 0 {
		return
	}
	g.Notify(ctx, fmt.Sprintf("stored %d updates and deletes that an interrupted apply had made and not saved", len(old)))
	for _, change := range run.recording.Changes {
		wasRecovered := func(object statefile.Object) bool { return object.Address == change.Address }
		if len(change.Actions) > 0 && slices.ContainsFunc(old, wasRecovered) {
			g.Notify(ctx, fmt.Sprintf("%s may not have run after the update of %s", strings.Join(change.Actions, " and "), change.Address))
		}
	}
}

// ownState returns the run's own state in data if that can take the place of now, and otherwise now.
func (g *Guard) ownState(ctx context.Context, store Store, run stoppedRun, data []byte, now State) (_ State, isOwn bool) {
	if len(data) == 0 {
		return now, false
	}
	own, err := store.Parse(ctx, data)
	if err != nil || !g.ledger.MayStartFrom(run.RecordedRun, own.Snapshot, now.Snapshot) {
		return now, false
	}
	return own, true
}

// pushRecovered stores base with the edits in place of the state over, and reads it back.
func (g *Guard) pushRecovered(ctx context.Context, store Store, apply ledger.Apply, base State, edits statefile.Edits, over State) (State, error) {
	recovered, err := store.With(base, edits)
	if err != nil {
		return State{}, err
	}
	recovered.Lineage = base.Lineage
	recovered.Owner = g.ledger.Owner()
	pushed, err := g.pushOwn(ctx, store, apply, recovered, over)
	if err != nil {
		return State{}, err
	}
	return g.readPushed(ctx, store, pushed)
}

// MarkSensitive stores the sensitive paths that a plan has found for objects that were recovered without them.
// That plan is then stale, so it returns [ErrStalePlan] unless it has stored nothing.
func (g *Guard) MarkSensitive(ctx context.Context, store Store, state State, paths map[string][]statefile.Path) error {
	if len(paths) == 0 || !g.ledger.MayRewrite(state.Snapshot) {
		return nil
	}
	marked, err := store.With(state, statefile.Edits{Sensitive: paths})
	if err != nil {
		return err
	}
	stored, err := g.pushAndRead(ctx, store, marked.next(state.Owner), state)
	if err != nil {
		return fmt.Errorf("storing which values of the recovered objects are sensitive: %w", err)
	}
	if err := g.commit(g.ledger.Rewritten(stored.Snapshot)); err != nil {
		return err
	}
	g.Notify(ctx, "stored which values of the recovered objects are sensitive")
	return ErrStalePlan
}
