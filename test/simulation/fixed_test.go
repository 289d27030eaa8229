package simulation

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func on(machine int, what action, strikes ...strike) step {
	return step{action: what, machine: machine, strikes: strikes}
}

func (s step) picking(pick int) step {
	s.pick = pick
	return s
}

// manyApplies are more than a receipt names.
func manyApplies(machine int) history {
	return slices.Repeat(history{on(machine, reword), on(machine, deploy)}, longAbsence)
}

// TestRareHistoriesKeepEveryInvariant has histories that come up about once in a million seeds.
func TestRareHistoriesKeepEveryInvariant(t *testing.T) {
	plain := on(0, add).picking(18)
	withoutID := on(0, add).picking(19)
	withFixedID := on(0, add).picking(20)
	for name, h := range map[string]history{
		"a write is dropped that has a new object, and a replacement that may look like the old one": {
			on(0, addGateways), on(0, add).picking(2), on(2, add).picking(10), on(1, deploy), on(2, add).picking(9), on(2, replace).picking(22),
			on(1, drift).picking(13), on(0, deploy, strike{atWrite, 0, drop}).picking(6),
		},
		"an old entry has proved a create, and recovery starts from a planned state that lacks it": {
			on(0, addGateways), withFixedID, on(0, deploy), on(0, vanish), plain, on(0, deploy, strike{atWrite, 0, drop}), on(1, deploy),
		},
		"a late MoveInState meets the closed source of a move": {
			plain, on(0, deploy), on(1, moveInState, strike{atStart, 0, stall}), on(0, observe), on(0, move, strike{atSave, 0, refuse}),
		},
		"a late RemoveFromState meets the closed source of a move": {
			plain, on(0, deploy), on(1, removeFromState, strike{atStart, 0, stall}), on(0, observe), on(0, move, strike{atSave, 0, refuse}),
		},
		"a late MoveInState leads to the address of a create that was not saved": {
			withoutID, on(0, deploy), on(0, moveInState), on(1, moveInState, strike{atStart, 0, stall}), on(0, deploy, strike{atWrite, 0, drop}),
		},
		"the check of a move reads the note of an earlier one": {
			plain, on(0, deploy), on(0, move), on(0, move), on(1, move, strike{atRead, 2, staysStale}, strike{atSave, 0, stall}), on(0, move),
		},
		"the check of a move reads no state where there is one": {
			on(0, addGateways), on(0, addStash), on(1, add).picking(12), on(1, deploy, strike{atRead, 2, refuse}), on(2, move, strike{atRead, 3, stale}),
		},
		"a move goes on while an apply holds the lock of its source": {
			withFixedID, withoutID, on(1, deploy, strike{inCreate, 0, refuse}), on(0, move, strike{atRead, 7, crash}),
			on(2, deploy), on(0, accept), on(2, deploy, strike{atWrite, 0, stall}), on(1, move),
		},
		"a look with a token meets an apply that holds the lock": {
			withFixedID, withoutID, on(1, deploy, strike{inCreate, 0, refuse}), on(0, move, strike{atRead, 7, crash}),
			on(2, deploy), on(0, accept), on(2, deploy, strike{atWrite, 0, stall}), on(0, observe),
		},
		"a move is repeated after a token has put its source to use, and an apply there was killed": {
			plain, on(0, deploy), on(0, move), on(0, reword), on(0, deploy), on(0, switchBackend), on(0, deploy), on(0, accept),
			on(0, deploy, strike{inCreate, 0, killTerraform}), on(0, move),
		},
		"a rescued state replaces a torn one after the record is lost": {
			on(0, addGateways), withFixedID, on(0, deploy), on(0, replace), on(0, deploy, strike{atWrite, 0, tear}),
			on(0, loseRecord), on(0, deploy), on(0, accept), on(0, deploy),
		},
		"a plan with moves imports and replaces an object, and is not saved": {
			on(0, addGateways), withFixedID, on(1, add).picking(7), on(1, deploy, strike{inCreate, 1, killTerraform}),
			plain, on(0, rename), on(0, replace).picking(1), on(0, deployWithImports, strike{atWrite, 0, drop}),
		},
		"a plan with moves imports and replaces an object, and is cut off": {
			on(0, addGateways), plain, plain, on(0, deploy, strike{inCreate, 1, killProvider}),
			on(0, rename), on(0, replace), on(0, replace).picking(1), on(0, deployWithImports, strike{inCreate, 1, crash}),
		},
		"a move overtakes the recovery of a plan with moves": {
			on(0, addGateways), on(0, addStash), plain, on(1, deploy, strike{atRead, 1, staysStale}), on(2, move, strike{atSave, 1, stall}),
			on(0, rename), withoutID, on(0, deploy, strike{atWrite, 0, drop}),
		},
		"a move of nothing overtakes a first apply that creates nothing, and whose state is refused": {
			on(1, move, strike{atSave, 0, stall}), on(0, deploy, strike{atWrite, 0, refuse}, strike{atCheckpoint, 0, stall}), on(0, move),
		},
		"a paused call gives the stash an old receipt": {
			on(0, addGateways), on(0, addStash), withFixedID, on(1, deploy, strike{atUnlock, 0, crash}), on(0, unlock), on(0, reword), on(0, deploy),
			on(1, moveInState, strike{atStash, 0, stall}), on(0, replace), on(0, deploy, strike{atStatus, 0, stall}), on(1, resume), on(2, deploy),
		},
		"the stash has the receipts of two calls that have overlapped": {
			on(0, addGateways), on(0, addStash), withFixedID, on(0, deploy), on(0, replace), on(0, deploy, strike{atRead, 0, stall}),
			withFixedID, on(1, deploy, strike{atUnlock, 0, crash}), on(0, unlock), on(0, resume),
		},
		"the stash has the receipt of a call that was paused before there was a state": {
			on(0, addGateways), on(0, addStash), withFixedID, on(1, deploy, strike{atApproval, 0, stall}), on(0, deploy), on(0, replace),
			on(0, deploy, strike{atUnlock, 0, crash}),
		},
		"a run takes its lock after another machine has deleted its recording": {
			on(0, addGateways), on(0, addStash), plain, on(1, deploy, strike{atSave, 2, stall}, strike{atNote, 3, crash}),
			on(2, observe), on(1, resume), on(1, replaceMachine),
		},
		"a paused call deletes the recording of a run that it has never heard of": {
			on(0, addGateways), on(0, addStash), plain, on(0, deploy, strike{atStashRead, 0, stall}),
			on(1, deploy, strike{atCheckpoint, 0, loseAnswer}, strike{atRemove, 2, crash}),
		},
		"a call that was paused before there was a state meets a file that a later apply has torn": {
			on(0, addGateways), on(0, addStash), plain, on(1, deploy, strike{atStart, 0, stall}), on(0, deploy), plain, on(2, deploy, strike{atWrite, 0, tear}), on(1, resume),
		},
		"a snapshot from before an apply's start is used after a reboot": {
			plain, on(0, deploy, strike{atCheckpoint, 0, stall}, strike{atWrite, 0, drop}), on(0, copyDir).picking(2), on(0, resume), on(1, reboot), on(1, deploy),
		},
		"the rescued state of an import has an object that an earlier run may have made in the state alone": {
			on(0, addGateways), on(0, add).picking(15), on(0, add).picking(16), on(0, deploy, strike{inCreate, 1, killTerraform}, strike{atNote, 5, crash}).picking(3),
			on(0, replaceMachine), on(0, unlock), on(1, observe), on(0, deployWithImports, strike{atWrite, 0, refuse}).picking(1),
		},
	} {
		broken, _ := play(h, rules{})
		assert.Empty(t, broken, name)
	}
}

// TestHistoriesOfTheShortestProgramKeepEveryInvariant has one history for each rule about the receipt beside the state.
func TestHistoriesOfTheShortestProgramKeepEveryInvariant(t *testing.T) {
	alone := on(0, keepReceiptBeside)
	whole := on(0, keepStashBeside)
	gateways := on(0, addGateways)
	plain := on(0, add).picking(18)
	for name, h := range map[string]history{
		"a move cannot store the receipt at its destination": {
			alone, plain, on(0, deploy), on(0, move, strike{atBesideWrite, 1, refuse}), on(0, replaceMachine), on(0, deleteState),
		},
		"a move is cut off as it stores the receipt, and a new machine ends it": {
			alone, plain, on(1, deploy), on(0, move, strike{atBesideWrite, 0, crash}), on(2, move), on(0, deleteState), on(2, deploy), on(0, accept), on(2, deploy),
		},
		"a machine has missed a move and a fresh start": {
			whole, plain, on(2, deploy), on(1, move), on(1, deleteState),
		},
		"a machine has missed a destroy and a move of nothing": {
			alone, plain, on(1, deploy), on(0, destroy), on(0, move), on(0, replaceMachine),
		},
		"a first deploy overtakes a move of nothing": {
			alone, plain, on(0, move, strike{atBesideRead, 1, stall}), on(1, deploy), on(0, resume),
		},
		"a rescued import meets a later run that has created the same resources": {
			whole, on(0, add).picking(20), on(1, add).picking(22), on(0, deploy, strike{atWrite, 0, drop}), on(1, deploy),
			on(0, deployWithImports, strike{atWrite, 0, refuse}).picking(22), on(0, switchBackend), on(1, destroy), on(1, accept),
			on(1, deploy, strike{inCreate, 1, killTerraform}),
		},
		"the rescued state of a destroy meets an object that was made again with the same id": {
			alone, on(0, add).picking(20), on(1, deploy), on(1, destroy, strike{atWrite, 0, refuse}, strike{atBesideWrite, 0, crash}),
		},
		"a run that was recorded only on the disk is cut off, and the place may not be written": {
			whole, gateways, on(0, denyWriting), on(0, deploy, strike{atStart, 0, crash}),
		},
		"the first receipt is stored, and answered with an error": {
			whole, gateways, plain, on(2, deploy, strike{atBesideWrite, 0, loseAnswer}),
		},
		"a run is settled elsewhere before its own call has stored it": {
			whole, gateways, plain, on(0, deploy), on(0, replace), on(0, deploy, strike{atBesideRead, 1, stall}), on(1, observe),
		},
		"a token makes the receipt beside the state count": {
			alone, plain, on(1, deploy), on(1, rollBack), on(1, loseReceipt), on(0, deploy, strike{atStart, 0, stall}), on(1, observe),
		},
		"a machine knows another state, and a settled run has left its recording": {
			whole, gateways, plain, on(0, deploy), on(0, deleteState), on(0, loseReceipt), on(1, deploy, strike{atWrite, 0, drop}),
			on(1, moveInState, strike{atBesideWrite, 2, loseAnswer}),
		},
		"a run began from a new receipt, and its machine returns after many runs of one that had the old": slices.Concat(
			history{whole, plain, on(1, deploy), on(0, loseReceipt), plain, on(0, deploy, strike{atWrite, 0, refuse}), on(1, removeFromState)}, manyApplies(1),
		),
		"a recorded run was settled beside another state": {
			alone, gateways, on(0, add).picking(14), on(1, add).picking(3), on(1, deploy, strike{inCreate, 0, killProvider}),
			on(0, deployWithImports).picking(13), on(0, switchBackend),
		},
	} {
		broken, _ := play(h, rules{})
		assert.Empty(t, broken, name)
	}
}
