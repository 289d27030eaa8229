package simulation

import (
	"fmt"
	"slices"
	"strings"
)

const machineCount = 3

// action is what a step does.
type action string

const (
	deploy  action = "deploy"
	observe action = "observe"
	destroy action = "destroy"
	resume  action = "resume the stalled call"

	deployWithImports action = "deploy, importing the named objects"
	move              action = "move the state to the other backend"
	removeFromState   action = "remove a resource from the state"
	moveInState       action = "move a resource in the state"
	setMaxAge         action = "deploy with MaxAge from now on"

	add     action = "add a resource"
	remove  action = "remove a resource"
	replace action = "force a replacement"
	rename  action = "move a resource"
	reword  action = "change the output"
	drift   action = "change an object by hand"
	vanish  action = "delete an object by hand"

	loseDisk    action = "lose the disk"
	loseRecord  action = "lose the record"
	loseJournal action = "lose the journal"
	cutJournal  action = "cut the journal"
	loseRescued action = "lose the rescued state"
	cutRescued  action = "cut the rescued state"
	reboot      action = "reboot"
	copyDir     action = "copy the Dir to the next machine"

	addGateways    action = "record applies from now on"
	addStash       action = "add a stash"
	replaceMachine action = "replace the machine"
	damageNotes    action = "lose or cut an item on the disk"
	damageStash    action = "lose or cut an item in the stash"

	keepReceiptBeside action = "keep the receipt alone beside the state"
	keepStashBeside   action = "keep a whole stash beside the state"
	passReceiptBack   action = "pass each result's receipt to the next call"
	loseReceipt       action = "lose the receipt beside the state"
	denyPlace         action = "deny the place beside the state"
	denyWriting       action = "deny writing beside the state"
	grantPlace        action = "grant the place beside the state"

	deleteState   action = "delete the state"
	rollBack      action = "roll the state back"
	forceRollBack action = "roll the state back under its newest serial"
	restoreState  action = "restore the state"
	takeState     action = "give the state another owner"
	switchBackend action = "switch the backend's address"

	unlock       action = "free a dead lock"
	accept       action = "accept the last incident, and leave its token"
	importByHand action = "import the named objects by hand"
)

// The groups of actions that are no calls. One that is listed twice is drawn twice as often.
var (
	edits       = []action{add, add, add, remove, replace, replace, replace, rename, reword, drift, drift, vanish}
	diskFaults  = []action{loseDisk, loseRecord, loseJournal, cutJournal, cutJournal, loseRescued, cutRescued, reboot}
	itemFaults  = []action{replaceMachine, damageNotes, damageStash}
	stateFaults = []action{deleteState, deleteState, rollBack, forceRollBack, restoreState, restoreState, takeState, switchBackend}
	placeSteps  = []action{keepReceiptBeside, keepStashBeside, passReceiptBack, loseReceipt, denyPlace, denyWriting, grantPlace}
	remedies    = []action{unlock, unlock, accept, accept, importByHand, resume, resume}
)

type step struct {
	action  action
	machine int
	// pick chooses among the resources, or the places at which to cut.
	pick    int
	strikes []strike
}

func (s step) isCall() bool {
	return slices.Contains(commonCalls, s.action) || slices.Contains(rareCalls, s.action)
}

func (s step) mayPause() bool {
	return slices.ContainsFunc(s.strikes, func(s strike) bool { return s.kind == stall })
}

func (s step) String() string {
	text := fmt.Sprintf("%s (machine %d, pick %d)", s.action, s.machine, s.pick)
	for _, strike := range s.strikes {
		text += fmt.Sprintf("; at %s %d %s", strike.at, strike.nth+1, strike.kind)
	}
	return text
}

type history []step

func (h history) String() string {
	var text strings.Builder
	for i, step := range h {
		fmt.Fprintf(&text, "%3d. %s\n", i+1, step)
	}
	return text.String()
}

// shrink drops steps and strikes for as long as the history still fails.
func shrink(h history, fails func(history) bool) history {
	for {
		candidates := h.shorterByOne()
		i := slices.IndexFunc(candidates, fails)
		if i < 0 {
			return h
		}
		h = candidates[i]
	}
}

// shorterByOne returns each history that lacks one of this one's steps or strikes.
func (h history) shorterByOne() (all []history) {
	for i, s := range slices.Backward(h) {
		all = append(all, slices.Delete(slices.Clone(h), i, i+1))
		for j := range s.strikes {
			milder := slices.Clone(h)
			milder[i].strikes = slices.Delete(slices.Clone(s.strikes), j, j+1)
			all = append(all, milder)
		}
	}
	return all
}
