package twin

import (
	"math/rand/v2"
	"slices"

	"github.com/tfsafe/tfsafe"
)

// generateQuick draws a history in which most steps come between a clean plan and the check that replays it.
func generateQuick(seed uint64) history {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2))}
	g.drawSetup(binaries[seed%2])
	g.setup.quick = true
	g.setup.gateway = oneOf(g, tfsafe.Auto, tfsafe.Auto, tfsafe.Always)
	g.setup.pool = false
	g.setup.lockFile = false
	g.setup.remote = g.chance(10)
	for id := range 1 + g.IntN(3) {
		g.setup.readers = append(g.setup.readers, g.newReader(id))
	}

	h := history{setup: g.setup}
	for range 2 + g.IntN(3) {
		b := g.newBlock()
		if g.chance(75) { // Too few modules would qualify otherwise.
			b.traits = slices.DeleteFunc(slices.Clone(b.traits), func(t trait) bool { return t == ephemeralResource })
		}
		h.module = append(h.module, b)
	}
	for range oneOf(g, 1, 1, 1, 1, 2) {
		h.steps = append(h.steps, run{})
		if g.chance(75) {
			h.steps = append(h.steps, g.harmlessEvent())
		}
		h.steps = append(h.steps, g.eventAfterCheck()...)
		last, _ := h.steps[len(h.steps)-1].(touch)
		if last.how == erase {
			break // Most plans fail from here on.
		}
	}
	return h
}

func (g *generator) newReader(id int) reader {
	r := reader{
		id:     id,
		source: oneOf(g, content, content, checksum, existence, template, included, included, expiry),
		place:  oneOf(g, inside, inChild, beside, outside, outside, outside, linked),
		use:    oneOf(g, asOutput, asOutput, asInput, asWarning, asWarning, asProvision),
	}
	if g.chance(8) {
		r.source = oneOf(g, listing, unsure, clock)
		r.place = outside
	}
	if r.source == expiry {
		r.place = outside // A child would have to name the provider.
	}
	return r
}

// harmlessEvent returns one that changes no plan.
func (g *generator) harmlessEvent() step {
	return oneOf[step](g, idle{}, idle{}, stray{}, g.touch(resave), g.touch(resave))
}

func (g *generator) touch(how touching) step { return touch{oneOf(g, g.setup.readers...), how} }

func (g *generator) eventAfterCheck() []step {
	// A reader that does not qualify is rare, so its change is not left to chance.
	for _, r := range g.setup.readers {
		switch r.source {
		case clock:
			return []step{passDeadline{}}
		case listing, unsure:
			return []step{touch{r, erase}}
		}
	}
	switch n := g.IntN(100); {
	case n < 30:
		return []step{g.touch(oneOf(g, rewrite, rewrite, erase))}
	case n < 36:
		r := oneOf(g, g.setup.readers...)
		return []step{touch{r, oneOf(g, rewrite, erase)}, touch{r, restore}}
	case n < 58:
		return []step{drift{nth: g.IntN(20), deletes: g.chance(40)}}
	case n < 72:
		return []step{fallDue{nth: g.IntN(20)}}
	case n < 77:
		return []step{outliveMaxAge{}}
	case n < 80:
		return []step{stray{inside: true}}
	default:
		return g.event()
	}
}
