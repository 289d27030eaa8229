package simulation

import (
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

const deploymentID = "ns/app"

var (
	ownerValue = ledger.OwnerValue(deploymentID)
	// hide is how an address gets into a receipt.
	hide = redact.New([]string{"hunter2"}).Address
)

// world is all that a history plays in.
type world struct {
	resources []resource
	output    int
	objects   []*object
	// backends holds the configured one first.
	backends [2]*backend
	machines [machineCount]machine

	// records is set once there are gateways, and stash once there is one.
	records        bool
	stash          items
	stashedReceipt ledger.Receipt
	// files and answered hold what a recording stands for.
	files    []*state
	answered []entry
	appliers map[string]*call
	// inDoubt holds the creates of which no answer has been kept.
	inDoubt map[origin]bool
	// muddled is set by anything that can leave a recording unfit to recover from.
	muddled bool

	status        ledger.Receipt
	statusVersion int
	// accept is the caller's list of tokens, from which none is ever removed.
	accept       []string
	lastIncident *ledger.Incident
	tokens       map[string]issuedToken
	// deadTokens were offered to a call that found nothing wrong.
	deadTokens []string
	// acceptedOrigins were named to a person, who then accepted the outcome.
	acceptedOrigins []origin

	// troubled is set by any fault, and tampered by one of the state itself.
	troubled, tampered bool
	// foreignWrites counts the changes to a state that a machine's rescued one cannot know of.
	foreignWrites int
	// calm switches all strikes off.
	calm          bool
	names, labels int
	runs          []string
	lastError     error
	struck        func(point, mishap)
	trace         func(format string, args ...any)
}

// violation is the panic of a broken invariant.
type violation string

func (w *world) violate(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// play returns the invariant that the history breaks, or "".
func play(h history, struck func(point, mishap), trace func(string, ...any)) (broken violation) {
	w := &world{output: 1, tokens: map[string]issuedToken{}, appliers: map[string]*call{}, inDoubt: map[origin]bool{}, struck: struck, trace: trace}
	for i := range w.machines {
		w.machines[i] = machine{name: "machine-" + strconv.Itoa(i), items: items{}}
	}
	for i := range w.backends {
		w.backends[i] = &backend{name: "backend-" + strconv.Itoa(i), versions: []*state{{}}}
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			broken = cause
		default:
			broken = violation(fmt.Sprint("panic: ", cause))
		}
	}()
	for _, step := range h {
		w.do(step)
	}
	w.requireConvergence()
	return ""
}

func (w *world) backend() *backend { return w.backends[0] }

func (w *world) newName(kind string) string {
	w.names++
	return kind + "-" + strconv.Itoa(w.names)
}

func (w *world) newLabel() int {
	w.labels++
	return w.labels
}

func (w *world) makeObject(r resource, from origin) *object {
	o := r.fixed
	if o == nil {
		o = &object{identity: r.identity, label: w.newLabel()}
		w.objects = append(w.objects, o)
	}
	if !o.exists {
		o.exists, o.origin, o.accepted, o.stateOnly = true, from, r.stateOnly, r.stateOnly
	}
	return o
}

// noteWrite counts a change of the state that only that machine's rescued state can know of.
func (w *world) noteWrite(by *machine) {
	if w.foreignWrites++; by != nil && by.rescuedAfter == w.foreignWrites-1 {
		by.rescuedAfter++
	}
}

func (w *world) idle() bool {
	return !slices.ContainsFunc(w.machines[:], func(m machine) bool { return m.resume != nil })
}

func (w *world) do(s step) {
	m := &w.machines[s.machine]
	switch w.lastError = nil; {
	case slices.Contains(calls, s.action) && m.resume == nil:
		w.start(s, m)
	case slices.Contains(calls, s.action), s.action == resume: // calls on one machine take turns
		w.resume(m)
	case s.action == record:
		w.records = true
	case s.action == addStash:
		w.stash = items{}
	case slices.Contains(edits, s.action):
		w.edit(s)
	case slices.Contains(diskFaults, s.action), slices.Contains(itemFaults, s.action):
		w.damageDisk(s, m)
	case slices.Contains(stateFaults, s.action):
		w.tamper(s.action)
	default:
		w.remedy(s.action)
	}
	if w.trace != nil && (!w.calm || s.action != resume || w.lastError != nil) {
		now := w.backend().state()
		w.trace("%s\n  error:  %v\n  state:  %s, serial %d: %s\n  status: %v\n  record: %v\n  items:  %s\n  stash:  %v %s", s, w.lastError, now.lineage, now.serial, now.content(), w.status, m.record, m.items, w.stashedReceipt, w.stash)
	}
	w.requireStraysToBeNamed()
}

func (w *world) start(s step, m *machine) {
	c := &call{
		world: w, machine: m, machineName: m.name, backend: w.backend(), step: s, statusVersion: w.statusVersion, accept: w.accept,
		reached: map[point]int{}, documents: map[*statefile.State]*state{}, deadTokensAtOutset: w.deadTokens,
	}
	if holder := c.backend.holder; holder != nil && holder.applying {
		c.liveHolderThroughout = holder
	}
	m.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			c.ended, c.applying = true, false
			if cause := recover(); cause != nil && cause != (crashed{}) {
				panic(cause)
			}
		}()
		c.yield = yield
		w.lastError = c.reconcile()
	})
	w.resume(m)
}

func (w *world) resume(m *machine) {
	if m.resume == nil {
		return
	}
	if _, stalled := m.resume(); !stalled {
		m.resume = nil
	}
}

func (w *world) edit(s step) {
	if s.action == add && len(w.resources) < 4 {
		r := resource{address: "thing." + w.newName("r"), identity: identity(s.pick % 3), createBeforeDestroy: s.pick/3%2 == 0}
		if s.pick/6 == 0 {
			r.address += `["hunter2"]`
		}
		r.unrecorded, r.stateOnly = w.records && s.pick/6 == 1 && s.machine == 1, w.records && s.pick/6 == 2 && s.machine == 1
		if r.identity == fixedID {
			r.fixed, r.createBeforeDestroy = &object{identity: fixedID, label: w.newLabel()}, false
			w.objects = append(w.objects, r.fixed)
		}
		w.resources = append(w.resources, r)
	}
	if s.action == reword {
		w.output++
	}
	if len(w.resources) == 0 {
		return
	}
	i := s.pick % len(w.resources)
	r, now := &w.resources[i], w.backend().state()
	switch held := now.current(r.address); {
	case s.action == remove:
		w.resources = slices.Delete(w.resources, i, i+1)
	case s.action == replace:
		r.generation++
	case s.action == rename && r.movedFrom == "":
		r.address, r.movedFrom = "thing."+w.newName("moved"), r.address
	case s.action == vanish && held >= 0:
		now.entries[held].object.exists = false
	case s.action == drift && held >= 0 && r.identity != fixedID:
		o := now.entries[held].object
		o.label, o.drifted, w.muddled = w.newLabel(), true, true
	}
}
