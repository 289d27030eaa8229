package simulation

import (
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// issuedToken is what a person was told along with a token.
type issuedToken struct {
	reason  fault.Reason
	backend *backend
	found   *state
	named   []origin
}

// strays are the objects that exist and that the state does not have.
func (w *world) strays() (strays []*object) {
	for _, o := range w.objects {
		if o.exists && !w.backend().state().tracks(o) {
			strays = append(strays, o)
		}
	}
	return strays
}

func (w *world) unaccepted() []*object {
	return slices.DeleteFunc(w.strays(), func(o *object) bool {
		return o.accepted || slices.Contains(w.acceptedOrigins, o.origin)
	})
}

// requireStraysToBeNamed holds after every step: a machine with nothing but the status
// would stop, and name each object that is outside the state.
func (w *world) requireStraysToBeNamed() {
	strays := w.unaccepted()
	if len(strays) == 0 {
		return
	}
	_, verdict := ledger.Open(deploymentID, w.status, ledger.LocalFacts{}, nil).Verify(w.backend().state().asRead(w.backend().name).Snapshot)
	for _, o := range strays {
		if incident := verdict.Incident; incident == nil || incident.Reason == fault.OutcomeUnknown && !slices.Contains(incident.Addresses, o.origin.address) {
			w.violate("%v is outside the state, and a new machine would not name it: %v", o.origin, incident)
		}
	}
}

// requireNothingUnaccepted holds whenever Terraform begins to change anything. A run
// that has overtaken this one since its checkpoint is for the next call to deal with.
func (t *terraform) requireNothingUnaccepted() {
	// A documented limit: the objects of a run that a person took for dead pass for a later run's.
	takenForDead := slices.ContainsFunc(t.acceptedOrigins, func(o origin) bool { return o.run == t.runID })
	for _, o := range t.unaccepted() {
		if slices.Index(t.runs, o.origin.run) < slices.Index(t.runs, t.runID) {
			t.violate("an apply began while %v is outside the state, and nobody has accepted that", o.origin)
		}
		o.accepted = takenForDead
	}
	if owner := t.plan.base.owner; owner != "" && owner != ownerValue && !t.accepted {
		t.violate("an apply began on the state of %s, without a token", owner)
	}
	t.noteWrite(nil)
}

// requireOwnToken holds for each acceptance.
func (c *call) requireOwnToken(token string) {
	issued := c.tokens[token]
	switch issued.reason {
	case fault.StateNotSaved:
		c.muddled = true
	case fault.OutcomeUnknown:
		c.acceptedOrigins = append(c.acceptedOrigins, issued.named...)
	default:
		if slices.Contains(c.deadTokensAtOutset, token) {
			c.violate("%s was accepted after its incident had passed", token)
		}
		was, now := issued.found, c.lastRead
		if same := was.empty() && now.empty() || was.lineage == now.lineage && was.serial == now.serial; issued.backend != c.backend || !same {
			c.violate("%s was accepted for another incident than its own", token)
		}
		c.accepted = true
		for _, o := range c.objects {
			o.accepted = o.accepted || o.stored && issued.reason != fault.StateOwned && !now.tracks(o)
		}
	}
}

// requireShown holds for each apply that is reported as a success.
func (c *call) requireShown(read *state) {
	if c.stalled {
		return // another may have followed it
	}
	for _, e := range c.applied.entries {
		if !read.tracks(e.object) && !e.object.unprovable {
			c.violate("an apply was a success, and the state read back lacks %s", e.address)
		}
	}
	if read.output != c.applied.output {
		c.violate("an apply was a success with the output %d in place of %d", read.output, c.applied.output)
	}
}

// judge holds for each call's result: no alarm is raised over nothing.
func (c *call) judge(err error) {
	if err != nil && !c.troubled {
		c.violate("a call failed without any fault: %v", err)
	}
	incident, ok := errors.AsType[*ledger.Incident](err)
	if !ok {
		return
	}
	issued := issuedToken{reason: incident.Reason, backend: c.backend, found: c.lastRead}
	for _, run := range c.guard.Receipt().Runs {
		for address, create := range run.Creates {
			if slices.Contains(incident.Addresses, address) && !create.StateOnly {
				issued.named = append(issued.named, origin{run.ID, address})
			}
		}
	}
	c.tokens[incident.Token], c.lastIncident = issued, incident

	if !incident.Reason.Terminal() || c.stalled || c.staleReads > 2 || c.backend.torn {
		return
	}
	if incident.Reason == fault.OutcomeUnknown {
		c.requireOnlyDoubtsNamed(issued.named)
	}
	if holder := c.liveHolderThroughout; holder != nil && slices.ContainsFunc(issued.named, func(o origin) bool { return o.run == holder.runID }) {
		c.violate("an outcome was called unknown while its apply held the lock")
	}
	if incident.Reason != fault.OutcomeUnknown && !c.tampered {
		c.violate("nobody has touched the state, and yet: %v", err)
	}
	_, again := ledger.Open(deploymentID, c.guard.Receipt(), ledger.LocalFacts{}, nil).Verify(c.backend.state().asRead(c.backend.name).Snapshot)
	if again.Incident == nil {
		c.violate("a retry would cure the terminal error: %v", err)
	}
}

// requireConvergence ends each history. With no more faults, and a person who does
// what each error says, every machine gets the deployment right.
func (w *world) requireConvergence() {
	w.calm = true
	for i := range w.machines {
		w.do(step{action: resume, machine: i})
	}
	for i := range w.machines {
		w.converge(i)
		if p := w.plan(w.backend().state(), false); !p.changesNothing() {
			w.violate("a deploy succeeded, and there is still work to do: %v", p.Changes)
		}
		w.requireNothingKept(i)
	}
}

// savedADriftedID is a documented limit: an apply that has saved an object's new id on its
// way, and then deleted that object, leaves a state that looks like somebody else's.
func (w *world) savedADriftedID(m *machine) bool {
	now := w.backend().state()
	return now.serial > m.record.Apply.BaseSerial && slices.ContainsFunc(now.entries, func(e entry) bool {
		return e.object.drifted && !m.rescued.tracks(e.object)
	})
}

// hasRival is a documented limit: a rescued state waits for a person while another run
// may have created objects too, for which its own would pass.
func (w *world) hasRival(m *machine) bool {
	return slices.ContainsFunc(w.status.Runs, func(run ledger.Run) bool { return run.ID != m.record.Apply.Run && len(run.Creates) > 0 })
}

func (w *world) converge(machine int) {
	for range 8 {
		m := &w.machines[machine]
		storable := m.rescued != nil && !m.rescuedCut && m.rescuedAfter == w.foreignWrites && !w.savedADriftedID(m) && !w.hasRival(m)
		w.do(step{action: deploy, machine: machine})
		switch err := w.lastError; {
		case err == nil:
			return
		case storable && (fault.Of(err) == fault.StateNotSaved || errors.Is(err, statefile.ErrDamaged)):
			w.violate("a rescued state could not be stored, though nobody else has written: %v", err)
		case errors.Is(err, statefile.ErrDamaged):
			w.backend().torn = false // restored from its backup
		case fault.Of(err) == fault.StateLocked:
			w.requireLockToNeedAPerson(m)
			w.remedy(unlock)
		default:
			w.remedy(accept)
		}
	}
	w.violate("no remedy got machine %d past: %v", machine, w.lastError)
}
