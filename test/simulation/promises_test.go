package simulation

import (
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// This file checks what each verb promises, beyond the invariants that hold for all.

// milestone is something that a run of the usual length must come to, or its checks would be idle.
type milestone string

const (
	importedAll       milestone = "a Deploy imports every object of an unknown outcome"
	importedSome      milestone = "a Deploy imports some objects of an unknown outcome, and does no more"
	checkStood        milestone = "MaxAge lets a check stand"
	checkStoodOnDrift milestone = "MaxAge lets a check stand in spite of drift"
	movedObjects      milestone = "a Move takes objects to another backend"
	resumedMove       milestone = "a Move goes on where another has stopped"
	removedFromState  milestone = "a RemoveFromState succeeds"
	movedInState      milestone = "a MoveInState succeeds"
	repairedInDoubt   milestone = "a repair succeeds while an outcome is unknown"
	plannedAgain      milestone = "a call starts again after a stale plan, and succeeds"

	copiedLiveApply milestone = "a call on a copy of Dir meets the lock of the apply that was copied"
	mendedTornFile  milestone = "a state that a kill has torn is mended"
	returnedLate    milestone = "a machine returns with a run that was settled, and has been forgotten"

	movedReceipt        milestone = "a Move takes the receipt beside the state along"
	refusedWithoutPlace milestone = "an apply that creates is refused for want of the place beside the state"
)

var milestones = []milestone{
	importedAll, importedSome, checkStood, checkStoodOnDrift, movedObjects, resumedMove,
	removedFromState, movedInState, repairedInDoubt, plannedAgain, movedReceipt, refusedWithoutPlace,
	copiedLiveApply, returnedLate, mendedTornFile,
}

// judge holds for each call's result.
func (c *call) judge(outcome engine.Outcome, err error) {
	if c.run != nil && c.run.saved == outcome.Plan && outcome.State != nil && !outcome.PartlyApplied {
		c.requireShown(c.documents[outcome.State])
	}
	if err != nil {
		c.judgeError(err)
		return
	}
	switch {
	case c.step.action == move:
		c.notePassedCheck()
		c.requireMoved()
	case c.repair.from != "":
		c.reportRepair()
	case c.step.action == observe:
		c.requireNoEarlierStrays()
	default:
		c.requireNoEarlierStrays()
		c.requireDone(outcome)
	}
}

// requireNoEarlierStrays holds for each success of a verb that plans: it has passed over no unknown outcome.
func (c *call) requireNoEarlierStrays() {
	for _, o := range c.straysAtOutset {
		if slices.Contains(c.strays(), o) && !c.previews(o) && !c.lastReading().actual.tracks(o) && !c.lastReading().answer.tracks(o) &&
			!c.excusesByDenial(o) {
			c.violate("a call succeeded while an object is outside the state: %v", o.origin)
		}
	}
}

// previews reports whether the call is a look with a token that would give that object up. It
// accepts nothing, so every later call is still held to the invariants.
func (c *call) previews(o *object) bool {
	return c.previewed && slices.ContainsFunc(c.offeredTokens, func(token string) bool {
		issued := c.tokens[token]
		startsOver := issued.reason == fault.StateLost || issued.reason == fault.BackendChanged
		return slices.Contains(issued.named, o.origin) || startsOver && o.stored
	})
}

// requireDone holds for each Deploy or Destroy that has succeeded.
func (c *call) requireDone(outcome engine.Outcome) {
	_, planned := c.plans[outcome.Plan]
	switch {
	case outcome.Plan.NeedsApply && (c.run == nil || c.run.finalState == nil):
		c.violate("a call succeeded, and has not applied its plan")
	case !planned && c.step.action != destroy:
		c.requireCheckToStand(c.documents[outcome.State])
	case len(c.plans) > 1 && len(c.configuration.imports) == 0:
		c.report(plannedAgain)
	}
}

// requireCheckToStand holds for each Deploy that has made no plan. It may be wrong about drift, and nothing else.
func (c *call) requireCheckToStand(shown *state) {
	switch {
	case c.givenMaxAge == 0:
		c.violate("a Deploy without MaxAge has made no plan")
	case c.machine.hasSeenWork:
		c.violate("MaxAge let a check stand, though a later plan has found something to do")
	}
	withoutRefresh := c.configuration
	withoutRefresh.noRefresh = true
	if !makePlan(withoutRefresh, shown).changesNothing() {
		c.violate("MaxAge let a check stand, and the state does not fit the configuration: %s", shown)
	}
	c.report(checkStood)
	if !makePlan(c.configuration, shown).changesNothing() {
		c.report(checkStoodOnDrift)
	}
}

// requireApproved holds whenever Terraform begins to change anything.
func (c *call) requireApproved() {
	saved := c.run.saved
	switch {
	case c.step.action == observe:
		c.violate("an Observe has applied its plan")
	case len(saved.Raw.Changes)+len(saved.Raw.Outputs) > 0 && c.approved != saved:
		c.violate("a plan was applied that nobody has approved")
	case c.keepsBeside():
		c.requireRunBeside()
	case !c.run.checkpointed:
		c.violate("a plan was applied without a checkpoint")
	}
}

// requireCheckedBase holds whenever Terraform begins to change a state: it is the one that passed the check.
func (c *call) requireCheckedBase(base, checked *state) {
	if !base.sameVersion(checked) && !c.excusesUncheckedBase() {
		c.violate("Terraform began on another state than the one that was checked: %s, in place of %s", base, checked)
	}
}

func (t *terraform) reportImports() {
	if t.plan.targeted {
		t.report(importedSome)
	} else if t.plan.imports() {
		t.report(importedAll)
	}
}

func (c *call) reportRepair() {
	if c.repair.to == "" {
		c.report(removedFromState)
	} else {
		c.report(movedInState)
	}
	if len(c.guard.Receipt().Runs) > 0 {
		c.report(repairedInDoubt)
	}
}

// hasTwoLiveCopies reports whether a deployment would accept an object in both backends.
func (w *world) hasTwoLiveCopies() bool {
	first := w.backends[0].state()
	second := w.backends[1].state()
	return first.isLive() && second.isLive() && slices.ContainsFunc(first.entries, func(e entry) bool { return second.tracks(e.object) })
}

// requireSafeMoveStep holds for each of a Move's own writes, which put does. It loses no object, and makes no second live copy.
func (s *store) requireSafeMoveStep(put func()) {
	hadTwoCopies := s.hasTwoLiveCopies()
	old := s.backend.state()
	put()
	for _, e := range old.entries {
		kept := s.backends[0].state().tracks(e.object) || s.backends[1].state().tracks(e.object)
		if !kept && e.object.exists && !e.object.letGo {
			s.violate("a move has lost an object: %s", e.address)
		}
	}
	if s.hasTwoLiveCopies() && !hadTwoCopies && !s.excusesSecondCopy() {
		s.violate("a move has made a second live copy")
	}
}

// requireMoved holds for each Move that has succeeded.
func (c *call) requireMoved() {
	if c.keepsBeside() {
		c.requireReceiptTakenAlong()
	}
	left := c.source.lastSeen
	if left.isLive() && len(left.entries) > 0 && !c.excusesLiveSource() {
		c.violate("a move succeeded, and its source is still live: %s", left)
	}
	if len(c.destination.lastSeen.entries) > 0 {
		c.report(movedObjects)
	}
	if c.source.firstSeen.isMoved() {
		c.report(resumedMove)
	}
}

// requireMoveRefusalToBeFinal is invariant 7 for a Move that finds a destination unfit.
func (c *call) requireMoveRefusalToBeFinal(refusal error) {
	rules := ledger.Open(deploymentID, c.guard.Receipt(), ledger.LocalFacts{}, nil)
	source := c.source.lastSeen.snapshot(c.source.backend.name)
	destination := c.destination.lastSeen.snapshot(c.destination.backend.name)
	if _, err := rules.NextMoveStep(source, destination); err == nil && !c.excusesByStaleReads() {
		c.violate("a retry would cure the refusal of a move: %v", refusal)
	}
}

// isMoveRefusal reports whether the error is terminal, and has no token.
func isMoveRefusal(err error) bool {
	_, isIncident := errors.AsType[*ledger.Incident](err)
	return !isIncident && (fault.Of(err) == fault.StateOwned || fault.Of(err) == fault.StateLost)
}
