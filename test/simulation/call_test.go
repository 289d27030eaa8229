package simulation

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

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

	// These are as they were when the call started.
	startedAt          moment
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
	documents       map[*statefile.State]*state

	// run is its latest apply, or nil.
	run *run
	// nextRun is an apply that is about to be given its ID.
	nextRun *run

	applying, ended, dead bool
	// passedCheck is set once the state has passed, and acceptedState if that took a token.
	passedCheck, acceptedState bool
}

// run is what really happened in an apply, for the invariants to compare with what tfsafe makes of it.
type run struct {
	id          string
	call        *call
	machineName string
	beganAt     moment
	plan        *plan
	// header is nil unless the apply is recorded.
	header *recording.Header
	// answerItems names the answer of each create that has asked to begin, and made holds the objects
	// that were answered. Both go by the address as a receipt shows it.
	answerItems map[string]string
	made        map[string]entry
	// finalState is the one that Terraform ended with.
	finalState *state
	// versionsAtEnd is how many versions the backend had when Terraform ended.
	versionsAtEnd int

	checkpointed, savedInterim, lockNoted, journalLost bool
	// discardedEarly is set if another call has deleted its recording before its checkpoint.
	discardedEarly bool
	// settlementLost is set if a record that had it as settled has been lost.
	settlementLost bool
	// givenUp is set once a person has accepted that its answers are not stored.
	givenUp bool
}

// crashed is the panic that ends a call on the spot.
type crashed struct{}

var errRefused = fault.BackendUnreachable.Errorf("refused")

// start runs a call until it ends or pauses.
func (w *world) start(s step, m *machine) {
	c := &call{
		world: w, step: s, machine: m,
		startedAt: w.now(), seenStatusVersion: w.statusVersion, seenStatusCheck: w.statusCheckedAt,
		offeredTokens: w.accept, deadTokensAtOutset: w.deadTokens,
		visits: map[point]int{}, documents: map[*statefile.State]*state{},
	}
	holder := w.backend().holder
	if holder != nil && holder.applying {
		c.liveHolder = holder
	}
	m.resume, m.abandon = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			c.ended = true
			c.applying = false
			cause := recover()
			if cause != nil && cause != (crashed{}) {
				panic(cause)
			}
		}()
		c.pause = yield
		w.lastError = c.reconcile()
	})
	m.goOn()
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

func (c *call) surroundings() guard.Surroundings {
	around := guard.Surroundings{
		Disk:       disk{c},
		Recordings: recording.DiskAndStash{Disk: storage{c, c.machine.items, atNote}},
		Machine:    c.machine.name,
		Gone:       func(_ context.Context, name string) (bool, error) { return c.isGone(name), nil },
		Recovered:  func(context.Context, string, bool) {},
		Notify:     c.notice,
		Pause:      func(context.Context, time.Duration) {},
		NewRunID:   c.newRunID,
	}
	if c.stash != nil {
		stash := storage{c, c.stash, atStash}
		around.Recordings.Stash = stash
		around.Receipts = stash
		around.Stashed = c.stashedReceipt
	}
	return around
}

// prepareRun is for the moment before the guard begins an apply.
func (c *call) prepareRun(p *plan, header *recording.Header) {
	c.nextRun = &run{call: c, machineName: c.machine.name, plan: p, header: header, answerItems: map[string]string{}, made: map[string]entry{}}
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
	}
	return id
}

func (c *call) reconcile() error {
	c.guard = guard.New(deploymentID, c.status, c.offeredTokens, c.machine.facts, c.surroundings())
	s := &store{call: c, backend: c.backend()}
	err := s.attempt()
	if errors.Is(err, guard.ErrStalePlan) {
		err = s.attempt()
	}
	c.judge(err)
	_ = c.guard.StashReceipt(context.Background())
	if c.write(atStatus, func() error { return c.storeStatus(c.guard.Receipt()) }) == nil && c.passedCheck {
		c.machine.untoldCheckAt = 0
	}
	return err
}

func (s *store) attempt() error {
	ctx := context.Background()
	checked, err := s.guard.Check(ctx, s)
	if err != nil {
		return err
	}
	s.passedCheck = true
	s.machine.untoldCheckAt = s.startedAt
	if s.backend.holder != nil {
		return fault.StateLocked
	}
	p := s.plan(s.lastReading().answer, s.step.action == destroy)
	if s.step.action == observe || p.changesNothing() {
		return nil
	}
	if err := checked.Confirm(ctx); err != nil {
		return err
	}
	header, plannedState := s.toRecord(p)
	s.prepareRun(p, header)
	outcome, err := s.guard.Apply(ctx, checked, guard.Work{
		Intent: p.Intent, Recording: header, PlannedState: plannedState,
		Checkpoint: func(receipt ledger.Receipt) error {
			return s.write(atCheckpoint, func() error {
				s.run.checkpointed = true
				return s.storeStatus(receipt)
			})
		},
		Apply:         func(recorder *recording.Recorder) (guard.Ending, error) { return s.apply(p, recorder) },
		OutputsDiffer: func(context.Context) bool { return true },
	})
	if outcome.Succeeded {
		s.requireShown(s.documents[outcome.State.Document])
	}
	return err
}

// storeStatus fails if another write has come since the status was read, as it does in Kubernetes.
func (c *call) storeStatus(receipt ledger.Receipt) error {
	if c.seenStatusVersion != c.statusVersion {
		return errors.New("the status has changed")
	}
	if !receipt.Equal(c.status) {
		c.status = receipt
		c.statusVersion++
		c.seenStatusVersion++
	}
	if !c.passedCheck {
		return nil
	}
	c.statusCheckedAt = max(c.statusCheckedAt, c.startedAt)
	if !c.acceptedState {
		c.deadTokens = append(c.deadTokens, slices.DeleteFunc(slices.Clone(c.offeredTokens), func(token string) bool {
			reason := c.tokens[token].reason
			return reason == fault.OutcomeUnknown || reason == fault.StateNotSaved
		})...)
	}
	return nil
}

func (c *call) notice(_ context.Context, message string) {
	if rest, ok := strings.CutPrefix(message, "going on, as "); ok {
		token, _, _ := strings.Cut(rest, " ")
		c.requireOwnToken(token)
	}
}
