package guard

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// ErrStalePlan means that nothing was applied, and that a new check and plan may succeed.
var ErrStalePlan = errors.New("the state changed while a plan was made from it")

// Checked is a state that is this deployment's, and lacks nothing but what Unknown names.
// Only a Guard makes one.
type Checked struct {
	state   State
	store   Store
	unknown *ledger.Incident
}

// Unknown returns the unknown outcome that the check has found, or nil.
func (c Checked) Unknown() *ledger.Incident { return c.unknown }

// Allows returns the unknown outcome as an error, unless the plan may be applied in spite of it.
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
	check := g.checkInheriting
	if g.KeepsBeside {
		check = g.checkBeside
	}
	checked, err := check(ctx, store)
	if incident, ok := errors.AsType[*ledger.Incident](err); ok && g.ledger.Previews(incident) {
		return g.preview(ctx, store, incident)
	}
	return checked, err
}

// OnlyLook makes the call one that spends no token. With one, it shows what accepting would lead to.
func (g *Guard) OnlyLook() { g.ledger = g.ledger.OnlyLooking() }

// preview returns the state as if the caller's tokens had been accepted, and stores nothing of that.
func (g *Guard) preview(ctx context.Context, store Store, incident *ledger.Incident) (Checked, error) {
	asIfAccepted := func(now ledger.Snapshot) (ledger.Ledger, ledger.Verdict) { return g.ledger, g.ledger.Preview(now) }
	state, err := g.readForCheck(ctx, store, asIfAccepted)
	if err != nil {
		return Checked{}, err
	}
	g.Notify(ctx, "showing the backend's state as if "+incident.Token+" were accepted, which only a call that may write does: "+incident.Problem)
	next := g.ledger.Preview(state.Snapshot).Incident
	switch {
	case next == nil:
		return Checked{state: state, store: store}, nil
	case next.Reason == fault.OutcomeUnknown:
		return Checked{state: state, store: store, unknown: next}, next
	default:
		return Checked{}, next
	}
}

func (g *Guard) check(ctx context.Context, store Store) (Checked, error) {
	if _, err := g.takeJournal(ctx, store, notSeen); err != nil {
		return Checked{}, err
	}
	if err := g.mendTorn(ctx, store); err != nil {
		return Checked{}, err
	}
	ids, err := g.Recordings.Runs(ctx)
	if err != nil {
		return Checked{}, err
	}
	runs, err := g.takeRecordings(ctx, store, ids)
	if err != nil {
		return Checked{}, err
	}
	if err := g.storeRescued(ctx, store); err != nil {
		return Checked{}, err
	}
	if err := g.recoverObjects(ctx, store, runs); err != nil {
		return Checked{}, err
	}
	state, err := g.readForCheck(ctx, store, g.ledger.Verify)
	if err != nil {
		return Checked{}, err
	}
	err = g.enforce(ctx, state, g.ledger.Verify)
	onlyUnknown := fault.Of(err) == fault.OutcomeUnknown && g.isSaved()
	if err != nil && !onlyUnknown {
		return Checked{}, err
	}
	g.tidy(ctx, runs)
	unknown, _ := errors.AsType[*ledger.Incident](err)
	return Checked{state: state, store: store, unknown: unknown}, err
}

// Inspect returns the incident about a state's lineage or owner that Check would, and
// changes nothing.
func (g *Guard) Inspect(state State) error {
	_, verdict := g.ledger.VerifyState(state.Snapshot)
	if verdict.Incident != nil {
		return verdict.Incident
	}
	return nil
}

// rule is one of the ledger's checks of a state.
type rule func(ledger.Snapshot) (ledger.Ledger, ledger.Verdict)

// enforce stores what a rule concludes from a state, and returns its incident if there is one.
func (g *Guard) enforce(ctx context.Context, state State, check rule) error {
	next, verdict := check(state.Snapshot)
	g.announce(ctx, verdict)
	err := g.commit(next)
	if verdict.Incident != nil {
		return errors.Join(verdict.Incident, err)
	}
	return err
}
