package twin

import (
	"math/rand/v2"
	"slices"

	"github.com/tfsafe/tfsafe"
)

// fileID is past those of all other blocks.
const fileID = 99

// generateKill draws a short history around one kill.
func generateKill(seed uint64) history {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
	k := g.drawKill(binaries[seed%2])
	h := history{setup: g.setup}
	for range 3 + g.IntN(4) {
		h.module = append(h.module, g.newKillBlock())
	}
	hasFile := g.chance(30)
	if hasFile {
		h.module = append(h.module, block{id: fileID, kind: file, repeat: oneOf(g, once, count), size: 2})
	}

	// touched are the blocks whose objects the killed run is sure to change.
	touched := g.ids(func(b block) bool { return b.kind == object })
	if g.chance(70) {
		h.steps = append(h.steps, run{})
		k.destroy = g.chance(12)
		id := g.anyOf(object)
		touched = []int{id}
		h.steps = append(h.steps, edit{id, replace})
		for range 1 + g.IntN(3) {
			h.steps = append(h.steps, g.eventBeforeKill())
		}
		if hasFile {
			h.steps = append(h.steps, edit{fileID, oneOf(g, succeed, succeed, succeed, replace, rename)})
		}
	}
	h.steps = append(h.steps, k, edit{oneOf(g, touched...), oneOf(g, drop, drop, replace, replace, update, dwindle)})
	if g.chance(60) {
		h.steps = append(h.steps, edit{g.anyOf(object, call), oneOf(g, drop, drop, drop, replace, move, forget, flipOrder, dropDependence)})
	}
	h.steps = append(h.steps, run{})
	if g.chance(35) {
		h.steps = append(h.steps, run{destroy: true})
	}
	return h
}

// drawKill also draws the setup, which must allow for a recovery from it.
func (g *generator) drawKill(first binary) kill {
	g.drawSetup(first)
	if g.setup.gateway == tfsafe.Never {
		g.setup.gateway = tfsafe.Auto
	}
	k := kill{reach: oneOf(g, onlyTerraform, onlyTerraform, onlyTerraform, everything, everything, machine), nth: g.IntN(1000), after: g.chance(60), lingers: g.chance(60)}
	g.setup.remote = k.reach == machine || g.chance(80)
	g.setup.stash = k.reach == machine || g.chance(25)
	k.cutsOff = k.reach == machine || g.setup.remote && g.chance(25)
	return k
}

// newKillBlock favours what a recovery must get right, and leaves out what stops a run.
func (g *generator) newKillBlock() block {
	b := g.newBlock()
	if b.kind != object {
		return b
	}
	b.traits = slices.DeleteFunc(slices.Clone(b.traits), func(t trait) bool { return t == preventDestroy || t == postcondition })
	if g.chance(25) {
		b.traits = append(b.traits, greeted)
	}
	if len(b.uses) > 0 && g.chance(45) {
		b.traits = append(b.traits, secretInside)
	}
	secretive := g.ids(func(other block) bool { return other.parent == b.parent && other.has(secretInside) })
	for _, trigger := range g.some(50, secretive) {
		b.trigger = trigger
	}
	g.blocks[len(g.blocks)-1] = b
	return b
}

// eventBeforeKill leaves out the changes that reach no provider, which are forgetting an object and a change of only its
// sensitivity. The cloud would not show whether the killed run has made them, and could not keep the control from them.
func (g *generator) eventBeforeKill() step {
	switch n := g.IntN(100); {
	case n < 40:
		return edit{g.anyOf(object), oneOf(g, update, update, replace, replace, flipOrder)}
	case n < 70:
		return edit{g.anyOf(object, call), oneOf(g, grow, dwindle, drop, remove, repeatAnother, move, rename)}
	case n < 85:
		return add{g.newKillBlock()}
	case n < 93:
		return changeVariable{"secret"}
	default:
		return drift{nth: g.IntN(20), deletes: g.chance(40)}
	}
}
