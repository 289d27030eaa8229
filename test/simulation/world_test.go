package simulation

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

const deploymentID = "ns/app"

var (
	ownerValue = ledger.OwnerValue(deploymentID)
	// hide is how an address gets into a receipt.
	hide = redact.New([]string{"hunter2"}).Address
)

// rules say how a history is played.
type rules struct {
	// switchedOff holds the exemptions that do not apply.
	switchedOff exemptionSet
	// reached, if it is set, hears of each mishap and each milestone.
	reached func(what any)
	// trace, if it is set, hears what each step has led to.
	trace func(format string, args ...any)
}

// moment orders the events of a history. The first is 1.
type moment int

// world is all that a history plays in.
type world struct {
	rules
	fired exemptionSet

	configuration
	maxAge  time.Duration
	objects []*object
	// backends holds the configured one first.
	backends [2]*backend
	machines [machineCount]machine

	hasGateways bool
	// stash is nil until the history adds one.
	stash           *items
	stashedReceipts guard.StashedReceipts
	// files and answered hold what the texts in a recording stand for.
	files    []*state
	answered []entry
	runs     map[string]*run

	// status is the caller's copy of the receipt.
	status        ledger.Receipt
	statusVersion int
	// passesReceiptBack is set if a caller who has no Checkpoint keeps a status all the same.
	passesReceiptBack bool
	// accept is the caller's list of tokens, from which none is ever removed.
	accept       []string
	lastError    error
	lastIncident *ledger.Incident
	tokens       map[string]issuedToken
	// deadTokens were offered to a call that found nothing wrong.
	deadTokens []string
	// acceptedOrigins were named to a person, who then accepted the outcome.
	acceptedOrigins []origin

	// acceptedStateAt is when a token about a state was last accepted.
	acceptedStateAt moment

	// staleThriceAt is when a call last got one old state for the third time.
	staleThriceAt moment
	// callsUnderWay are those that are paused, and the one that is running.
	callsUnderWay []*call

	// troubled is set by any fault.
	troubled bool
	// tamperedAt is when something other than tfsafe last put another state in place.
	tamperedAt moment
	// movedNothingAt is when a move last took only a receipt along.
	movedNothingAt moment
	// statusCheckedAt is the start of the last call that passed its check and stored its receipt.
	statusCheckedAt moment
	// foreignWrites counts the changes to a state that a machine's rescued one cannot know of.
	foreignWrites int
	// calm switches all strikes off.
	calm bool

	clock                 moment
	nameCount, labelCount int
}

// violation is the panic of a broken invariant.
type violation string

func (w *world) violate(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func newWorld(r rules) *world {
	w := &world{rules: r, configuration: configuration{output: 1}, tokens: map[string]issuedToken{}, runs: map[string]*run{}}
	for i := range w.machines {
		w.machines[i] = newMachine("machine-" + strconv.Itoa(i))
	}
	for i := range w.backends {
		w.backends[i] = &backend{name: "backend-" + strconv.Itoa(i), versions: []*state{{}}}
	}
	return w
}

// play returns the invariant that the history breaks, or "", and the exemptions that it has used.
func play(h history, r rules) (broken violation, fired exemptionSet) {
	w := newWorld(r)
	defer func() {
		fired = w.fired
		switch cause := recover().(type) {
		case nil:
		case violation:
			broken = cause
		default:
			broken = violation(fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()))
		}
		for _, m := range w.machines {
			if m.busy() {
				m.abandon()
			}
		}
	}()
	for _, step := range h {
		w.do(step)
	}
	w.requireConvergence()
	return "", w.fired
}

func (w *world) do(s step) {
	m := &w.machines[s.machine]
	w.lastError = nil
	switch {
	case s.isCall() && !m.busy():
		w.start(s, m)
	case s.isCall(), s.action == resume:
		// Calls on one machine take turns, so the one that is paused goes first.
		m.goOn()
	case s.action == addGateways:
		w.hasGateways = true
	case s.action == setMaxAge:
		w.maxAge = time.Hour
	case s.action == addStash:
		w.stash = newItems()
		w.stashedReceipts = guard.StashedReceipts{}
	case s.action == copyDir:
		w.copyDir(s, m)
	case slices.Contains(placeSteps, s.action):
		w.changePlace(s.action)
	case slices.Contains(edits, s.action):
		w.edit(s)
	case slices.Contains(diskFaults, s.action), slices.Contains(itemFaults, s.action):
		w.damageDisk(s, m)
	case slices.Contains(stateFaults, s.action):
		w.tamper(s.action)
	default:
		w.remedy(s.action)
	}
	if w.trace != nil {
		w.trace("%s\n  error:  %v\n  state:  %s\n  other:  %s\n  status: %v\n  record: %v\n  items:  %s\n  stash:  %v %s",
			s, w.lastError, w.backends[0].state(), w.backends[1].state(), w.status, m.facts, m.items.names(), w.stashedReceipts, w.currentStash().names())
		if w.keepsBeside() {
			w.trace("  beside: %v\n  beside the other: %v", w.backends[0].place.receipt, w.backends[1].place.receipt)
		}
	}
	w.noteForgotten()
	w.requireStraysToBeNamed()
}

func (w *world) backend() *backend { return w.backends[0] }

func (w *world) now() moment {
	w.clock++
	return w.clock
}

func (w *world) newName(kind string) string {
	w.nameCount++
	return kind + "-" + strconv.Itoa(w.nameCount)
}

func (w *world) report(what any) {
	if w.reached != nil {
		w.reached(what)
	}
}

// noteWrite counts a change of the state that only that machine's rescued state can know of.
func (w *world) noteWrite(by *machine) {
	if by != nil && by.rescuedAfter == w.foreignWrites {
		by.rescuedAfter++
	}
	w.foreignWrites++
}

// isGone answers MachineGone, which knows machines only by their host names.
func (w *world) isGone(hostName string) bool {
	return !slices.ContainsFunc(w.machines[:], func(m machine) bool { return m.site.Machine == hostName })
}
