package simulation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// machine is a disk, and the call that is stalled on it, if any.
type machine struct {
	// name changes when the disk is lost.
	name    string
	items   items
	record  ledger.LocalFacts
	journal []string
	// journalUncut is whether the file system can vouch for the journal's end.
	journalUncut bool
	rescued      *state
	rescuedCut   bool
	// rescuedAfter is the world's foreignWrites when the state was rescued.
	rescuedAfter int

	resume func() (struct{}, bool)
}

// call is one reconcile. It is the guard's store and disk.
type call struct {
	*world
	machine *machine
	backend *backend
	step    step
	yield   func(struct{}) bool
	guard   *guard.Guard

	// statusVersion makes a write of the status fail if another came between, as in Kubernetes.
	statusVersion int
	accept        []string
	reached       map[point]int
	// staleState is what every read returns from now on, if it is set.
	staleState           *state
	staleReads, troubles int
	lastRead             *state
	documents            map[*statefile.State]*state

	runID, machineName string
	// header is nil unless its apply is recorded.
	header                     *recording.Header
	recorder                   *recording.Recorder
	begun, applying, lockNoted bool
	// applied is the state that its Terraform ended with.
	applied              *state
	ended, stalled       bool
	checked, accepted    bool
	deadTokensAtOutset   []string
	liveHolderThroughout *call
}

// crashed is the panic that ends a call on the spot.
type crashed struct{}

var errRefused = fault.BackendUnreachable.Errorf("refused")

func (c *call) upcoming(at point) mishap {
	for _, s := range c.step.strikes {
		if s.at == at && s.nth == c.reached[at] && !c.calm {
			return s.kind
		}
	}
	return ""
}

// reach returns the mishap that is due here, having dealt with a crash or a stall.
func (c *call) reach(at point) mishap {
	kind := c.upcoming(at)
	if c.reached[at]++; kind == "" {
		return ""
	}
	c.troubled, c.troubles = true, c.troubles+1
	c.struck(at, kind)
	c.muddled = c.muddled || kind == stall || kind == unlinkJournal || kind == staysStale
	if c.stalled = c.stalled || kind == stall; kind == crash || kind == stall && !c.yield(struct{}{}) {
		panic(crashed{})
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

// reconcile mirrors the root package's pipeline.
func (c *call) reconcile() error {
	ctx := context.Background()
	c.guard = guard.New(deploymentID, c.status, c.accept, c.machine.record, guard.Surroundings{
		Disk: c, Notify: c.notice, Pause: func(context.Context, time.Duration) {},
		Recordings: c.shelves(), Machine: c.machineName, Gone: c.gone, Recovered: func(context.Context, string, bool) {},
		Stashed: c.stashedReceipt, Receipts: c.receipts(),
		NewRunID: func() string {
			name := c.newName("run")
			if c.checked && !c.begun { // any other is for a lineage
				c.begun, c.runID, c.runs, c.appliers[name] = true, name, append(c.runs, name), c
			}
			return name
		},
	})
	err := c.attempt()
	if errors.Is(err, guard.ErrStalePlan) {
		err = c.attempt()
	}
	c.judge(err)
	_ = c.guard.StashReceipt(ctx)
	_ = c.write(atStatus, func() error { return c.storeStatus(c.guard.Receipt()) })
	return err
}

func (c *call) attempt() error {
	ctx := context.Background()
	checked, err := c.guard.Check(ctx, c)
	if err != nil {
		return err
	}
	if c.checked = true; c.backend.holder != nil {
		return fault.StateLocked
	}
	p := c.plan(c.lastRead, c.step.action == destroy)
	if c.step.action == observe || p.changesNothing() {
		return nil
	}
	if err := checked.Confirm(ctx); err != nil {
		return err
	}
	var planned []byte
	c.header, planned = c.toRecord(p)
	c.begun = false
	outcome, err := c.guard.Apply(ctx, checked, guard.Work{
		Intent: p.Intent, Recording: c.header, PlannedState: planned,
		Checkpoint: func(receipt ledger.Receipt) error {
			return c.write(atCheckpoint, func() error { return c.storeStatus(receipt) })
		},
		Apply: func(recorder *recording.Recorder) (guard.Ending, error) {
			c.recorder = recorder
			return c.apply(p)
		},
		OutputsDiffer: func(context.Context) bool { return true },
	})
	if c.begun = true; outcome.Succeeded {
		c.requireShown(c.documents[outcome.State.Document])
	}
	return err
}

func (c *call) storeStatus(receipt ledger.Receipt) error {
	if c.statusVersion != c.world.statusVersion {
		return errors.New("the status has changed")
	}
	if !receipt.Equal(c.status) {
		c.status, c.statusVersion, c.world.statusVersion = receipt, c.statusVersion+1, c.statusVersion+1
	}
	if c.checked && !c.accepted {
		c.deadTokens = append(c.deadTokens, slices.DeleteFunc(slices.Clone(c.accept), func(token string) bool {
			return c.tokens[token].reason == fault.OutcomeUnknown || c.tokens[token].reason == fault.StateNotSaved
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

func (c *call) show(s *state) guard.State {
	read := s.asRead(c.backend.name)
	c.documents[read.Document] = s
	return read
}

func (c *call) Read(context.Context) (guard.State, error) {
	kind := c.reach(atRead)
	switch c.lastRead = c.backend.state(); {
	case kind == refuse:
		return guard.State{}, errRefused
	case c.backend.torn: // only a local file tears, and that has no replica
		return c.show(&state{}), statefile.ErrDamaged
	case kind == staysStale && c.staleState == nil:
		c.staleState = c.backend.previous()
		fallthrough
	case c.staleState != nil:
		c.lastRead, c.staleReads = c.staleState, c.staleReads+3
	case kind == stale:
		c.lastRead, c.staleReads = c.backend.previous(), c.staleReads+1
	}
	return c.show(c.lastRead), nil
}

func (c *call) ReadFile(context.Context, string) (guard.State, error) {
	if c.machine.rescuedCut {
		return c.show(&state{}), statefile.ErrDamaged
	}
	return c.show(c.machine.rescued), nil
}

// Push follows "terraform state push".
func (c *call) Push(_ context.Context, next, _ guard.State) error {
	pushed := c.documents[next.Document].with(func(s *state) { s.lineage, s.serial, s.owner = next.Lineage, next.Serial, next.Owner })
	return c.write(atPush, func() error {
		switch now := c.backend.state(); {
		case c.backend.holder != nil:
			return fault.StateLocked
		case !c.backend.torn && !now.empty() && (now.lineage != pushed.lineage || now.serial > pushed.serial || now.serial == pushed.serial && !now.sameContent(pushed)):
			return errors.New("cannot overwrite that state")
		}
		// A documented limit: a push that was paused while its run was settled, or the file torn, restores an old state.
		isSettled := func(run ledger.Run) bool { return c.status.HasSettled(run.ID) }
		if c.stalled && (c.backend.torn || c.status.HasSettled(c.machine.record.Apply.Run) || slices.ContainsFunc(c.guard.Receipt().Runs, isSettled)) {
			c.letPassForStrays(pushed)
			c.tampered = true
		}
		c.backend.store(pushed)
		c.noteWrite(c.machine)
		return nil
	})
}

func (c *call) Holder(context.Context) error {
	if c.reach(atLockCheck) == refuse {
		return errRefused
	} else if c.backend.holder != nil {
		return fault.StateLocked
	}
	return nil
}

func (c *call) Save(record ledger.LocalFacts) error {
	return c.write(atSave, func() error {
		c.machine.record = record
		return nil
	})
}

func (c *call) Journal() (journal.Journal, error) {
	var reader journal.Reader
	for _, line := range c.machine.journal {
		reader.Line([]byte(line))
	}
	account := reader.Journal(c.machine.journalUncut)
	account.Found = c.machine.journal != nil
	return account, nil
}

func (c *call) RemoveJournal() {
	c.reach(atRemove)
	c.machine.journal, c.machine.journalUncut = nil, false
}

func (c *call) Rescued() string {
	if c.machine.rescued == nil {
		return ""
	}
	return "unsaved.tfstate"
}

func (c *call) RemoveRescued() error {
	c.reach(atRemove)
	c.machine.rescued = nil
	return nil
}

func (c *call) AbandonRescued() (string, error) { return "abandoned.tfstate", c.RemoveRescued() }
