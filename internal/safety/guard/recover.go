package guard

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// recoverObjects brings into the state what providers have made, and Terraform has not saved.
func (g *Guard) recoverObjects(ctx context.Context, store Store, runs []stoppedRun) error {
	for _, run := range runs {
		hasEvidence := run.RefusedState != nil || len(g.ledger.UnsettledAddresses(run.RecordedRun)) > 0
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
	base, hasRefused := g.ownState(ctx, store, run, run.RefusedState, now)
	var additions []statefile.Addition
	// A refused state has all that Terraform knew, and needs no additions.
	if !hasRefused {
		base, _ = g.ownState(ctx, store, run, run.PlannedState, now)
		next, recoveries := g.ledger.Recover(run.RecordedRun, base.Snapshot, now.Snapshot)
		if err := g.commit(next); err != nil || len(recoveries) == 0 {
			return err
		}
		additions = run.Additions(recoveries)
	}
	stored, err := g.pushRecovered(ctx, store, run.Apply, base, additions, now)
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
	for _, addition := range additions {
		addresses = append(addresses, addition.Address)
		g.Recovered(ctx, addition.Address, addition.Tainted)
	}
	return g.commit(g.ledger.Recovered(run.id, addresses, stored.Snapshot))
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

// pushRecovered stores base with the additions in place of the state over, and reads it back.
func (g *Guard) pushRecovered(ctx context.Context, store Store, apply ledger.Apply, base State, additions []statefile.Addition, over State) (State, error) {
	recovered, err := store.With(base, additions)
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
