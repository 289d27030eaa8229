package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// ErrStalePlan means that nothing was applied, and that a new check and plan may succeed.
var ErrStalePlan = errors.New("the state changed while a plan was made from it")

// rereads are the pauses before each further read of a state that looks wrong. A
// replica or a cache may have answered with an old one.
var rereads = []time.Duration{200 * time.Millisecond, time.Second}

// maxReads bounds the reads of a state that keeps changing.
const maxReads = 8

// Checked is a state that is this deployment's, and lacks nothing but what Unknown names.
// Only a Guard makes one.
type Checked struct {
	state   State
	store   Store
	unknown *ledger.Incident
}

// Unknown returns the unknown outcome that the check has found, or nil.
func (c Checked) Unknown() *ledger.Incident { return c.unknown }

// Allows returns that incident, unless the plan may be applied in spite of it.
func (c Checked) Allows(intent ledger.Intent) error {
	if c.unknown != nil && !c.unknown.Allows(intent) {
		return c.unknown
	}
	return nil
}

// State returns what was read.
func (c Checked) State() State { return c.state }

// Confirm closes the gap between the check and a plan, in which another run could
// have changed the state. Terraform guards the rest of the way.
func (c Checked) Confirm(ctx context.Context) error {
	now, err := c.store.Read(ctx)
	if err == nil && !now.Same(c.state.Snapshot) {
		return ErrStalePlan
	}
	return err
}

// Check deals with what an earlier apply has left, reads the state and verifies it. If all
// that is wrong is an unknown outcome, it returns the state beside that error.
func (g *Guard) Check(ctx context.Context, store Store) (Checked, error) {
	if _, err := g.takeJournal(ctx, store, notSeen); err != nil {
		return Checked{}, err
	}
	runs, err := g.Recordings.Runs(ctx)
	if err != nil {
		return Checked{}, err
	}
	recordings, err := g.takeRecordings(ctx, store, runs)
	if err == nil {
		err = g.storeRescued(ctx, store)
	}
	if err == nil {
		err = g.recoverObjects(ctx, store, recordings)
	}
	if err != nil {
		return Checked{}, err
	}
	state, err := g.readUndoubted(ctx, store, g.ledger.Verify)
	if err != nil {
		return Checked{}, err
	}
	err = g.enforce(ctx, state, g.ledger.Verify)
	incident, _ := errors.AsType[*ledger.Incident](err)
	if err != nil && (fault.Of(err) != fault.OutcomeUnknown || !g.ledger.Equal(g.saved)) {
		return Checked{}, err
	}
	g.tidy(ctx, recordings)
	return Checked{state, store, incident}, err
}

// Inspect returns the incident about a state's lineage or owner that Check would, and
// changes nothing.
func (g *Guard) Inspect(state State) error {
	if _, verdict := g.ledger.Verify(state.Snapshot); verdict.Incident != nil && len(verdict.Incident.Addresses) == 0 {
		return verdict.Incident
	}
	return nil
}

// rule is a check of the ledger's.
type rule func(ledger.Snapshot) (ledger.Ledger, ledger.Verdict)

// enforce records a rule's verdict, and returns its incident.
func (g *Guard) enforce(ctx context.Context, state State, check rule) error {
	next, verdict := check(state.Snapshot)
	g.announce(ctx, verdict)
	err := g.commit(next)
	if verdict.Incident != nil {
		return errors.Join(verdict.Incident, err)
	}
	return err
}

// readUndoubted reads until the rule has no doubt, or the same state has come back
// after each of the pauses. Nothing is called unknown while the apply in question may
// hold the lock.
func (g *Guard) readUndoubted(ctx context.Context, store Store, check rule) (State, error) {
	var doubted []State
	for seenUnlocked := false; len(doubted) < maxReads; {
		state, err := store.Read(ctx)
		if err != nil {
			return state, err
		}
		repeats := 0
		for _, earlier := range doubted {
			if earlier.Same(state.Snapshot) {
				repeats++
			}
		}
		switch _, verdict := check(state.Snapshot); {
		case verdict.MayBeRunning && !seenUnlocked:
			if err := store.Holder(ctx); err != nil {
				return state, fmt.Errorf("an apply that began elsewhere may still be at work: %w", err)
			}
			seenUnlocked = true // and it may have finished since the read
		case !verdict.LooksWrong || repeats >= len(rereads):
			return state, nil
		}
		doubted = append(doubted, state)
		g.Pause(ctx, rereads[min(repeats, len(rereads)-1)])
	}
	return State{}, fault.BackendUnreachable.Errorf("the state is different at every read: call again once no other run is writing it")
}
