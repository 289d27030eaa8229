package guard

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

var (
	errConflict  = errors.New("the backend's state has changes that this one lacks: merge the two by hand, or give this one up")
	errElsewhere = errors.New("its apply has used another backend or workspace: go back to that one, or give this state up")
)

// readableRescued returns the rescued state, or nil if there is none that can be read.
func (g *Guard) readableRescued(ctx context.Context, store Store) *ledger.Snapshot {
	path := g.Disk.Rescued()
	if path == "" {
		return nil
	}
	rescued, err := store.ReadFile(ctx, path)
	if err != nil || isCutShort(rescued, err) {
		return nil
	}
	return &rescued.Snapshot
}

// requireNoRescued returns an incident if the backend has refused the state of the apply that has just ended.
func (g *Guard) requireNoRescued(ctx context.Context, store Store, cause error) error {
	path := g.Disk.Rescued()
	if path == "" {
		return nil
	}
	rescued, _ := store.ReadFile(ctx, path) // A file that cannot be read is an incident all the same.
	verdict := g.ledger.NotSaved(path, rescued.Snapshot, cause)
	if verdict.Incident != nil {
		return verdict.Incident
	}
	return nil
}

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
	now, err := g.readForCheck(ctx, tornIsEmpty{store}, inPlace)
	if err == nil {
		err = g.enforce(ctx, now, inPlace)
	}
	if err != nil {
		return err
	}

	switch g.ledger.Rescue(g.ledger.Apply, rescued.Snapshot, now.Snapshot) {
	case ledger.Superseded:
		return g.abandon(ctx, "the deployment has since gone on elsewhere")
	case ledger.Conflict:
		err = errConflict
	case ledger.Elsewhere:
		err = errElsewhere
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

// isCutShort reports whether the result of reading a rescued state shows a file that is torn or empty.
func isCutShort(rescued State, err error) bool {
	if err != nil {
		return errors.Is(err, statefile.ErrDamaged)
	}
	return rescued.Lineage == "" && rescued.Empty()
}

// tornIsEmpty reads a state file that has been cut short as an empty state, for a caller that is about to replace it.
type tornIsEmpty struct{ Store }

func (s tornIsEmpty) Read(ctx context.Context) (State, error) {
	state, err := s.Store.Read(ctx)
	state.Torn = errors.Is(err, statefile.ErrDamaged)
	if state.Torn {
		return state, nil
	}
	return state, err
}

// pushRescued stores the rescued state, and deletes its file once the backend shows the same content.
func (g *Guard) pushRescued(ctx context.Context, store Store, rescued, over State) error {
	if _, err := g.pushOwn(ctx, store, g.ledger.Apply, rescued, over); err != nil {
		return err
	}
	stored := func(now State) bool {
		return g.ledger.Rescue(g.ledger.Apply, rescued.Snapshot, now.Snapshot) == ledger.Stored
	}
	now, err := g.readUntil(ctx, store, stored)
	switch {
	case err != nil:
		return err
	case !stored(now):
		return errNotKept
	}
	return g.forgetRescued(ctx, now)
}

// forgetRescued deletes the rescued state. It first notes that the backend has that state,
// as the file is the only other evidence of it.
func (g *Guard) forgetRescued(ctx context.Context, stored State) error {
	if err := g.commit(g.ledger.Saved(stored.Snapshot)); err != nil {
		return err
	}
	g.Notify(ctx, "stored the state that the backend had refused")
	return g.Disk.RemoveRescued()
}

// notSaved returns the error for a rescued state that could not be stored, unless the caller has given it up.
func (g *Guard) notSaved(ctx context.Context, path string, rescued State, cause error) error {
	if errors.Is(cause, fault.StateLocked) {
		// The lock is often held by the very apply whose state this is.
		return fmt.Errorf("the only current state, kept in %s, cannot be stored yet: %w", path, cause)
	}
	if err := g.requireGivenUp(ctx, g.ledger.NotSaved(path, rescued.Snapshot, cause), cause); err != nil {
		return err
	}
	return g.abandon(ctx, "it was given up")
}

func (g *Guard) abandon(ctx context.Context, why string) error {
	path, err := g.Disk.AbandonRescued()
	if err == nil {
		g.Notify(ctx, fmt.Sprintf("not storing the state that the backend once refused, since %s; it is kept in %s", why, path))
	}
	return err
}
