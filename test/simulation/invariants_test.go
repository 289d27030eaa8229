package simulation

import (
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// The numbers in this file are those of the invariants in docs/architecture.md.

// issuedToken is what a person was told along with a token.
type issuedToken struct {
	reason fault.Reason
	found  reading
	named  []origin
}

// incidentOnNewMachine returns what a machine with nothing but that receipt would find, or nil.
func incidentOnNewMachine(receipt ledger.Receipt, now ledger.Snapshot) *ledger.Incident {
	_, verdict := ledger.Open(deploymentID, receipt, ledger.LocalFacts{}, nil).Verify(now)
	return verdict.Incident
}

// requireStraysToBeNamed is invariants 1, 3 and 4, and holds after every step: a machine with
// nothing but the status, or the receipt beside the state, would stop, and name each object that is outside the state.
func (w *world) requireStraysToBeNamed() {
	strays := w.strays()
	if len(strays) == 0 {
		return
	}
	incident := incidentOnNewMachine(w.keptReceipt(), w.backend().snapshot())
	for _, o := range strays {
		isNamed := incident != nil && (incident.Reason != fault.OutcomeUnknown || slices.Contains(incident.Addresses, o.origin.address))
		if !isNamed && !w.excusesUnnamed(o) {
			w.violate("an object is outside the state, and a new machine would not name it: %v: %v", o.origin, incident)
		}
	}
}

// requireNothingUnaccepted is invariant 2, and holds whenever Terraform begins to change anything.
// A run that has overtaken this one since its checkpoint is for the next call to deal with.
func (t *terraform) requireNothingUnaccepted() {
	for _, o := range t.strays() {
		isEarlier := t.runs[o.origin.run].beganAt < t.run.beganAt
		if isEarlier && t.plan.creates() && !t.plan.refreshed.tracks(o) && !t.excusesLeftBehind(t.run) {
			t.violate("an apply began while an object is outside the state, and nobody has accepted that: %v", o.origin)
		}
	}
	t.exemptRunTakenForDead()
	// requireCheckedBase has made sure that this is the state that Terraform works on.
	owner := t.plan.checked.owner
	if owner != "" && owner != ownerValue && !t.acceptedState {
		t.violate("an apply began on another's state, without a token: %s", owner)
	}
}

// requireOwnToken is invariant 5, and holds for each acceptance.
func (c *call) requireOwnToken(token string) {
	issued := c.tokens[token]
	switch issued.reason {
	case fault.StateNotSaved:
		for _, unsettled := range c.guard.Receipt().Runs {
			c.runs[unsettled.ID].givenUp = true
		}
		return
	case fault.OutcomeUnknown:
		c.acceptedOrigins = append(c.acceptedOrigins, issued.named...)
		return
	}
	if slices.Contains(c.deadTokensAtOutset, token) && !c.excusesLateWitness() {
		c.violate("a token was accepted after its incident had passed: %s", token)
	}
	was := issued.found.answer
	now := c.lastReading().answer
	sameState := was.empty() && now.empty() || was.lineage == now.lineage && was.serial == now.serial
	if !sameState || issued.found.backend != c.lastReading().backend {
		c.violate("a token was accepted for another incident than its own: %s", token)
	}
	c.acceptedState = true
	c.acceptedStateAt = c.now()
	c.exemptGoingOnAtSource()
	if issued.reason == fault.StateOwned {
		return
	}
	// To start over is to give up what the lost state tracked.
	for _, o := range c.objects {
		if o.stored && !now.tracks(o) {
			o.letGo = true
		}
	}
}

// requireShown is invariant 6, and holds for each apply that is reported as a success.
func (c *call) requireShown(readBack *state) {
	if c.excusesReadBack(readBack) {
		return
	}
	final := c.run.finalState
	if c.repair.from != "" && slices.ContainsFunc(readBack.entries, func(e entry) bool { return withoutKey(e.address) == c.repair.from }) {
		c.violate("a repair was a success, and the state read back is as before: %s", c.repair.from)
	}
	for _, e := range final.entries {
		if !readBack.tracks(e.object) && !c.excusesUnshown(e.object) {
			c.violate("an apply was a success, and the state read back lacks an object: %s", e.address)
		}
	}
	if readBack.output != final.output {
		c.violate("an apply was a success with another output: %d in place of %d", readBack.output, final.output)
	}
}

// judgeError holds for each call that fails: no alarm is raised over nothing.
func (c *call) judgeError(err error) {
	if isMoveRefusal(err) {
		c.requireMoveRefusalToBeFinal(err)
		return
	}
	if !c.troubled && !c.excusesFailedMove() {
		c.violate("a call failed without any fault: %v", err)
	}
	if isDenial(err) {
		c.requireDenialToMatter(err)
	}
	incident, ok := errors.AsType[*ledger.Incident](err)
	if !ok {
		return
	}
	issued := c.issueToken(incident)
	if !incident.Reason.Terminal() {
		return
	}
	c.requireTerminalToBeFinal(incident)
	if incident.Reason != fault.OutcomeUnknown {
		return
	}
	for _, from := range issued.named {
		if c.liveHolder != nil && c.liveHolder.applying && c.liveHolder.run.id == from.run {
			c.violate("an outcome was called unknown while its apply held the lock")
		}
		c.requireDoubt(from)
	}
}

// issueToken notes what a person now knows of an incident.
func (c *call) issueToken(incident *ledger.Incident) issuedToken {
	issued := issuedToken{reason: incident.Reason}
	if len(c.readings) > 0 {
		issued.found = c.lastReading()
	}
	for _, unsettled := range c.guard.Receipt().Runs {
		for _, address := range incident.Addresses {
			if create, ok := unsettled.Creates[address]; ok && !create.StateOnly {
				issued.named = append(issued.named, origin{unsettled.ID, address})
			}
		}
	}
	c.tokens[incident.Token] = issued
	c.lastIncident = incident
	return issued
}

// requireTerminalToBeFinal is invariant 7.
func (c *call) requireTerminalToBeFinal(incident *ledger.Incident) {
	if c.excusesByStaleReads() {
		return
	}
	b := c.lastReading().backend
	if b.torn {
		// The state really is lost, and a retry finds the same torn file.
		return
	}
	metOwnNote := c.step.action == move && b == c.source.backend && c.lastReading().actual.isMoved()
	if metOwnNote && incident.Reason == fault.BackendChanged {
		c.violate("a move has stopped at its own note: %v", incident)
	}
	isOurs := c.lastReading().actual.isLive()
	if incident.Reason != fault.OutcomeUnknown && isOurs && !c.excusesAlarmOverState() {
		c.violate("nobody has touched the state, and yet: %v", incident)
	}
	if !c.excusesByLaterWrite() && incidentOnNewMachine(c.guard.Receipt(), b.snapshot()) == nil {
		c.violate("a retry would cure the terminal error: %v", incident)
	}
}

// copiesOf returns the places where a machine can look for what was recorded of a run.
func (w *world) copiesOf(r *run, m *machine) (copies []*items) {
	if r.header == nil {
		return nil
	}
	if r.machineName == m.name {
		copies = append(copies, m.items)
	}
	if w.stash != nil {
		copies = append(copies, w.stash)
	}
	if r.recordedBeside != nil && r.recordedBeside == w.backend().place && !r.recordedBeside.deniesReads {
		copies = append(copies, r.recordedBeside.items)
	}
	return copies
}

// requireDoubt is the first half of invariant 9, and holds for each create that is called unknown.
func (c *call) requireDoubt(from origin) {
	r := c.runs[from.run]
	copies := c.copiesOf(r, c.machine)
	if len(copies) == 0 || r.recordedIndex(from.address) < 0 {
		return
	}
	answerItem, began := r.answerItems[from.address]
	answered := r.call == c && c.machine.items.arrivedAt[answerItem] != 0 ||
		slices.ContainsFunc(copies, func(i *items) bool { return i.hadBefore(answerItem, c.startedAt) })
	if began && !answered {
		return
	}
	if !c.excusesNaming(r, from.address) {
		c.violate("a create is named, though it never began or was answered: %v", from)
	}
}

// requireLockToNeedAPerson is the second half of invariant 9, and holds whenever a person frees
// a lock that has stopped the machine.
func (w *world) requireLockToNeedAPerson(m *machine) {
	holder := w.backend().holder
	if holder == nil || holder.run == nil || !holder.run.lockNoted || len(w.copiesOf(holder.run, m)) == 0 {
		return
	}
	knownToBeDead := holder.run.machineName == m.name || w.isGone(holder.run.hostName)
	if knownToBeDead && !w.excusesLock(holder.run, m) {
		w.violate("a lock that was noted needs a person")
	}
}
