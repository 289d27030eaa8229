package simulation

import (
	"math/rand/v2"
	"slices"
)

// The actions that a step is drawn from. One that is listed twice is twice as likely.
var (
	commonCalls = []action{deploy, deploy, deploy, deploy, deploy, deploy, observe, destroy}
	rareCalls   = []action{deployWithImports, move, removeFromState, moveInState}
)

// generator draws the steps of one history.
type generator struct {
	*rand.Rand
	machines, maxStrikes int
}

// generate makes a history. Each leaves out some kinds of fault and of call, so that the others
// get deep, and some have no fault at all.
func generate(seed uint64) history {
	g := newGenerator(seed, 1)
	return g.withAbsence(g.withCopies(g.withTornFiles(g.withRecording(g.withMaxAge(g.withRareCalls(g.plain()))))))
}

// generateBeside makes a history of the shortest program, which has no Checkpoint and no Stash.
func generateBeside(seed uint64) history {
	g := newGenerator(seed, 2)
	return g.withAbsence(g.withCopies(g.withPlace(g.withMaxAge(g.withRareCalls(g.plain())))))
}

func newGenerator(seed, stream uint64) generator {
	g := generator{Rand: rand.New(rand.NewPCG(seed, stream))}
	g.machines = 1 + g.IntN(machineCount)
	g.maxStrikes = g.IntN(4)
	return g
}

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func oneOf[T any](g generator, all []T) T { return all[g.IntN(len(all))] }

func (g generator) step(what action) step {
	return step{action: what, machine: g.IntN(g.machines), pick: g.IntN(24)}
}

func (g generator) strike(from []hazard) strike {
	h := oneOf(g, from)
	return strike{h.at, g.IntN(h.times), oneOf(g, h.kinds)}
}

func (g generator) call(what action) step {
	from := hazards
	switch what {
	case move:
		from = moveHazards
	case removeFromState, moveInState:
		from = repairHazards
	}
	s := g.step(what)
	for range g.IntN(g.maxStrikes + 1) {
		s.strikes = append(s.strikes, g.strike(from))
	}
	return s
}

// plain makes a history of deploys, observations and destroys, with edits, faults and remedies between them.
func (g generator) plain() history {
	between := [][]action{edits, edits, remedies}
	for _, faults := range [][]action{diskFaults, stateFaults} {
		if g.oneIn(2) {
			between = append(between, faults)
		}
	}
	h := history{g.step(add)}
	for range 2 + g.IntN(6) {
		for range g.IntN(4) {
			h = append(h, g.step(oneOf(g, oneOf(g, between))))
		}
		h = append(h, g.call(oneOf(g, commonCalls)))
	}
	return h
}

// withRareCalls adds imports, moves and repairs, each to one history in four.
func (g generator) withRareCalls(plain history) (h history) {
	chosen := slices.DeleteFunc(slices.Clone(rareCalls), func(action) bool { return !g.oneIn(4) })
	if slices.Contains(chosen, deployWithImports) {
		// An import needs an unknown outcome, so these histories begin with one.
		lossOfObjects := g.step(deploy)
		lossOfObjects.strikes = []strike{{inCreate, g.IntN(2), oneOf(g, []mishap{killProvider, killTerraform})}}
		h = history{g.step(add), g.step(add), lossOfObjects, g.step(unlock), g.step(observe), g.call(deployWithImports)}
	}
	for _, s := range plain {
		h = append(h, s)
		if len(chosen) > 0 && s.isCall() && g.oneIn(2) {
			h = append(h, g.call(oneOf(g, chosen)))
		}
	}
	return h
}

// withMaxAge sets MaxAge in one history in five, and repeats calls there so that checks get noted.
func (g generator) withMaxAge(plain history) history {
	if !g.oneIn(5) {
		return plain
	}
	h := history{{action: setMaxAge}}
	for _, s := range plain {
		h = append(h, s)
		if s.action == deploy {
			again := g.call(deploy)
			again.machine = s.machine
			h = append(h, again)
		}
	}
	return h
}

// withRecording gives two histories in three the gateways, a stash or both, and faults of those.
func (g generator) withRecording(plain history) history {
	gateways := history{{action: addGateways}}
	stash := history{{action: addStash}}
	both := slices.Concat(gateways, stash)
	h := oneOf(g, []history{nil, nil, nil, gateways, gateways, stash, both, both, both})
	if h == nil {
		return plain
	}
	faults := oneOf(g, [][]action{{replaceMachine}, itemFaults})
	for _, s := range plain {
		if s.isCall() && g.oneIn(3) {
			s.strikes = append(s.strikes, g.strike(recordingHazards))
		}
		h = append(h, s)
		if s.isCall() && g.oneIn(4) {
			h = append(h, g.step(oneOf(g, faults)))
		}
	}
	return h
}

// withTornFiles kills some applies of one history in ten as they write a local state.
func (g generator) withTornFiles(h history) history {
	if !g.oneIn(10) {
		return h
	}
	for i, s := range h {
		if s.isCall() && g.oneIn(3) {
			h[i].strikes = append(s.strikes, g.strike(tornHazards))
		}
	}
	return h
}

// withPlace gives a history one kind of place beside the state, and faults of that.
func (g generator) withPlace(plain history) history {
	h := history{{action: oneOf(g, []action{keepReceiptBeside, keepStashBeside})}}
	if g.oneIn(2) {
		h = append(h, step{action: addGateways})
	}
	if g.oneIn(3) {
		h = append(h, step{action: passReceiptBack})
	}
	faults := oneOf(g, [][]action{{replaceMachine}, itemFaults, {replaceMachine, loseReceipt}, {denyPlace, denyWriting, grantPlace}})
	for _, s := range plain {
		if s.isCall() && g.oneIn(3) {
			s.strikes = append(s.strikes, g.strike(oneOf(g, [][]hazard{besideHazards, besideHazards, recordingHazards})))
		}
		h = append(h, s)
		if s.isCall() && g.oneIn(3) {
			h = append(h, g.step(oneOf(g, faults)))
		}
	}
	return h
}
