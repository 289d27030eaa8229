package simulation

import (
	"cmp"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// plan is Terraform's saved plan.
type plan struct {
	ledger.Intent
	// base is the state that Terraform read, and checked the one that the engine had checked.
	base, checked *state
	// refreshed is base with the drift, the moves and the imports taken in.
	refreshed *state
	// resources, owner and output are what the configuration asks for. A destroy has none.
	resources map[string]resource
	owner     string
	output    int
	// movedFrom maps an address to the one that its objects have in base.
	movedFrom map[string]string
	// importsMissing is set if an object to import does not exist, and targeted if the plan is of imports alone.
	importsMissing, targeted bool
}

func (p *plan) changesNothing() bool {
	return len(p.Changes)+len(p.Drift)+len(p.Outputs) == 0 && p.base.owner == p.owner
}

func (p *plan) drifted(address string) bool {
	return slices.ContainsFunc(p.Drift, func(c exec.Change) bool { return c.Address == address })
}

func makePlan(wanted configuration, base *state) *plan {
	p := &plan{
		Intent:    ledger.Intent{Shown: hide, StateOnly: map[string]bool{}},
		base:      base,
		resources: map[string]resource{},
		movedFrom: map[string]string{},
	}
	p.refreshed = base.with(func(s *state) {
		p.takeInMoves(s, wanted.resources)
		if !wanted.noRefresh {
			p.takeInDrift(s)
		}
	})
	if !wanted.destroy {
		p.owner = ownerValue
		p.output = wanted.output
		for _, r := range wanted.resources {
			p.want(r, wanted.imports[r.address])
		}
	}
	for _, e := range p.refreshed.entries {
		_, configured := p.resources[e.address]
		if e.deposed || !configured {
			p.add(e.address, exec.Delete, "")
		}
	}
	if base.output != p.output {
		p.Outputs = []exec.Change{{Address: "o"}}
	}
	return p
}

func (p *plan) takeInMoves(s *state, resources []resource) {
	for i := range s.entries {
		e := &s.entries[i]
		for _, r := range resources {
			if r.movedFrom == e.address && !p.base.hasAddress(r.address) {
				p.movedFrom[r.address] = e.address
				e.address = r.address
			}
		}
	}
}

func (p *plan) takeInDrift(s *state) {
	for i := range s.entries {
		e := &s.entries[i]
		switch {
		case e.deposed:
		case !e.object.exists:
			p.Drift = append(p.Drift, exec.Change{Address: e.address, Action: exec.Delete})
		case e.label != e.object.label:
			p.Drift = append(p.Drift, exec.Change{Address: e.address, Action: exec.Update})
			e.label = e.object.label
		}
	}
	s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return !e.deposed && !e.object.exists })
}

// want plans what it takes to have an object of that resource. toImport may be nil.
func (p *plan) want(r resource, toImport *object) {
	p.resources[r.address] = r
	held := p.refreshed.current(r.address)
	switch {
	case toImport != nil && !p.base.hasAddress(p.addressBefore(r.address)):
		// Terraform passes over the import if the state has that address, even with an object that is gone.
		p.importObject(r, toImport)
	case held < 0:
		p.add(r.address, exec.Create, "")
	case p.refreshed.entries[held].tainted:
		p.add(r.address, exec.Replace, "tainted")
	case p.refreshed.entries[held].generation != r.generation:
		p.add(r.address, exec.Replace, "cannot_update")
	case p.movedFrom[r.address] != "":
		p.add(r.address, exec.Move, "")
	}
}

// importObject also replaces the object, if the configuration has gone on since that was made.
func (p *plan) importObject(r resource, o *object) {
	p.importsMissing = p.importsMissing || !o.exists
	imported := entry{address: r.address, object: o, label: o.label, generation: o.generation}
	p.refreshed = p.refreshed.with(func(s *state) { s.entries = append(s.entries, imported) })
	if o.generation == r.generation {
		p.add(r.address, exec.Import, "")
	} else {
		p.add(r.address, exec.Replace, "cannot_update")
	}
	p.Changes[len(p.Changes)-1].Imported = true
}

// narrowTo leaves out all that concerns other addresses, as targets do.
func (p *plan) narrowTo(targets []string) {
	isOther := func(c exec.Change) bool { return !slices.Contains(targets, c.Address) }
	p.targeted = true
	p.Changes = slices.DeleteFunc(p.Changes, isOther)
	p.Drift = slices.DeleteFunc(p.Drift, isOther)
	p.Outputs = nil
	p.output = p.base.output
	p.refreshed = p.refreshed.with(func(s *state) {
		s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return !slices.Contains(targets, e.address) })
		for _, e := range p.base.entries {
			if !slices.Contains(targets, e.address) {
				s.entries = append(s.entries, e)
			}
		}
	})
}

func (p *plan) creates() bool {
	return slices.ContainsFunc(p.Changes, func(c exec.Change) bool { return ledger.Creates(c.Action) })
}

func (p *plan) imports() bool {
	return slices.ContainsFunc(p.Changes, func(c exec.Change) bool { return c.Imported })
}

func (p *plan) add(address string, action exec.Action, reason string) {
	p.Changes = append(p.Changes, exec.Change{Address: address, MovedFrom: p.movedFrom[address], Action: action, Reason: reason})
	p.StateOnly[address] = p.resources[address].stateOnly
}

// addressBefore returns the address that the objects of a resource have in base.
func (p *plan) addressBefore(address string) string { return cmp.Or(p.movedFrom[address], address) }
