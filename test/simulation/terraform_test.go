package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// plan is Terraform's saved plan.
type plan struct {
	ledger.Intent
	base *state
	// refreshed is base with the drift and the moves taken in.
	refreshed *state
	resources map[string]resource
	owner     string
	output    int
}

func (p plan) changesNothing() bool {
	return len(p.Changes)+len(p.Drift)+len(p.Outputs) == 0 && p.base.owner == p.owner
}

func (p plan) drifted(address string) bool {
	return slices.ContainsFunc(p.Drift, func(c exec.Change) bool { return c.Address == address })
}

func (w *world) plan(base *state, destroying bool) plan {
	p := plan{base: base, resources: map[string]resource{}, Intent: ledger.Intent{Shown: hide, StateOnly: map[string]bool{}}}
	movedFrom := map[string]string{}
	p.refreshed = base.with(func(s *state) {
		for i := range s.entries {
			e := &s.entries[i]
			for _, r := range w.resources {
				if r.movedFrom == e.address && !slices.ContainsFunc(base.entries, func(e entry) bool { return e.address == r.address }) {
					e.address, movedFrom[r.address] = r.address, e.address
				}
			}
			if !e.deposed && !e.object.exists {
				p.Drift = append(p.Drift, exec.Change{Address: e.address, Action: exec.Delete})
			} else if !e.deposed && e.label != e.object.label {
				p.Drift = append(p.Drift, exec.Change{Address: e.address, Action: exec.Update})
				e.label = e.object.label
			}
		}
		s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return !e.deposed && !e.object.exists })
	})
	change := func(address string, action exec.Action, reason string) {
		p.Changes = append(p.Changes, exec.Change{Address: address, MovedFrom: movedFrom[address], Action: action, Reason: reason})
		p.StateOnly[address] = p.resources[address].stateOnly
	}
	if !destroying {
		p.owner, p.output = ownerValue, w.output
		for _, r := range w.resources {
			p.resources[r.address] = r
			switch i := p.refreshed.current(r.address); {
			case i < 0:
				change(r.address, exec.Create, "")
			case p.refreshed.entries[i].tainted:
				change(r.address, exec.Replace, "tainted")
			case p.refreshed.entries[i].generation != r.generation:
				change(r.address, exec.Replace, "cannot_update")
			case movedFrom[r.address] != "":
				change(r.address, exec.Move, "")
			}
		}
	}
	for _, e := range p.refreshed.entries {
		if _, wanted := p.resources[e.address]; e.deposed || !wanted {
			change(e.address, exec.Delete, "")
		}
	}
	if base.output != p.output {
		p.Outputs = []exec.Change{{Address: "o"}}
	}
	return p
}

// terraform is one apply.
type terraform struct {
	*call
	plan    plan
	working *state
	// written is the state as Terraform last read or wrote it.
	written *state
	// closing are the errors that it prints at its end.
	closing []string
	// linesToLose counts down while the disk is full.
	linesToLose                            int
	killed, hostIsDead, unlinked, lockLeft bool
	// mustKeepWrite is set once a dropped write could not be noticed by anybody.
	mustKeepWrite bool
	savedInterim  bool
}

var errApplyFailed = errors.New("apply failed")

func (c *call) apply(p plan) (guard.Ending, error) {
	if c.reach(atStart) == refuse {
		return guard.NotStarted, errors.New("no room for the journal")
	}
	t := &terraform{call: c, plan: p, written: c.backend.state()}
	c.machine.journal, c.machine.journalUncut = nil, true
	t.print(`{"type":"version"}`)
	c.applying = true
	err := t.run()
	c.applying = false
	if t.hostIsDead {
		panic(crashed{})
	}
	t.print(journal.Seal[:len(journal.Seal)-1])
	switch {
	case err != nil:
		return guard.Failed, err
	case t.lockLeft:
		return guard.Succeeded, fault.StateLocked
	}
	return guard.Succeeded, nil
}

func (t *terraform) run() error {
	switch now := t.backend.state(); {
	case t.backend.holder != nil:
		t.print(diagnostic("Error acquiring the state lock", ""))
		return fault.StateLocked
	case t.backend.torn || now.lineage != t.plan.base.lineage || now.serial != t.plan.base.serial:
		t.print(diagnostic("Saved plan is stale", ""))
		return guard.ErrStalePlan
	}
	t.backend.holder = t.call
	t.requireNothingUnaccepted()
	if t.header != nil {
		before := t.troubles
		t.recorder.NoteLock(context.Background(), t.runID)
		t.lockNoted = t.troubles == before
	}
	t.working = t.plan.refreshed.with(func(s *state) { s.owner = t.plan.owner })
	for _, change := range t.plan.Changes {
		if t.suffer(t.reach(atChange)); t.killed || t.hostIsDead {
			break
		}
		if t.change(change); t.killed {
			break
		}
	}
	if t.killed {
		return errApplyFailed
	}
	if len(t.closing) == 0 {
		t.working = t.working.with(func(s *state) { s.output = t.plan.output })
	}
	t.finalWrite()
	if t.reach(atUnlock) != refuse {
		t.backend.holder = nil
	} else if len(t.closing) == 0 {
		t.lockLeft = true
	}
	for _, line := range t.closing {
		t.print(line)
	}
	if len(t.closing) > 0 {
		return errApplyFailed
	}
	t.print(`{"type":"change_summary"}`)
	if t.plan.output == 0 {
		t.print(`{"type":"outputs","outputs":{}}`)
	} else {
		t.print(`{"type":"outputs","outputs":{"o":{"value":` + strconv.Itoa(t.plan.output) + `}}}`)
	}
	return nil
}

func (t *terraform) suffer(kind mishap) {
	switch kind {
	case saveInterim:
		if next := t.next(); next != nil {
			t.backend.store(next)
			t.written, t.mustKeepWrite, t.savedInterim = next, true, true
		}
	case killTerraform:
		t.killed = true
	case killHost:
		t.hostIsDead, t.closing = true, append(t.closing, diagnostic("execution halted", ""))
	case fillDisk:
		t.linesToLose, t.machine.journalUncut = 2, false
		t.print(`{"type":"apply_st`)
	case unlinkJournal:
		t.unlinked, t.machine.journal, t.machine.journalUncut = true, nil, false
	}
}

func (t *terraform) change(c exec.Change) {
	r := t.plan.resources[c.Address]
	switch {
	case c.Action == exec.Create:
		t.create(r)
	case c.Action == exec.Delete:
		_, wanted := t.plan.resources[c.Address]
		t.delete(func(e entry) bool { return e.address == c.Address && (e.deposed || !wanted) })
	case c.Action == exec.Replace && r.createBeforeDestroy:
		old := t.working.entries[t.working.current(c.Address)].object
		t.setDeposed(old, true)
		if t.create(r) {
			t.suffer(t.reach(atChange))
			t.delete(func(e entry) bool { return e.object == old })
		} else if t.working.current(c.Address) < 0 {
			t.setDeposed(old, false)
		}
	case c.Action == exec.Replace:
		t.delete(func(e entry) bool { return e.address == c.Address && !e.deposed })
		t.suffer(t.reach(atChange))
		t.create(r)
	}
}

func (t *terraform) setDeposed(o *object, deposed bool) {
	t.working = t.working.with(func(s *state) {
		s.entries[slices.IndexFunc(s.entries, func(e entry) bool { return e.object == o })].deposed = deposed
	})
}

func (t *terraform) delete(chosen func(entry) bool) {
	if i := slices.IndexFunc(t.working.entries, chosen); i >= 0 && !t.killed {
		o := t.working.entries[i].object
		o.exists = o.exists && o.stateOnly
		t.working = t.working.with(func(s *state) { s.entries = slices.Delete(s.entries, i, i+1) })
	}
}

// create reports whether it has succeeded.
func (t *terraform) create(r resource) bool {
	if t.killed {
		return false
	}
	t.print(hook("apply_start", r.address, ""))
	answer := t.note(r)
	if answer == nil {
		t.closing = append(t.closing, diagnostic("The create was not begun", r.address))
		t.print(hook("apply_errored", r.address, ""))
		return false
	}
	// A create that is refused makes nothing, and every other mishap finds the object made.
	var made *object
	if t.upcoming(inCreate) != refuse {
		made = t.makeObject(r, origin{t.runID, hide(r.address)})
	}
	kind := t.reach(inCreate)
	t.suffer(kind)
	var e *entry
	if made != nil {
		e = &entry{address: r.address, object: made, label: made.label, generation: r.generation, tainted: kind == halfMake}
	}
	if kind != killProvider {
		answer(e, kind == refuse || kind == halfMake)
	}
	if t.killed {
		return false
	}
	if made != nil && kind != killProvider {
		made.unprovable = kind == halfMake || r.identity == noID && (t.plan.drifted(r.address) || t.savedInterim)
		t.mustKeepWrite = t.mustKeepWrite || made.unprovable
		t.working = t.working.with(func(s *state) { s.entries = append(s.entries, *e) })
	}
	switch kind {
	case killProvider:
		t.closing = append(t.closing, diagnostic("Plugin did not respond", r.address))
	case refuse, halfMake:
		t.closing = append(t.closing, diagnostic("Out of quota", r.address))
	default:
		id := labelled[made.label].id
		if r.identity == noID {
			id = ""
		}
		t.print(hook("apply_complete", r.address, id))
		return true
	}
	t.print(hook("apply_errored", r.address, ""))
	return false
}

// next is the state to write, or nil if it is the one that is there.
func (t *terraform) next() *state {
	if t.working.sameContent(t.written) {
		return nil
	}
	return t.working.with(func(s *state) {
		if s.lineage, s.serial = t.written.lineage, t.written.serial+1; s.lineage == "" {
			s.lineage = t.newName("lineage")
		}
	})
}

func (t *terraform) finalWrite() {
	next := t.next()
	if t.applied = t.working; next == nil {
		// The serial stays, so Terraform itself would still take a plan made before these
		// objects were re-created.
		for _, e := range t.working.entries {
			e.object.accepted = e.object.accepted || e.object.origin.run == t.runID
		}
		return
	}
	switch kind := t.reach(atWrite); {
	case kind == drop && !t.mustKeepWrite:
		return
	case kind == refuse && t.written.lineage == "" && t.step.pick%2 == 0:
		next = next.with(func(s *state) { s.lineage, s.serial = "", 0 })
	case kind == refuse:
	case kind == loseAnswer:
		t.backend.store(next)
	case kind == tear: // as a local backend does, which then rescues the state under its old serial
		t.backend.torn, next = true, next.with(func(s *state) { s.serial = t.written.serial })
	default:
		t.backend.store(next)
		return
	}
	t.machine.rescued, t.machine.rescuedCut, t.machine.rescuedAfter = next, false, t.foreignWrites
	t.closing = append(t.closing, diagnostic("Failed to persist state to backend", ""))
}

func (t *terraform) print(line string) {
	switch {
	case t.unlinked:
	case t.linesToLose == 1:
		t.linesToLose--
	default:
		t.linesToLose, t.machine.journal = max(0, t.linesToLose-1), append(t.machine.journal, line)
	}
}

func hook(kind, address, id string) string {
	if id != "" {
		id = `,"id_key":"id","id_value":"` + id + `"`
	}
	return `{"type":"` + kind + `","hook":{"resource":{"addr":` + strconv.Quote(address) + `},"action":"create"` + id + `}}`
}

func diagnostic(summary, address string) string {
	return fmt.Sprintf(`{"type":"diagnostic","diagnostic":{"severity":"error","summary":%q,"address":%q}}`, summary, address)
}
