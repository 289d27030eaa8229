package simulation

import (
	"fmt"
	"math/rand/v2"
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

	addGateways    action = "record applies from now on"
	addStash       action = "add a stash"
	replaceMachine action = "replace the machine"
	damageNotes    action = "lose or cut an item on the disk"
	damageStash    action = "lose or cut an item in the stash"

	deleteState   action = "delete the state"
	rollBack      action = "roll the state back"
	forceRollBack action = "roll the state back under its newest serial"
	restoreState  action = "restore the state"
	takeState     action = "give the state another owner"
	switchBackend action = "switch the backend's address"

	unlock       action = "free a dead lock"
	accept       action = "accept the last incident, and leave its token"
	importByHand action = "import the named objects"
)

// point is a place in a call where a fault can strike.
type point string

const (
	atRead       point = "read"
	atLockCheck  point = "lock check"
	atPush       point = "push"
	atSave       point = "saving of the record"
	atRemove     point = "removal of a file"
	atCheckpoint point = "checkpoint"
	atStart      point = "start of Terraform"
	atChange     point = "change"
	inCreate     point = "create in the provider"
	atWrite      point = "final write"
	atStatus     point = "write of the status"
	atUnlock     point = "unlock"
	atNote       point = "write of an item on the disk"
	atStash      point = "write to the stash"
	atStashRead  point = "read of the stash"
)

type mishap string

const (
	crash         mishap = "everything crashes"
	stall         mishap = "the call stalls"
	refuse        mishap = "it is refused"
	loseAnswer    mishap = "it is done, and answered with an error"
	drop          mishap = "it is acknowledged, and dropped"
	stale         mishap = "it is stale"
	staysStale    mishap = "it is stale from then on"
	tear          mishap = "it tears the state"
	saveInterim   mishap = "Terraform saves the state so far"
	killTerraform mishap = "Terraform is killed"
	killHost      mishap = "the host dies"
	killProvider  mishap = "the provider crashes"
	halfMake      mishap = "it fails with the object made"
	fillDisk      mishap = "the journal loses its next lines"
	unlinkJournal mishap = "the journal is deleted"
)

// hazard is what can happen at a point, and how often that point is likely to come.
type hazard struct {
	at    point
	times int
	kinds []mishap
}

var hazards = []hazard{
	{atRead, 5, []mishap{crash, stall, refuse, stale, stale, staysStale}},
	{atLockCheck, 1, []mishap{stall, refuse}},
	{atPush, 1, []mishap{crash, stall, refuse, loseAnswer, drop}},
	{atSave, 6, []mishap{crash, stall, refuse, loseAnswer}},
	{atRemove, 3, []mishap{crash}},
	{atCheckpoint, 1, []mishap{crash, stall, refuse, loseAnswer}},
	{atStart, 1, []mishap{crash, stall, refuse}},
	{atChange, 3, []mishap{crash, stall, saveInterim, saveInterim, killTerraform, killHost, fillDisk, unlinkJournal}},
	{inCreate, 2, []mishap{crash, stall, refuse, halfMake, killTerraform, killHost, killProvider}},
	{inCreate, 2, []mishap{crash, killTerraform, killProvider}},
	{atWrite, 1, []mishap{crash, stall, refuse, loseAnswer, drop, tear}},
	{atWrite, 1, []mishap{refuse, refuse, loseAnswer}},
	{atStatus, 1, []mishap{crash, stall, refuse}},
}

var recordingHazards = []hazard{
	{atUnlock, 2, []mishap{crash, refuse}},
	{atNote, 8, []mishap{crash, stall, refuse, loseAnswer}},
	{atStash, 12, []mishap{crash, stall, refuse, loseAnswer}},
	{atStashRead, 8, []mishap{crash, stall, refuse}},
	{atChange, 3, []mishap{crash, killTerraform}},
	{inCreate, 2, []mishap{killTerraform}},
}

func (h hazard) strike(random *rand.Rand) strike {
	return strike{h.at, random.IntN(h.times), h.kinds[random.IntN(len(h.kinds))]}
}

// strike is a mishap at the nth time that a call comes to a point.
type strike struct {
	at   point
	nth  int
	kind mishap
}

type step struct {
	action  action
	machine int
	// pick chooses among the resources, or the places at which to cut.
	pick    int
	strikes []strike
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

var (
	calls       = []action{deploy, deploy, deploy, deploy, deploy, deploy, observe, destroy}
	edits       = []action{add, add, add, remove, replace, replace, replace, rename, reword, drift, drift, vanish}
	diskFaults  = []action{loseDisk, loseRecord, loseJournal, cutJournal, cutJournal, loseRescued, cutRescued, reboot}
	itemFaults  = []action{replaceMachine, damageNotes, damageStash}
	stateFaults = []action{deleteState, deleteState, rollBack, forceRollBack, restoreState, restoreState, takeState, switchBackend}
	remedies    = []action{unlock, unlock, accept, accept, importByHand, resume, resume}
)

// generate makes a history. Each leaves out some kinds of fault, so that the others
// get deep, and some have no fault at all.
func generate(seed uint64) history {
	random := rand.New(rand.NewPCG(seed, 1))
	machines, strikes := 1+random.IntN(machineCount), random.IntN(4)
	between := [][]action{edits, edits, remedies}
	for _, faults := range [][]action{diskFaults, stateFaults} {
		if random.IntN(2) == 0 {
			between = append(between, faults)
		}
	}
	next := func(from []action) step {
		return step{action: from[random.IntN(len(from))], machine: random.IntN(machines), pick: random.IntN(24)}
	}
	h := history{next([]action{add})}
	for range 2 + random.IntN(6) {
		for range random.IntN(4) {
			h = append(h, next(between[random.IntN(len(between))]))
		}
		call := next(calls)
		for range random.IntN(strikes + 1) {
			call.strikes = append(call.strikes, hazards[random.IntN(len(hazards))].strike(random))
		}
		h = append(h, call)
	}
	return withRecording(h, seed, machines)
}

// withRecording gives two histories in three the gateways, a stash or both, and faults of those.
func withRecording(plain history, seed uint64, machines int) history {
	random := rand.New(rand.NewPCG(seed, 2))
	setUps := []history{nil, nil, nil, {{action: addGateways}}, {{action: addGateways}}, {{action: addStash}}, {{action: addGateways}, {action: addStash}}}
	h := slices.Clone(setUps[min(random.IntN(9), len(setUps)-1)])
	if h == nil {
		return plain
	}
	faults := itemFaults[:1+random.IntN(2)*(len(itemFaults)-1)]
	for _, s := range plain {
		isCall := slices.Contains(calls, s.action)
		if isCall && random.IntN(3) == 0 {
			s.strikes = append(s.strikes, recordingHazards[random.IntN(len(recordingHazards))].strike(random))
		}
		if h = append(h, s); isCall && random.IntN(4) == 0 {
			h = append(h, step{action: faults[random.IntN(len(faults))], machine: random.IntN(machines), pick: random.IntN(24)})
		}
	}
	return h
}

// shrink drops steps and strikes for as long as the history still fails.
func shrink(h history, fails func(history) bool) history {
	for shorter := true; shorter; {
		shorter = false
		for i := len(h) - 1; i >= 0; i-- {
			if without := slices.Delete(slices.Clone(h), i, i+1); fails(without) {
				h, shorter = without, true
				continue
			}
			for j := len(h[i].strikes) - 1; j >= 0; j-- {
				milder := slices.Clone(h)
				if milder[i].strikes = slices.Delete(slices.Clone(h[i].strikes), j, j+1); fails(milder) {
					h, shorter = milder, true
				}
			}
		}
	}
	return h
}
