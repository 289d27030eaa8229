package simulation

import (
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// exemption is a cause for which a check is skipped, an object is let pass, or a step is left out.
type exemption int

const (
	halfMadeObject exemption = iota
	lookAlikeObject
	writtenBeforeReadBack
	unchangedSerial
	runTakenForDead
	latePush
	anotherObjectImported
	anotherObjectRestored
	laterCopy
	rollbackUnseen
	writeAfterRollback
	tamperedDuringCall
	staleConfirmation
	writtenBeforeRepair
	staleThrice
	writtenAfterLastRead
	stateTamperedWith
	moveOfNothing
	moveBackOfNothing
	moveTakenBack
	staleDestination
	driftedInterimState
	recordOfRescuedLost
	recordingDamaged
	settlementLost
	settledDuringPause
	deletedEarly
	answersGivenUp
	addressTaken
	driftedOldObject
	rivalOfAnswer
	objectRepaired
	stateNeededToken
	stateWentOn
	journalLost
	lockAtOtherAddress
	addressChanged
	receiptLost
	receiptOverwritten
	placeDenied
	exemptionCount
)

// exemptions ties each to the words of its limit in the section "Limits" of docs/recovery.md.
// No exemption is ever widened to make a history pass: the fault is cured in the product.
var exemptions = [exemptionCount]struct{ name, limit string }{
	halfMadeObject:        {"halfMadeObject", "an object whose create failed halfway"},
	lookAlikeObject:       {"lookAlikeObject", "a replacement without an `id` that may look like the old one"},
	writtenBeforeReadBack: {"writtenBeforeReadBack", "A state that another run has stored between an apply and its reading back"},
	unchangedSerial:       {"unchangedSerial", "A plan that was made before another run created an object again with the same `id`"},
	runTakenForDead:       {"runTakenForDead", "A run that was only paused, before it took the lock, when a person accepted its outcome"},
	latePush:              {"latePush", "a call that was paused as it stored a rescued or recovered state"},
	anotherObjectImported: {"anotherObjectImported", "Another object that is imported"},
	anotherObjectRestored: {"anotherObjectRestored", "or restored with an old state, at the address of an unanswered create"},
	laterCopy:             {"laterCopy", "That new settings lead to a copy of the state, if that has gone on to a later serial"},
	rollbackUnseen:        {"rollbackUnseen", "A rollback under a serial that the caller's receipt has not seen"},
	writeAfterRollback:    {"writeAfterRollback", "A rollback that is followed by a write before any call has seen it"},
	tamperedDuringCall:    {"tamperedDuringCall", "A state that is deleted, rolled back or replaced while a call is under way"},
	staleConfirmation:     {"staleConfirmation", "An old answer when the state is confirmed before an apply"},
	writtenBeforeRepair:   {"writtenBeforeRepair", "A state that is written between that confirmation and the command of a repair"},
	staleThrice:           {"staleThrice", "A backend that gives the same old state three times in one call"},
	writtenAfterLastRead:  {"writtenAfterLastRead", "A state that another run has put right since the call last read it"},
	stateTamperedWith:     {"stateTamperedWith", "A state that was deleted, rolled back, replaced or given another owner on purpose"},
	moveOfNothing:         {"moveOfNothing", "A `Move` of a state that holds nothing leaves no note"},
	moveBackOfNothing:     {"moveBackOfNothing", "nor does it replace the note of an earlier move"},
	moveTakenBack:         {"moveTakenBack", "A source that a token, or a move back, has put to use again before the move had ended"},
	staleDestination:      {"staleDestination", "A destination that turns out to be unfit after the source has got its note"},
	driftedInterimState:   {"driftedInterimState", "saved on the way with a drifted `id` whose object the apply then deleted"},
	recordOfRescuedLost:   {"recordOfRescuedLost", "`record.json` has been lost since it was rescued"},
	recordingDamaged:      {"recordingDamaged", "The recording has lost its header, its notes or that answer"},
	settlementLost:        {"settlementLost", "The only receipt that had the run as settled is lost"},
	settledDuringPause:    {"settledDuringPause", "Another machine has settled the run while this call was paused"},
	deletedEarly:          {"deletedEarly", "An overlapping call on another machine has deleted the recording, before the run's checkpoint"},
	answersGivenUp:        {"answersGivenUp", "A person has given up the state with the answers"},
	addressTaken:          {"addressTaken", "The state has another object at its address"},
	driftedOldObject:      {"driftedOldObject", "the old one under a drifted `id`"},
	rivalOfAnswer:         {"rivalOfAnswer", "Another unsettled run may have created an object there too"},
	objectRepaired:        {"objectRepaired", "A repair has removed or moved the object"},
	stateNeededToken:      {"stateNeededToken", "The state has needed a token to pass its check"},
	stateWentOn:           {"stateWentOn", "has been replaced since the run began"},
	journalLost:           {"journalLost", "The journal is lost, and with it the proof that Terraform is dead"},
	lockAtOtherAddress:    {"lockAtOtherAddress", "A call has looked for the lock at another address"},
	addressChanged:        {"addressChanged", "A changed address, in a call that has no receipt from the old one"},
	receiptLost:           {"receiptLost", "The loss of the receipt beside the state, in a call that has no other copy"},
	receiptOverwritten:    {"receiptOverwritten", "Two machines that overwrite each other's receipt"},
	placeDenied:           {"placeDenied", "What a login that is denied the place could not read or store there"},
}

// exemptionSet has a bit for each exemption.
type exemptionSet uint64

func (e exemption) alone() exemptionSet { return 1 << e }

func (s exemptionSet) has(e exemption) bool { return s&e.alone() != 0 }

// exempt is called where an exemption's cause is present. It reports whether that applies, and counts it as fired.
func (w *world) exempt(e exemption) bool {
	if w.switchedOff.has(e) {
		return false
	}
	w.fired |= e.alone()
	return true
}

// letPass allows an object to be outside the state from now on.
func (w *world) letPass(o *object, e exemption) {
	if o.exists && !o.letGo && w.exempt(e) {
		o.letGo = true
	}
}

// excusesByStaleReads is for a terminal error that rests on an old state, which came back three times.
func (c *call) excusesByStaleReads() bool {
	return (c.source.endsStaleThrice() || c.destination.endsStaleThrice()) && c.exempt(staleThrice)
}

// endsStaleThrice reports whether the last answer of this backend was stale, and has been given three times.
func (s *store) endsStaleThrice() bool {
	var last reading
	times := map[*state]int{}
	for _, r := range s.readings {
		if r.backend == s.backend {
			last = r
			times[r.answer]++
		}
	}
	return last.answer != last.actual && times[last.answer] >= 3
}

// excusesByLaterWrite is for a terminal error whose state has changed since the call last read it.
func (c *call) excusesByLaterWrite() bool {
	last := c.lastReading()
	return last.actual != last.backend.state() && c.exempt(writtenAfterLastRead)
}

// excusesAlarmOverState is for an incident about a state that was tampered with, until a call has passed it and told the caller.
func (c *call) excusesAlarmOverState() bool {
	return (c.tamperedAt > c.seenStatusCheck || c.recordPredatesTampering()) && c.exempt(stateTamperedWith) || c.excusesLateWitness()
}

// excusesLateWitness is for tampering, or a move of nothing, that other calls have passed for want of a receipt which this one has.
func (c *call) excusesLateWitness() bool {
	for _, id := range slices.Sorted(maps.Keys(c.runs)) {
		if c.guard.Receipt().Knows(id) && c.runs[id].beganAt < max(c.tamperedAt, c.movedNothingAt) && c.wasDropped(c.runs[id]) {
			return true
		}
	}
	return false
}

// recordPredatesTampering reports whether a machine has seen a state that the status never did, and none since the tampering.
func (w *world) recordPredatesTampering() bool {
	return slices.ContainsFunc(w.machines[:], func(m machine) bool { return m.untoldCheckAt != 0 && m.untoldCheckAt < w.tamperedAt })
}

// exemptWriteAfterRollback is for a write that hides a rollback from the only machine that could have seen it.
func (w *world) exemptWriteAfterRollback() {
	if !w.recordPredatesTampering() {
		return
	}
	for _, o := range w.strays() {
		if o.stored {
			w.letPass(o, writeAfterRollback)
		}
	}
}

// excusesReadBack is for a state that another writer has stored since the apply's own.
func (c *call) excusesReadBack(readBack *state) bool {
	versions := c.lastReading().backend.versions
	return slices.Index(versions, readBack) >= c.run.versionsAtEnd && c.exempt(writtenBeforeReadBack)
}

// excusesUncheckedBase is for a change of the state that the confirmation could not show.
func (c *call) excusesUncheckedBase() bool {
	confirmation := c.lastReading()
	if confirmation.at < c.decidedAt {
		// That read came too early to confirm anything.
		return false
	}
	return confirmation.answer != confirmation.actual && c.exempt(staleConfirmation) ||
		c.repair.from != "" && confirmation.actual != confirmation.backend.state() && c.exempt(writtenBeforeRepair)
}

// exemptImports is for a plan that imports one of several objects that were created at an address.
func (t *terraform) exemptImports() {
	if t.plan.imports() {
		t.letPassWhereReplaced(t.plan.refreshed, anotherObjectImported)
	}
}

// exemptMoveOfNothing is for a move that has found nothing to move, and so has left no note. To a call that
// it has overlapped, and to a receipt from before the state was emptied, the backend's address is switched.
func (c *call) exemptMoveOfNothing() {
	left := c.source.lastSeen
	overlaps := len(c.callsUnderWay) > 1 || left != c.source.backend.state()
	if !left.isMoved() && (overlaps || c.keptReceipt().State.HasObjects) && c.exempt(moveOfNothing) {
		c.tamperedAt = c.now()
	}
}

// excusesFailedMove is for a move that has nothing to store over the note of an earlier one.
func (c *call) excusesFailedMove() bool {
	if c.step.action != move {
		return false
	}
	source := c.source.backend.state()
	holdsNothing := len(source.entries) == 0 && source.output == 0
	return holdsNothing && c.destination.backend.state().isMoved() && c.exempt(moveBackOfNothing)
}

// exemptGoingOnAtSource is for a person who accepts to go on at the source of a move that has filled its destination.
// To a machine that has seen the destination, the backend's address is switched.
func (c *call) exemptGoingOnAtSource() {
	if c.lastReading().answer.isMoved() && c.destination.backend.state().isLive() && c.exempt(moveTakenBack) {
		c.tamperedAt = c.now()
	}
}

// excusesLiveSource is for a move whose source a token, or a move back, has put to use again meanwhile.
func (c *call) excusesLiveSource() bool {
	return max(c.acceptedStateAt, c.source.backend.filledAt) > c.startedAt && c.exempt(moveTakenBack)
}

// excusesSecondCopy is for a move during which a person has accepted to go on at its source.
func (c *call) excusesSecondCopy() bool {
	return c.acceptedStateAt > c.startedAt && c.exempt(moveTakenBack)
}

// excusesUnfinishedMove is for a move whose destination has turned out to be unfit after the source was closed.
func (w *world) excusesUnfinishedMove() bool {
	return w.backend().closedInVain && w.exempt(staleDestination)
}

// excusesUnshown is for an object that the state read back lacks.
func (c *call) excusesUnshown(o *object) bool {
	return o.lookAlike && o.origin.run == c.run.id && c.exempt(lookAlikeObject)
}

// exemptUnprovable is for a state that is lost before any receipt has seen it, so that kept is in its place.
func (w *world) exemptUnprovable(lost, kept *state) {
	for _, e := range lost.entries {
		switch {
		case kept.tracks(e.object):
		case e.object.halfMade:
			w.letPass(e.object, halfMadeObject)
		case e.object.lookAlike:
			w.letPass(e.object, lookAlikeObject)
		}
	}
}

// exemptUnchangedSerial is for an apply that has made objects again just as the state has them. The serial
// stays, so Terraform still takes a plan that another call has made without them.
func (t *terraform) exemptUnchangedSerial() {
	holdsAPlan := func(other *call) bool { return other != t.call && len(other.plans) > 0 }
	if !slices.ContainsFunc(t.callsUnderWay, holdsAPlan) {
		return
	}
	for _, e := range t.working.entries {
		if e.object.origin.run == t.run.id {
			t.letPass(e.object, unchangedSerial)
		}
	}
}

// exemptRunTakenForDead is for a run that goes on after a person has accepted its outcome.
func (t *terraform) exemptRunTakenForDead() {
	for _, o := range t.strays() {
		if slices.Contains(t.acceptedOrigins, origin{t.run.id, o.origin.address}) {
			t.letPass(o, runTakenForDead)
		}
	}
}

// exemptLatePush is for a call that was paused as it stored a state, while its run was settled or the file was torn.
func (s *store) exemptLatePush(pushed *state) {
	isSettled := func(r ledger.Run) bool { return s.keptReceipt().HasSettled(r.ID) }
	overtaken := s.backend.torn || s.keptReceipt().HasSettled(s.machine.facts.Apply.Run) || slices.ContainsFunc(s.guard.Receipt().Runs, isSettled)
	if s.pauses > 0 && overtaken && s.exempt(latePush) {
		s.letPassWhereReplaced(pushed, latePush)
		s.tamperedAt = s.now()
	}
}

// letPassWhereReplaced is for a state that brings other objects to the addresses of creates that are not settled.
func (w *world) letPassWhereReplaced(next *state, e exemption) {
	for _, o := range w.strays() {
		takesItsPlace := func(other entry) bool {
			return other.object != o && hide(other.address) == o.origin.address && !w.backend().state().tracks(other.object)
		}
		if slices.ContainsFunc(next.entries, takesItsPlace) {
			w.letPass(o, e)
		}
	}
}

// statusHasSeen reports whether the caller's receipt knows which objects that very state tracks.
func (w *world) statusHasSeen(s *state) bool {
	seen := w.keptReceipt().State
	return seen.ObjectsDigest != "" && seen.Lineage == s.lineage && seen.Serial == s.serial
}

// leavesOutTampering is for a change of the state that nothing could notice.
func (w *world) leavesOutTampering(what action) bool {
	b := w.backend()
	return len(w.callsUnderWay) > 0 && w.exempt(tamperedDuringCall) ||
		what == forceRollBack && !w.statusHasSeen(b.state()) && w.exempt(rollbackUnseen)
}

// leavesOutImportByHand is for a write on top of tampering that no call has seen.
func (w *world) leavesOutImportByHand() bool {
	return w.tamperedAt > w.statusCheckedAt && w.exempt(writeAfterRollback)
}

// exemptTampering is for the objects whose loss with the state old nothing could show.
func (w *world) exemptTampering(what action, old, next *state) {
	if what == restoreState {
		w.letPassWhereReplaced(next, anotherObjectRestored)
	}
	if !w.statusHasSeen(old) {
		w.exemptUnprovable(old, next)
	}
	// A later serial of the same lineage is a successor, like one after "state rm".
	followsOld := next.lineage == old.lineage && next.serial > old.serial
	followsSeen := next.lineage == w.keptReceipt().State.Lineage && next.serial > w.keptReceipt().State.Serial
	for _, o := range w.objects {
		settled := o.stored && w.keptReceipt().HasSettled(o.origin.run)
		if !next.tracks(o) && (followsOld && old.tracks(o) || followsSeen && settled) {
			w.letPass(o, laterCopy)
		}
	}
}

// excusesRescued is for a rescued state that waits for a person, although nobody else has written.
func (w *world) excusesRescued(m *machine) bool {
	now := w.backend().state()
	savedDriftedID := now.serial > m.facts.Apply.BaseSerial && slices.ContainsFunc(now.entries, func(e entry) bool {
		return e.object.drifted && !m.rescued.tracks(e.object)
	})
	isLateRival := func(r ledger.Run) bool {
		return r.ID != m.facts.Apply.Run && len(r.Creates) > 0 && w.wasDropped(w.runs[r.ID])
	}
	return m.rescuedWithoutRecord && w.exempt(recordOfRescuedLost) ||
		savedDriftedID && w.exempt(driftedInterimState) ||
		slices.ContainsFunc(w.keptReceipt().Runs, isLateRival)
}

// hasRivalCreate reports whether another run than that one may have created an object at the address.
func hasRivalCreate(receipt ledger.Receipt, runID, shown string) bool {
	return slices.ContainsFunc(receipt.Runs, func(other ledger.Run) bool {
		_, creates := other.Creates[shown]
		return creates && other.ID != runID
	})
}

// isDamagedIn reports whether a fault has hit the run's header or notes there.
func (r *run) isDamagedIn(copied *items) bool {
	return copied.damaged[r.id+".header"] || copied.damaged[r.id+".notes"]
}

// excusesLock is for a noted lock that a person has to free.
func (w *world) excusesLock(r *run, m *machine) bool {
	// Only the first copy counts, since a machine notes the end of its own run on its disk.
	return r.isDamagedIn(w.copiesOf(r, m)[0]) && w.exempt(recordingDamaged) ||
		r.journalLost && r.machineName == m.name && w.exempt(journalLost) ||
		w.backends[1].readAt > r.beganAt && w.exempt(lockAtOtherAddress)
}

// excusesNaming is for a create that is called unknown, although it never began or was answered.
func (c *call) excusesNaming(r *run, shown string) bool {
	answerItem, began := r.answerItems[shown]
	isWhole := func(copied *items) bool {
		hasAnswer := copied.arrivedAt[answerItem] != 0 && !copied.damaged[answerItem] && !copied.damaged[r.id+".planned"]
		return !r.isDamagedIn(copied) && (hasAnswer || !began)
	}
	if !slices.ContainsFunc(c.copiesOf(r, c.machine), isWhole) && c.exempt(recordingDamaged) {
		return true
	}
	if r.settlementLost && c.exempt(settlementLost) ||
		r.discardedEarly && c.exempt(deletedEarly) ||
		c.keptReceipt().HasSettled(r.id) && c.exempt(settledDuringPause) {
		return true
	}
	made, hasObject := r.made[shown]
	return hasObject && c.excusesUnplaced(r, made)
}

// excusesUnplaced is for an object that was answered, and that recovery has not put into the state.
func (c *call) excusesUnplaced(r *run, made entry) bool {
	taken := slices.ContainsFunc(c.lastReading().answer.entries, func(e entry) bool {
		return e.address == made.address && !r.plan.base.tracks(e.object)
	})
	oldHasDrifted := r.plan.drifted(made.address) && r.plan.refreshed.current(made.address) >= 0
	hasRival := hasRivalCreate(c.guard.Receipt(), r.id, hide(made.address))
	return c.staleThriceAt > r.beganAt && c.exempt(staleThrice) ||
		made.object.repaired && c.exempt(objectRepaired) ||
		oldHasDrifted && r.savedInterim && c.exempt(driftedOldObject) ||
		r.givenUp && c.exempt(answersGivenUp) ||
		taken && c.exempt(addressTaken) ||
		hasRival && c.exempt(rivalOfAnswer) ||
		(c.acceptedState || !r.plan.base.isLive()) && c.exempt(stateNeededToken) ||
		c.tamperedAt > r.beganAt && c.exempt(stateWentOn)
}

// noteDropped is for a receipt beside the state that gives way to one which has not grown from it.
func (w *world) noteDropped(old, next ledger.Receipt, cause exemption) {
	for id, r := range w.runs {
		if old.Knows(id) && !next.Knows(id) {
			r.droppedBy |= cause.alone()
		}
	}
}

// noteAddressChanged is for a caller who is about to name the other backend, though no state has been moved there.
func (w *world) noteAddressChanged() {
	if w.keepsBeside() {
		w.noteDropped(w.backends[0].place.receipt, w.backends[1].place.receipt, addressChanged)
	}
}

// noteMovedWithoutReceipt is for a move that has succeeded. To a run that its source has got
// since the move last looked there, the address is changed.
func (c *call) noteMovedWithoutReceipt() {
	arrived := c.destination.backend.place
	if !c.source.lastSeen.isMoved() {
		c.movedNothingAt = c.now()
	}
	for _, r := range c.runs {
		switch {
		case arrived.receipt.Knows(r.id):
		case c.wasDenied:
			r.droppedBy |= placeDenied.alone()
		case (!r.call.ended || r.call.endedAt > c.startedAt) && !c.lastReceiptRead.Knows(r.id):
			r.leaveBehind()
		}
	}
}

// noteRunElsewhere is for a run of a call that was paused while the caller named the other backend.
func (c *call) noteRunElsewhere() {
	if c.keepsBeside() && c.backend() != c.source.backend {
		c.run.leaveBehind()
	}
}

func (r *run) leaveBehind() {
	r.isLeftBehind = true
	r.droppedBy |= addressChanged.alone()
}

// excusesLeftBehind is for a run at an address that the caller has ceased to name during its call.
func (w *world) excusesLeftBehind(r *run) bool { return r.isLeftBehind && w.exempt(addressChanged) }

// excusesDropped is for a run that no receipt outside the machines knows any more.
func (w *world) excusesDropped(r *run) bool {
	return !w.keptReceipt().Knows(r.id) && w.wasDropped(r)
}

func (w *world) wasDropped(r *run) bool {
	applies := func(e exemption) bool { return r.droppedBy.has(e) && w.exempt(e) }
	return slices.ContainsFunc([]exemption{addressChanged, receiptLost, receiptOverwritten, placeDenied}, applies)
}

// excusesUnnamed is for an object of such a run. A machine that knows the run is still held to it.
func (w *world) excusesUnnamed(o *object) bool {
	r := w.runs[o.origin.run]
	if w.excusesLeftBehind(r) {
		o.letGo = true
		return true
	}
	if !w.excusesDropped(r) {
		return false
	}
	for _, c := range w.callsUnderWay {
		o.letGo = o.letGo || !c.guard.Receipt().Knows(o.origin.run)
	}
	return true
}

// exemptUnwitnessed is for a call that begins on a machine which has no copy of what was dropped either.
func (w *world) exemptUnwitnessed(m *machine) {
	if !w.keepsBeside() {
		return
	}
	for _, o := range w.strays() {
		if !m.facts.Receipt.Knows(o.origin.run) && w.excusesDropped(w.runs[o.origin.run]) {
			o.letGo = true
		}
	}
}

// exemptBlindWrite is for a write that hides a rollback, by a call that was not allowed to learn of that.
func (c *call) exemptBlindWrite() {
	if !c.wasDenied || c.tamperedAt <= c.statusCheckedAt {
		return
	}
	for _, o := range c.strays() {
		if o.stored {
			c.letPass(o, placeDenied)
		}
	}
}

// excusesByDenial is for a call that succeeds without having been allowed to learn of that object. Later calls are held to it.
func (c *call) excusesByDenial(o *object) bool {
	return c.wasDenied && !c.guard.Receipt().Knows(o.origin.run) && c.exempt(placeDenied)
}
