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
	base *state
	// refreshed is base with the drift and the moves taken in.
	refreshed *state
	// resources, owner and output are what the configuration asks for. A destroy has none.
	resources map[string]resource
	owner     string
	output    int
	// movedFrom maps an address to the one that its objects have in base.
	movedFrom map[string]string
}

func (p *plan) changesNothing() bool {
	return len(p.Changes)+len(p.Drift)+len(p.Outputs) == 0 && p.base.owner == p.owner
}

func (p *plan) drifted(address string) bool {
	return slices.ContainsFunc(p.Drift, func(c exec.Change) bool { return c.Address == address })
}

func (w *world) plan(base *state, destroying bool) *plan {
	p := &plan{
		Intent:    ledger.Intent{Shown: hide, StateOnly: map[string]bool{}},
		base:      base,
		resources: map[string]resource{},
		movedFrom: map[string]string{},
	}
	p.refreshed = base.with(func(s *state) {
		p.takeInMoves(s, w.resources)
		p.takeInDrift(s)
	})
	if !destroying {
		p.owner = ownerValue
		p.output = w.output
		for _, r := range w.resources {
			p.want(r)
		}
	}
	for _, e := range p.refreshed.entries {
		_, wanted := p.resources[e.address]
		if e.deposed || !wanted {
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

// want plans what it takes to have an object of that resource.
func (p *plan) want(r resource) {
	p.resources[r.address] = r
	held := p.refreshed.current(r.address)
	switch {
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

func (p *plan) add(address string, action exec.Action, reason string) {
	p.Changes = append(p.Changes, exec.Change{Address: address, MovedFrom: p.movedFrom[address], Action: action, Reason: reason})
	p.StateOnly[address] = p.resources[address].stateOnly
}

// addressBefore returns the address that the objects of a resource have in base.
func (p *plan) addressBefore(address string) string { return cmp.Or(p.movedFrom[address], address) }
