package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine"
	engineplan "github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

// reconcile is the caller. It has the engine run a verb, and stores the receipt whatever the error is.
func (c *call) reconcile() error {
	ctx := context.Background()
	c.guard = guard.New(deploymentID, c.status, c.offeredTokens, c.machine.facts, c.surroundings())
	outcome, err := c.runVerb(ctx)
	c.judge(outcome, err)
	c.requireNothingRevived()
	if c.step.action == move && err == nil && c.backend() == c.source.backend {
		// The caller names the destination from now on.
		c.exemptMoveOfNothing()
		slices.Reverse(c.backends[:])
	}
	_ = c.guard.StashReceipt(ctx)
	if c.keepsBeside() {
		c.endBeside()
		return err
	}
	statusErr := c.write(atStatus, func() error { return c.storeStatus(c.guard.Receipt()) })
	if statusErr == nil && c.passedCheck {
		c.machine.untoldCheckAt = 0
	}
	return err
}

func (c *call) runVerb(ctx context.Context) (engine.Outcome, error) {
	verbs := &engine.Call{Guard: c.guard, Report: report.New(report.Listener{}, deploymentID, nil), Machine: c}
	verbs.ID = deploymentID
	verbs.StoreReceipt = c.checkpoint
	verbs.Approve = c.approve
	verbs.MaxAge = c.givenMaxAge
	switch {
	case c.step.action == observe:
		return verbs.Observe(ctx)
	case c.step.action == destroy:
		return verbs.Destroy(ctx)
	case c.step.action == move:
		return verbs.Move(ctx, engine.Destination{})
	case c.repair.to != "":
		return verbs.MoveInState(ctx, c.repair.from, c.repair.to)
	case c.repair.from != "":
		return verbs.RemoveFromState(ctx, []string{c.repair.from})
	default:
		return verbs.Deploy(ctx)
	}
}

// chooseImports returns the objects that the last incident names, or for some picks only the first of them.
func (w *world) chooseImports(pick int) map[string]*object {
	imports := w.namedStrays()
	if pick%3 == 0 && len(imports) > 1 {
		first := slices.Min(slices.Collect(maps.Keys(imports)))
		return map[string]*object{first: imports[first]}
	}
	return imports
}

func (c *call) surroundings() guard.Surroundings {
	around := guard.Surroundings{
		Disk:       disk{c},
		Recordings: recording.DiskAndStash{Disk: storage{c, c.machine.items, atNote}},
		Site:       c.machine.site,
		Gone:       func(_ context.Context, name string) (bool, error) { return c.isGone(name), nil },
		Recovered:  func(context.Context, string, bool) {},
		Notify:     c.notice,
		Pause:      func(context.Context, time.Duration) {},
		NewRunID:   c.newRunID,

		KeepsBeside: c.keepsBeside(),
	}
	if c.stash != nil {
		stash := storage{c, c.stash, atStash}
		around.Recordings.Stash = stash
		around.Receipts = stash
		around.Stashed = maps.Clone(c.stashedReceipts)
	}
	return around
}

func (c *call) notice(_ context.Context, message string) {
	if rest, ok := strings.CutPrefix(message, "going on, as "); ok {
		token, _, _ := strings.Cut(rest, " ")
		c.requireOwnToken(token)
	}
	if strings.Contains(message, " were accepted, ") {
		c.previewed = true
	}
}

func (c *call) approve(_ context.Context, saved *engineplan.Saved, _ func(context.Context) error) error {
	if c.reach(atApproval) == refuse {
		return errors.New("not now")
	}
	c.approved = saved
	if c.repair.from != "" {
		// The engine prepares a repair by itself, so this is the model's last news of it.
		c.prepareRun(saved, nil, nil)
		c.decidedAt = c.now()
	}
	return nil
}

func (c *call) checkpoint(_ context.Context, receipt ledger.Receipt) error {
	if c.keepsBeside() {
		return nil
	}
	return c.write(atCheckpoint, func() error {
		c.run.checkpointed = true
		return c.storeStatus(receipt)
	})
}

func (c *call) notePassedCheck() {
	if c.previewed {
		return
	}
	c.passedCheck = true
	c.machine.untoldCheckAt = c.startedAt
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
	c.noteReceiptKept()
	return nil
}

// noteReceiptKept is for a call whose receipt every later one will get.
func (c *call) noteReceiptKept() {
	if !c.passedCheck {
		return
	}
	c.statusCheckedAt = max(c.statusCheckedAt, c.startedAt)
	if !c.acceptedState {
		c.deadTokens = append(c.deadTokens, slices.DeleteFunc(slices.Clone(c.offeredTokens), func(token string) bool {
			reason := c.tokens[token].reason
			return reason == fault.OutcomeUnknown || reason == fault.StateNotSaved
		})...)
	}
}
