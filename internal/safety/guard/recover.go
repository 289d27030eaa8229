package guard

import (
	"cmp"
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// recoverObjects brings into the state what providers have made, and Terraform has not saved.
func (g *Guard) recoverObjects(ctx context.Context, store Store, all []taken) error {
	for _, t := range all {
		if _, unsettled := g.ledger.UnsettledRun(t.run); !unsettled || t.RefusedState == nil && len(g.ledger.UnsettledAddresses(t.RecordedRun)) == 0 {
			continue
		}
		if err := g.recoverRun(ctx, store, t); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) recoverRun(ctx context.Context, store Store, t taken) error {
	now, err := g.readUndoubted(ctx, store, g.ledger.VerifyState)
	if err == nil { // after the read, so that no later apply can be in that state
		err = g.requireNoNewsOf(ctx, t.run)
	}
	if err != nil {
		return err
	}
	var recoveries []ledger.Recovery
	from, isRefused := g.ownState(ctx, store, t, t.RefusedState, now)
	if !isRefused { // which would have all that Terraform knew
		var next ledger.Ledger
		from, _ = g.ownState(ctx, store, t, t.PlannedState, now)
		next, recoveries = g.ledger.Recover(t.RecordedRun, from.Snapshot, now.Snapshot)
		if err := g.commit(next); err != nil || len(recoveries) == 0 {
			return err
		}
	}
	additions := t.Additions(recoveries)
	recovered, err := store.With(from, additions)
	if err == nil {
		recovered.Lineage, recovered.Owner = cmp.Or(from.Lineage, now.Lineage, g.NewRunID()), g.ledger.Owner()
		recovered.Serial = g.ledger.SerialToRecover(t.RecordedRun, recovered.Snapshot, now.Snapshot)
		recovered, err = g.pushAndRead(ctx, store, recovered, now)
	}
	if err != nil {
		return g.notRecovered(ctx, t, err)
	}
	var addresses []string
	if isRefused {
		addresses = t.MadeAddresses()
		g.Notify(ctx, "stored the state that the backend had refused, from the stash")
	}
	for _, addition := range additions {
		addresses = append(addresses, addition.Address)
		g.Recovered(ctx, addition.Address, addition.Tainted)
	}
	return g.commit(g.ledger.Recovered(t.run, addresses, recovered.Snapshot))
}

// ownState returns a state of the run's own if that can take the place of now, and otherwise now.
func (g *Guard) ownState(ctx context.Context, store Store, t taken, data []byte, now State) (_ State, isOwn bool) {
	if len(data) == 0 {
		return now, false
	}
	own, err := store.Parse(ctx, data)
	if err != nil || !g.ledger.MayStartFrom(t.RecordedRun, own.Snapshot, now.Snapshot) {
		return now, false
	}
	return own, true
}

func (g *Guard) notRecovered(ctx context.Context, t taken, cause error) error {
	if errors.Is(cause, fault.StateLocked) || ctx.Err() != nil {
		return cause
	}
	verdict := g.ledger.NotRecovered(t.RecordedRun, cause)
	if verdict.Incident != nil {
		return verdict.Incident
	}
	g.announce(ctx, verdict)
	return t.recording.Prune(ctx, nil)
}
