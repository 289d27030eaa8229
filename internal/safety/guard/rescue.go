package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

var (
	errConflict = errors.New("the backend's state has changes that this one lacks: merge the two by hand, or give this one up")
	errNotKept  = errors.New("the backend accepted the state, and does not show it")
)

// storeRescued stores a state that the backend once refused, before anything is
// planned without it.
func (g *Guard) storeRescued(ctx context.Context, store Store) error {
	path := g.Disk.Rescued()
	if path == "" {
		return nil
	}
	rescued, err := store.ReadFile(ctx, path)
	switch {
	case isCutShort(rescued, err):
		return g.abandon(ctx, "it has been cut short")
	case err != nil:
		return g.notSaved(ctx, path, rescued, err)
	}
	inPlace := func(now ledger.Snapshot) (ledger.Ledger, ledger.Verdict) {
		return g.ledger.VerifyPlace(rescued.Snapshot, now)
	}
	now, err := g.readUndoubted(ctx, tornIsEmpty{store}, inPlace)
	if err == nil {
		err = g.enforce(ctx, now, inPlace)
	}
	if err != nil {
		return err
	}

	switch g.ledger.Rescue(rescued.Snapshot, now.Snapshot) {
	case ledger.Superseded:
		return g.abandon(ctx, "the deployment has since gone on elsewhere")
	case ledger.Conflict:
		err = errConflict
	case ledger.Push:
		err = g.pushRescued(ctx, store, rescued, now)
	case ledger.Stored:
		err = g.forgetRescued(ctx, now)
	}
	if err != nil {
		return g.notSaved(ctx, path, rescued, err)
	}
	return nil
}

func isCutShort(rescued State, err error) bool {
	return errors.Is(err, statefile.ErrDamaged) || err == nil && rescued.Lineage == "" && rescued.Empty()
}

// tornIsEmpty is for a state file that is about to be replaced.
type tornIsEmpty struct{ Store }

func (s tornIsEmpty) Read(ctx context.Context) (State, error) {
	state, err := s.Store.Read(ctx)
	if state.Torn = errors.Is(err, statefile.ErrDamaged); state.Torn {
		return state, nil
	}
	return state, err
}

func (g *Guard) pushRescued(ctx context.Context, store Store, rescued, over State) error {
	next := rescued
	// A first apply that could not reach the backend has not made up a lineage.
	next.Lineage = cmp.Or(rescued.Lineage, over.Lineage, g.NewRunID())
	next.Serial = g.ledger.SerialToPush(rescued.Snapshot, over.Snapshot)
	if err := store.Push(ctx, next, over); err != nil {
		return err
	}
	stored := func(now State) bool { return g.ledger.Rescue(rescued.Snapshot, now.Snapshot) == ledger.Stored }
	now, err := g.readUntil(ctx, store, stored)
	switch {
	case err != nil:
		return err
	case !stored(now):
		return errNotKept
	}
	return g.forgetRescued(ctx, now)
}

// readUntil returns the first state that is good, or else the last that it read.
func (g *Guard) readUntil(ctx context.Context, store Store, good func(State) bool) (State, error) {
	state, err := store.Read(ctx)
	for _, pause := range rereads {
		if err != nil || good(state) {
			break
		}
		g.Pause(ctx, pause)
		state, err = store.Read(ctx)
	}
	return state, err
}

// forgetRescued first notes that the backend has the state, as the file is the only
// other evidence of it.
func (g *Guard) forgetRescued(ctx context.Context, stored State) error {
	if err := g.commit(g.ledger.Saved(stored.Snapshot)); err != nil {
		return err
	}
	g.Notify(ctx, "stored the state that the backend had refused")
	return g.Disk.RemoveRescued()
}

func (g *Guard) notSaved(ctx context.Context, path string, rescued State, cause error) error {
	switch {
	case errors.Is(cause, fault.StateLocked): // often by the very apply whose state this is
		return fmt.Errorf("the only current state, kept in %s, cannot be stored yet: %w", path, cause)
	case ctx.Err() != nil:
		return cause
	}
	verdict := g.ledger.NotSaved(path, rescued.Snapshot, cause)
	if verdict.Incident != nil {
		return verdict.Incident
	}
	g.announce(ctx, verdict)
	return g.abandon(ctx, "it was given up")
}

func (g *Guard) abandon(ctx context.Context, why string) error {
	path, err := g.Disk.AbandonRescued()
	if err == nil {
		g.Notify(ctx, fmt.Sprintf("not storing the state that the backend once refused, since %s; it is kept in %s", why, path))
	}
	return err
}
