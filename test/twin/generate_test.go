package twin

import (
	"math/rand/v2"
	"slices"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

// generator draws one history.
type generator struct {
	*rand.Rand
	setup setup
	// blocks are all that it has made, also those that a step has dropped since.
	blocks module
}

// traitOdds has the chance of each trait in a hundred. Those that stop a run are rare.
var traitOdds = []struct {
	trait   trait
	percent int
}{
	{createBeforeDestroy, 25}, {preventDestroy, 3}, {ignoreChanges, 12}, {precondition, 8}, {postcondition, 8}, {enabled, 12},
	{provisioned, 15}, {deprovisioned, 12}, {announced, 20}, {imported, 10}, {variable, 30}, {sensitive, 20},
	{ephemeralVariable, 15}, {ephemeralResource, 15}, {shown, 60},
}

func generate(seed uint64) history {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.drawSetup(binaries[seed%2])
	for range 3 + g.IntN(5) {
		g.newBlock()
	}
	h := history{setup: g.setup, module: slices.Clone(g.blocks), steps: []step{g.run()}}
	for range 2 + g.IntN(2) {
		for range 1 + g.IntN(2) {
			h.steps = append(h.steps, g.event()...)
		}
		h.steps = append(h.steps, g.run())
	}
	if g.chance(40) {
		h.steps = append(h.steps, run{destroy: true})
	}
	return h
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) drawSetup(first binary) {
	g.setup = setup{
		binary:    first,
		source:    oneOf(g, "test/twin", "test/twin", "example.com/test/twin"),
		aliases:   oneOf(g, nil, nil, nil, []alias{fixed}, []alias{late}, []alias{fixed, late}),
		caches:    g.chance(60),
		protocol5: g.chance(50),
		gateway:   oneOf(g, tfsafe.Always, tfsafe.Always, tfsafe.Always, tfsafe.Auto, tfsafe.Auto, tfsafe.Never),
		scripts:   oneOf(g, tfsafe.Auto, tfsafe.Auto, tfsafe.Auto, tfsafe.Always),
		pool:      g.chance(40),
		inPlace:   g.chance(35),
		lockFile:  g.chance(25),
	}
}

// ids lists the blocks so far that match.
func (g *generator) ids(matches func(block) bool) (ids []int) {
	for _, b := range g.blocks {
		if matches(b) {
			ids = append(ids, b.id)
		}
	}
	return ids
}

// some returns one of the ids, with that chance.
func (g *generator) some(percent int, ids []int) []int {
	if len(ids) == 0 || !g.chance(percent) {
		return nil
	}
	return []int{oneOf(g, ids...)}
}

func (g *generator) newBlock() block {
	b := block{id: len(g.blocks) + 1, kind: object, repeat: oneOf(g, once, once, count, forEach), size: 1 + g.IntN(2)}
	for _, parent := range g.some(55, g.ids(func(other block) bool { return other.kind == call })) {
		b.parent = parent
	}
	siblings := g.ids(func(other block) bool { return other.parent == b.parent })
	objects := g.ids(func(other block) bool { return other.parent == b.parent && other.kind == object })
	if b.id != anchor {
		b.kind = oneOf(g, object, object, object, lookup, lookup, call, call)
	}
	if b.kind == lookup && len(objects) == 0 {
		b.kind = object
	}
	if b.id != anchor && b.parent == 0 && len(g.setup.aliases) > 0 && g.chance(60) {
		b.provider = oneOf(g, g.setup.aliases...)
	}
	b.uses = slices.Concat(g.some(65, siblings), g.some(20, siblings))
	b.after = g.some(25, siblings)
	switch b.kind {
	case object:
		g.drawTraits(&b, objects)
	case lookup:
		b.uses = g.some(100, objects)
		b.traits = []trait{shown}
	case call:
		b.traits = []trait{shown}
	}
	g.blocks = append(g.blocks, b)
	return b
}

func (g *generator) drawTraits(b *block, objects []int) {
	for _, odds := range traitOdds {
		if g.chance(odds.percent) {
			b.traits = append(b.traits, odds.trait)
		}
	}
	for _, trigger := range g.some(15, objects) {
		b.trigger = trigger
	}
}

// anyOf returns the id of a block of these kinds. There is one, since the anchor is an object.
func (g *generator) anyOf(kinds ...kind) int {
	return oneOf(g, g.ids(func(b block) bool { return slices.Contains(kinds, b.kind) })...)
}

// event returns what happens between two runs.
func (g *generator) event() []step {
	switch n := g.IntN(100); {
	case n < 14:
		return []step{edit{g.anyOf(object), oneOf(g, update, replace)}}
	case n < 22:
		return []step{edit{g.anyOf(object), oneOf(g, flipOrder, flipSensitive, flipOutput)}}
	case n < 32:
		return []step{edit{g.anyOf(object, lookup, call), oneOf(g, grow, dwindle, repeatAnother, drop, dropDependence)}}
	case n < 42:
		return []step{edit{g.anyOf(object, call), oneOf(g, move, move, rename, forget, forget, remove)}}
	case n < 47:
		return []step{add{g.newBlock()}}
	case n < 55:
		return []step{changeVariable{oneOf(g, "word", "word", "secret", "fleeting")}}
	case n < 64:
		return []step{drift{nth: g.IntN(20), deletes: g.chance(40)}}
	case n < 72:
		return g.failedReplacement()
	case n < 83:
		return []step{release{upgrade: g.chance(65)}}
	case n < 92:
		return []step{changeBinary{oneOf(g, slices.Concat(binaries[:2], binaries)...)}}
	default:
		return []step{newDir{losesReceipt: g.chance(50)}}
	}
}

func (g *generator) failedReplacement() []step {
	id := g.anyOf(object)
	failure := oneOf(g, testcloud.BeforeCreate, testcloud.AfterCreate, testcloud.BeforeDelete)
	return []step{edit{id, replace}, run{failure: failure, failing: id}}
}

func (g *generator) run() run {
	r := run{destroy: g.chance(6), observe: g.setup.pool && g.chance(40)}
	if g.chance(15) {
		r.target = g.anyOf(object, lookup, call)
		r.whole = g.chance(50)
	}
	if g.chance(10) {
		r.failure = oneOf(g, testcloud.BeforeCreate, testcloud.AfterCreate, testcloud.BeforeDelete)
		r.failing = g.anyOf(object)
	}
	return r
}
