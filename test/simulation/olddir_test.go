package simulation

import (
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// This file has the two ways in which a Dir falls behind: it is a copy, or its machine has been away.

// longAbsence is one more apply than a receipt names.
const longAbsence = 17

// withCopies copies Dir in one history in eight, as a rule while a call is stalled in its apply.
func (g generator) withCopies(plain history) (h history) {
	if !g.oneIn(8) {
		return plain
	}
	for _, s := range plain {
		if s.action != deploy || g.oneIn(2) {
			h = append(h, s)
			continue
		}
		at := oneOf(g, []point{atCheckpoint, atStart, atChange, atChange, inCreate, inCreate, atWrite})
		s.strikes = append(slices.Clone(s.strikes), strike{at, 0, stall}, g.strike(recordingHazards))
		onCopy := g.call(oneOf(g, commonCalls))
		onCopy.machine = nextMachine(s.machine)
		// The original may go on, and be lost, before the copy is used.
		between := history{on(s.machine, resume), on(s.machine, replaceMachine)}[:g.IntN(3)]
		h = slices.Concat(h, history{s, on(s.machine, copyDir).picking(g.IntN(24))}, between, history{onCopy})
	}
	return h
}

func nextMachine(machine int) int { return (machine + 1) % machineCount }

// copyDir replaces the next machine by one that has a copy of this one's Dir, even while a call is at work in that.
func (w *world) copyDir(s step, from *machine) {
	to := &w.machines[nextMachine(s.machine)]
	if to.busy() {
		return
	}
	w.damageDisk(step{action: replaceMachine}, to)
	switch s.pick % 4 {
	case 0: // It is a cache on the same machine, or in a container of the same name.
		to.site = from.site
		to.site.File = to.name
	case 1: // It is a cache on another machine of the same name.
		to.site.Machine = from.site.Machine
	case 2: // It is a snapshot of the disk, on the same machine.
		to.site = from.site
		to.site.Device = to.name
	case 3: // It is a snapshot on another machine.
		to.site.File = from.site.File
		to.site.Device = from.site.Device
	}
	to.facts = from.facts
	to.items = &items{content: maps.Clone(from.items.content), arrivedAt: maps.Clone(from.items.arrivedAt), damaged: maps.Clone(from.items.damaged)}
	to.journal = slices.Clone(from.journal)
	to.lastCheck = from.lastCheck
	to.hasSeenWork = from.hasSeenWork
	to.rescued = from.rescued
	to.rescuedCut = from.rescuedCut
	to.rescuedAfter = from.rescuedAfter
	to.rescuedWithoutRecord = from.rescuedWithoutRecord
	if to.untoldCheckAt == 0 || from.untoldCheckAt != 0 && from.untoldCheckAt < to.untoldCheckAt {
		to.untoldCheckAt = from.untoldCheckAt
	}
}

// withAbsence ends one history in forty with an apply that is cut off. Another machine takes over, lets an
// object go, and applies more often than a receipt remembers. Then the first one returns.
func (g generator) withAbsence(h history) history {
	if !g.oneIn(40) {
		return h
	}
	cutOff := g.call(deploy)
	cutOff.strikes = append(cutOff.strikes, oneOf(g, []strike{{atWrite, 0, crash}, {atWrite, 0, refuse}, {inCreate, 1, crash}, {atStart, 0, crash}}))
	other := nextMachine(cutOff.machine)
	h = append(h, g.step(add), g.step(add), cutOff, on(other, unlock), on(other, deploy), on(other, accept), on(other, deploy))
	h = append(h, g.step(remove), on(other, removeFromState).picking(g.IntN(24)))
	for range longAbsence - 2 + g.IntN(5) {
		h = append(h, on(other, reword), on(other, deploy))
	}
	back := g.call(oneOf(g, commonCalls))
	back.machine = cutOff.machine
	return append(h, back)
}

// noteForgotten finds the runs that have dropped out of the receipt that every call gets.
func (w *world) noteForgotten() {
	if len(w.runs) < longAbsence {
		return
	}
	kept := w.keptReceipt()
	for id, r := range w.runs {
		r.wasSettled = r.wasSettled || kept.HasSettled(id)
		if r.wasSettled && r.forgottenAt == 0 && !kept.Knows(id) && len(kept.Settled) == longAbsence-1 {
			r.forgottenAt = w.now()
		}
	}
}

func (c *call) beganAfterForgetting(id string) bool {
	r := c.runs[id]
	return r.forgottenAt != 0 && r.forgottenAt < c.startedAt
}

// requireNothingRevived holds at the end of each call.
func (c *call) requireNothingRevived() {
	for _, unsettled := range c.guard.Receipt().Runs {
		c.requireNotForgotten(unsettled.ID)
	}
}

// requireNotForgotten holds for each run that a call takes for unsettled, or recovers an object of.
func (c *call) requireNotForgotten(id string) {
	if c.beganAfterForgetting(id) && !c.wasDenied {
		c.violate("a run that was settled long ago has been revived: %s", id)
	}
}

// reportOldDir is for a call that is about to start.
func (c *call) reportOldDir() {
	facts := c.machine.facts
	if c.liveHolder != nil && c.liveHolder.run.id == facts.Apply.Run && len(c.machine.items.content) > 0 {
		c.report(copiedLiveApply)
	}
	if slices.ContainsFunc(facts.Receipt.Runs, func(r ledger.Run) bool { return c.beganAfterForgetting(r.ID) }) {
		c.report(returnedLate)
	}
}
