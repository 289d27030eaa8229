package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// terraform is the process that applies one plan.
type terraform struct {
	*store
	plan     *plan
	recorder *recording.Recorder
	working  *state
	// written is the state as Terraform last read or wrote it.
	written *state
	// closing are the errors that it prints at its end.
	closing []string
	// linesToLose counts down while the disk is full.
	linesToLose int

	killed, hostIsDead, journalUnlinked, lockLeft bool
}

var (
	errApplyFailed = errors.New("apply failed")
	errStalePlan   = fault.Failed.Errorf("%w", &exec.Error{Command: "apply", ExitCode: 1, Diagnostics: []exec.Diagnostic{{Summary: "Saved plan is stale"}}})
)

func (s *store) apply(p *plan, recorder *recording.Recorder) (guard.Ending, error) {
	if s.reach(atStart) == refuse {
		return guard.NotStarted, errors.New("no room for the journal")
	}
	t := &terraform{store: s, plan: p, recorder: recorder, written: s.backend.state()}
	s.machine.journal = nil
	s.machine.journalUncut = true
	s.machine.journalOf = s.run
	t.print(`{"type":"version"}`)
	s.applying = true
	err := t.applyPlan()
	s.applying = false
	if t.hostIsDead {
		s.crash()
	}
	t.print(strings.TrimSpace(journal.Seal))
	switch {
	case err != nil:
		return guard.Failed, err
	case t.lockLeft:
		return guard.Succeeded, fault.StateLocked
	}
	return guard.Succeeded, nil
}

func (t *terraform) applyPlan() error {
	if err := t.lock(); err != nil {
		return err
	}
	t.requireApproved()
	t.requireCheckedBase(t.plan.base, t.plan.checked)
	t.exemptImports()
	t.requireNothingUnaccepted()
	t.exemptWriteAfterRollback()
	t.exemptBlindWrite()
	t.noteWrite(nil)
	t.noteLock()
	t.working = t.plan.refreshed.with(func(s *state) { s.owner = t.plan.owner })
	for _, change := range t.plan.Changes {
		t.suffer(t.reach(atChange))
		if t.killed || t.hostIsDead {
			break
		}
		t.change(change)
		if t.killed {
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
	t.reportImports()
	t.run.versionsAtEnd = len(t.backend.versions)
	if t.killed {
		// Only a local file tears, and its lock ends with its holder.
		t.backend.holder = nil
		return errApplyFailed
	}
	if t.reach(atUnlock) == refuse {
		t.lockLeft = true
	} else {
		t.backend.holder = nil
	}
	return t.printEnding()
}

// lock takes the lock, unless it is held or the plan was made from another state.
func (t *terraform) lock() error {
	now := t.backend.state()
	switch {
	case t.backend.holder != nil:
		t.print(diagnostic("Error acquiring the state lock", ""))
		return fault.StateLocked
	case t.backend.torn || now.lineage != t.plan.base.lineage || now.serial != t.plan.base.serial:
		t.print(diagnostic("Saved plan is stale", ""))
		return errStalePlan
	}
	t.backend.holder = t.call
	t.backend.fileBackup = now
	return nil
}

func (t *terraform) printEnding() error {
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
		next := t.stateToWrite()
		if next != nil {
			t.backend.put(next)
			t.written = next
			t.run.savedInterim = true
		}
	case killTerraform:
		t.killed = true
	case killHost:
		t.hostIsDead = true
		t.closing = append(t.closing, diagnostic("execution halted", ""))
	case fillDisk:
		t.linesToLose = 2
		t.machine.journalUncut = false
		t.print(`{"type":"apply_st`)
	case unlinkJournal:
		t.journalUnlinked = true
		t.machine.loseJournal()
	}
}

func (t *terraform) change(c exec.Change) {
	r, wanted := t.plan.resources[c.Address]
	switch {
	case c.Action == exec.Create:
		t.create(r)
	case c.Action == exec.Delete:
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
		if t.delete(func(e entry) bool { return e.address == c.Address && !e.deposed }) {
			t.suffer(t.reach(atChange))
			t.create(r)
		}
	}
}

func (t *terraform) setDeposed(o *object, deposed bool) {
	i := slices.IndexFunc(t.working.entries, func(e entry) bool { return e.object == o })
	t.working = t.working.with(func(s *state) { s.entries[i].deposed = deposed })
}

// delete reports whether the apply can go on as if the entry were gone.
func (t *terraform) delete(chosen func(entry) bool) bool {
	i := slices.IndexFunc(t.working.entries, chosen)
	if i < 0 || t.killed {
		return true
	}
	e := t.working.entries[i]
	if !t.noteDelete(e) {
		t.closing = append(t.closing, diagnostic("The delete was not begun", e.address))
		return false
	}
	e.object.exists = e.object.exists && e.object.stateOnly
	t.working = t.working.with(func(s *state) { s.entries = slices.Delete(s.entries, i, i+1) })
	return true
}

// create reports whether it has succeeded.
func (t *terraform) create(r resource) bool {
	if t.killed {
		return false
	}
	t.print(hook("apply_start", r.address, ""))
	if !t.noteCreate(r) {
		t.failCreate(r, "The create was not begun")
		return false
	}
	// A create that is refused makes nothing, and every other mishap finds the object made.
	var made *entry
	if t.upcoming(inCreate) != refuse {
		o := t.makeObject(r, origin{t.run.id, hide(r.address)})
		made = &entry{address: r.address, object: o, label: o.label, generation: r.generation, tainted: t.upcoming(inCreate) == halfMake}
	}
	kind := t.reach(inCreate)
	t.suffer(kind)
	if kind == killProvider {
		t.failCreate(r, "Plugin did not respond")
		return false
	}
	failed := kind == refuse || kind == halfMake
	t.noteAnswer(r, made, failed)
	if t.killed {
		return false
	}
	if made != nil {
		made.object.halfMade = kind == halfMake
		replaces := t.plan.base.hasAddress(t.plan.addressBefore(r.address)) || t.plan.refreshed.hasAddress(r.address)
		made.object.lookAlike = r.identity == noID && replaces && (t.plan.drifted(r.address) || t.run.savedInterim)
		t.working = t.working.with(func(s *state) { s.entries = append(s.entries, *made) })
	}
	if failed {
		t.failCreate(r, "Out of quota")
		return false
	}
	id := labelled[made.label].id
	if r.identity == noID {
		id = ""
	}
	t.print(hook("apply_complete", r.address, id))
	return true
}

func (t *terraform) failCreate(r resource, summary string) {
	t.closing = append(t.closing, diagnostic(summary, r.address))
	t.print(hook("apply_errored", r.address, ""))
}

// stateToWrite returns nil if the backend has that state already.
func (t *terraform) stateToWrite() *state {
	if t.working.sameContent(t.written) {
		return nil
	}
	return t.successor(t.written, t.working)
}

// successor returns the content under the lineage and serial that Terraform gives the state after old.
func (w *world) successor(old, content *state) *state {
	return content.with(func(s *state) {
		s.serial = old.serial + 1
		s.lineage = old.lineage
		if s.lineage == "" {
			s.lineage = w.newName("lineage")
		}
	})
}

func (t *terraform) finalWrite() {
	t.run.finalState = t.working
	next := t.stateToWrite()
	if next == nil {
		t.exemptUnchangedSerial()
		return
	}
	switch t.reach(atWrite) {
	case drop:
		t.exemptUnprovable(next, t.written)
	case refuse:
		if t.written.lineage == "" && t.step.pick%2 == 0 {
			// A first apply that cannot reach the backend has not made up a lineage.
			next.lineage = ""
			next.serial = 0
		}
		t.rescue(next)
	case loseAnswer:
		t.backend.put(next)
		t.rescue(next)
	case killInWrite:
		t.backend.torn = true
		t.killed = true
	case tear:
		// A local backend rescues the state under its old serial.
		t.backend.torn = true
		next.serial = t.written.serial
		t.rescue(next)
	default:
		t.backend.put(next)
	}
}

func (t *terraform) rescue(unsaved *state) {
	t.machine.rescued = unsaved
	t.machine.rescuedCut = false
	t.machine.rescuedWithoutRecord = false
	t.machine.rescuedAfter = t.foreignWrites
	t.closing = append(t.closing, diagnostic("Failed to persist state to backend", ""))
}

// print adds a line to the journal. A full disk takes the first half of one, and loses the next.
func (t *terraform) print(line string) {
	lost := t.journalUnlinked || t.linesToLose == 1
	t.linesToLose = max(0, t.linesToLose-1)
	if !lost {
		t.machine.journal = append(t.machine.journal, line)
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
