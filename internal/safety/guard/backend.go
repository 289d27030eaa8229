package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// rereads are the pauses before each further read of a state that looks wrong. A
// replica or a cache may have answered with an old one.
var rereads = []time.Duration{200 * time.Millisecond, time.Second}

// maxReads bounds the reads of a state that keeps changing.
const maxReads = 8

var errNotKept = errors.New("the backend accepted the state, and does not show it")

// readForCheck reads until the state looks right to the rule, or the same state has come back
// after each of the pauses. It fails while an apply whose objects are missing may hold the
// lock, so that no outcome is called unknown too early.
func (g *Guard) readForCheck(ctx context.Context, store Store, check rule) (State, error) {
	var earlier []State
	seenUnlocked := false
	for len(earlier) < maxReads {
		state, err := store.Read(ctx)
		if err != nil {
			return state, err
		}
		repeats := 0
		for _, other := range earlier {
			if other.Same(state.Snapshot) {
				repeats++
			}
		}
		_, verdict := check(state.Snapshot)
		switch {
		case verdict.MayBeRunning && !seenUnlocked:
			if err := store.Holder(ctx); err != nil {
				return state, fmt.Errorf("an apply that began elsewhere may still be at work: %w", err)
			}
			// The apply may have finished since the read, so the state is read once more.
			seenUnlocked = true
		case !verdict.LooksWrong || repeats >= len(rereads):
			return state, nil
		}
		earlier = append(earlier, state)
		g.Pause(ctx, rereads[min(repeats, len(rereads)-1)])
	}
	return State{}, fault.BackendUnreachable.Errorf("the state is different at every read: call again once no other run is writing it")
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

// readPushed reads back a state that has just been pushed, and fails if the backend does not show it.
func (g *Guard) readPushed(ctx context.Context, store Store, pushed State) (State, error) {
	kept := func(now State) bool {
		follows := now.Lineage == pushed.Lineage && now.Serial >= pushed.Serial
		return follows && now.Owner == pushed.Owner && now.SameObjects(pushed.Snapshot)
	}
	now, err := g.readUntil(ctx, store, kept)
	if err == nil && !kept(now) {
		err = fault.BackendUnreachable.Errorf("%w; nothing is lost, so call again", errNotKept)
	}
	return now, err
}

// pushOwn stores a rescued or recovered state of an apply in place of the state over.
// It chooses the lineage and the serial, and returns the state as it was pushed.
func (g *Guard) pushOwn(ctx context.Context, store Store, apply ledger.Apply, own, over State) (State, error) {
	// A first apply that could not reach the backend has not made up a lineage.
	own.Lineage = cmp.Or(own.Lineage, over.Lineage, g.NewRunID())
	own.Serial = g.ledger.SerialToPush(apply, own.Snapshot, over.Snapshot)
	return own, store.Push(ctx, own, over)
}

// requireGivenUp decides what follows when a rescued or recovered state could not be stored.
// It returns nil only if the verdict says that the caller has given that state up. A held lock
// or an ended context is no ground for that, since a retry may cure it.
func (g *Guard) requireGivenUp(ctx context.Context, verdict ledger.Verdict, cause error) error {
	if errors.Is(cause, fault.StateLocked) || ctx.Err() != nil {
		return cause
	}
	if verdict.Incident != nil {
		return verdict.Incident
	}
	g.announce(ctx, verdict)
	return nil
}
