package simulation

import (
	"iter"
	"slices"
	"time"

	engineplan "github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// call is one reconcile, from the reading of the status to its writing.
type call struct {
	*world
	step    step
	machine *machine
	guard   *guard.Guard
	// pause hands control back to the history, and reports whether the call is to go on.
	pause func(struct{}) bool

	// source is the configured backend, and destination the other.
	source, destination *store
	repair              repair

	// These are as they were when the call started.
	configuration      configuration
	givenMaxAge        time.Duration
	straysAtOutset     []*object
	startedAt, endedAt moment
	seenStatusVersion  int
	seenStatusCheck    moment
	offeredTokens      []string
	deadTokensAtOutset []string
	// liveHolder is the call whose Terraform then held the lock.
	liveHolder *call

	// visits counts how often it has come to each point.
	visits          map[point]int
	mishaps, pauses int
	readings        []reading
	// documents and plans hold what the engine's values stand for.
	documents map[*statefile.State]*state
	plans     map[*engineplan.Saved]*plan
	approved  *engineplan.Saved
	// decidedAt is when its latest plan was made, or its repair approved.
	decidedAt moment

	// run is its latest apply, or nil.
	run *run
	// nextRun is an apply that is about to be given its ID.
	nextRun *run

	applying, ended, dead bool
	// passedCheck is set once the state has passed, and acceptedState if that took a token.
	passedCheck, acceptedState bool
	// previewed is set for a look whose state has not passed, and which shows what its token would lead to.
	previewed bool
	// wasDenied is set once a place has not let this call read its receipt, or a move take that along.
	wasDenied bool
	// lastReceiptRead is from the place beside either state.
	lastReceiptRead ledger.Receipt
}

// run is what really happened in an apply, for the invariants to compare with what tfsafe makes of it.
type run struct {
	id          string
	call        *call
	machineName string
	hostName    string
	beganAt     moment
	saved       *engineplan.Saved
	// plan is nil for a repair.
	plan *plan
	// header is nil unless the apply is recorded.
	header *recording.Header
	// answerItems names the answer of each create that has asked to begin, and made holds the objects
	// that were answered. Both go by the address as a receipt shows it.
	answerItems map[string]string
	made        map[string]entry
	// deleted holds the entries whose deletes were recorded.
	deleted []entry
	// finalState is the one that Terraform ended with.
	finalState *state
	// versionsAtEnd is how many versions the backend had when Terraform ended.
	versionsAtEnd int

	checkpointed, savedInterim, lockNoted, journalLost bool
	// discardedEarly is set if an overlapping call elsewhere has deleted its recording before its checkpoint.
	discardedEarly bool
	// settlementLost is set if a record that had it as settled has been lost.
	settlementLost bool
	// givenUp is set once a person has accepted that its answers are not stored.
	givenUp bool
	// recordedBeside is the place that has got its recording, or nil.
	recordedBeside *place
	// droppedBy holds the causes for which the receipt beside the state has ceased to know it.
	droppedBy exemptionSet
	// wasSettled is set once the receipt that every call gets has had it as settled, and forgottenAt is when that ceased to name it.
	wasSettled  bool
	forgottenAt moment
	// isLeftBehind is set if a move has changed the address under it.
	isLeftBehind bool
}

// crashed is the panic that ends a call on the spot.
type crashed struct{}

var errRefused = fault.BackendUnreachable.Errorf("refused")

// start runs a call until it ends or pauses.
func (w *world) start(s step, m *machine) {
	w.exemptUnwitnessed(m)
	c := &call{
		world: w, step: s, machine: m,
		startedAt: w.now(), seenStatusVersion: w.statusVersion, seenStatusCheck: w.statusCheckedAt,
		offeredTokens: w.accept, deadTokensAtOutset: w.deadTokens,
		visits: map[point]int{}, documents: map[*statefile.State]*state{}, plans: map[*engineplan.Saved]*plan{},
		configuration: w.configuration, givenMaxAge: w.maxAge, straysAtOutset: w.strays(),
	}
	c.source = &store{call: c, backend: w.backends[0]}
	c.destination = &store{call: c, backend: w.backends[1]}
	switch s.action {
	case deployWithImports:
		c.configuration.imports = w.chooseImports(s.pick)
	case removeFromState, moveInState:
		c.repair = w.chooseRepair(s)
	}
	holder := w.backend().holder
	if holder != nil && holder.applying {
		c.liveHolder = holder
	}
	c.reportOldDir()
	if !s.mayPause() {
		// A coroutine would cost a seventh of the time, most of it to grow its stack.
		c.runToEnd()
		return
	}
	m.resume, m.abandon = iter.Pull(func(yield func(struct{}) bool) {
		c.pause = yield
		c.runToEnd()
	})
	m.goOn()
}

func (c *call) runToEnd() {
	c.callsUnderWay = append(c.callsUnderWay, c)
	defer func() {
		c.callsUnderWay = slices.DeleteFunc(c.callsUnderWay, func(other *call) bool { return other == c })
		c.ended = true
		c.endedAt = c.clock
		c.applying = false
		cause := recover()
		if cause != nil && cause != (crashed{}) {
			panic(cause)
		}
	}()
	c.lastError = c.reconcile()
}

// goOn runs the machine's call, if it has one, until that ends or pauses.
func (m *machine) goOn() {
	if !m.busy() {
		return
	}
	_, paused := m.resume()
	if !paused {
		m.resume = nil
	}
}

func (c *call) crash() {
	c.dead = true
	panic(crashed{})
}

// upcoming returns the mishap that is due at the next visit to a point, or "".
func (c *call) upcoming(at point) mishap {
	for _, s := range c.step.strikes {
		if s.at == at && s.nth == c.visits[at] && !c.calm {
			return s.kind
		}
	}
	return ""
}

// reach returns the mishap that is due here, having dealt with a crash or a stall.
func (c *call) reach(at point) mishap {
	if c.dead {
		// A panic runs deferred functions, which a real crash does not.
		c.crash()
	}
	kind := c.upcoming(at)
	c.visits[at]++
	if kind == "" {
		return ""
	}
	c.troubled = true
	c.mishaps++
	c.report(strike{at: at, kind: kind})
	switch kind {
	case crash:
		c.crash()
	case stall:
		c.pauses++
		if !c.pause(struct{}{}) {
			c.crash()
		}
	}
	return kind
}

// write does a write that can be refused, or be done and still be answered with an error.
func (c *call) write(at point, do func() error) error {
	kind := c.reach(at)
	switch kind {
	case refuse:
		return errRefused
	case drop:
		return nil
	}
	if err := do(); err != nil || kind != loseAnswer {
		return err
	}
	return errRefused
}

func (c *call) lastReading() reading { return c.readings[len(c.readings)-1] }

// prepareRun is for the moment before the guard begins an apply.
func (c *call) prepareRun(saved *engineplan.Saved, p *plan, header *recording.Header) {
	c.nextRun = &run{
		call: c, machineName: c.machine.name, hostName: c.machine.site.Machine, saved: saved, plan: p, header: header,
		answerItems: map[string]string{}, made: map[string]entry{},
	}
}

// newRunID names the run that has been prepared. Any other name is for a lineage.
func (c *call) newRunID() string {
	id := c.newName("run")
	if c.nextRun != nil {
		c.run = c.nextRun
		c.nextRun = nil
		c.run.id = id
		c.run.beganAt = c.now()
		c.runs[id] = c.run
		c.noteRunElsewhere()
	}
	return id
}
