package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

// deletesAtOnce keeps a distant stash from adding a round trip for each answer to the end of an apply.
const deletesAtOnce = 50

// newGuard joins the caller's receipt with those in Dir and in the stash.
func (t *turn) newGuard(ctx context.Context, given ledger.Receipt) (_ *guard.Guard, err error) {
	around := guard.Surroundings{
		Disk:       t.dir,
		Recordings: recording.DiskAndStash{Disk: t.dir.Recordings(), DeletesAtOnce: deletesAtOnce},
		Site:       t.dir.Site(t.engine.config.Machine),
		Gone:       t.engine.config.MachineGone,
		Recovered:  t.Report.Recovered,
		Notify:     func(ctx context.Context, message string) { t.Report.Notify(ctx, "%s", message) },
		NewRunID:   newName,
		Pause:      pause,
	}
	around.KeepsBeside = t.KeepsReceiptBeside()
	if t.Stash != nil {
		stash := ownStash{t.Stash, t.ID}
		around.Recordings.Stash = stash
		around.Receipts = stash
		if around.Stashed, err = stash.GetReceipts(ctx); err != nil {
			return nil, err
		}
	}
	stored, err := t.dir.Load()
	damaged := errors.Is(err, rundir.ErrDamagedRecord)
	switch {
	case damaged && (t.Receipt != "" || len(around.Stashed) > 0):
		t.Report.Notify(ctx, "%v: going by the caller's receipt", err)
	case damaged:
		return nil, fault.Invalid.Errorf("%w: pass the deployment's receipt, or delete the file", err)
	case err != nil:
		return nil, err
	}
	return guard.New(t.ID, given, t.Accept, stored, around), nil
}

// newName returns a name that nothing else has, and that fits into the name of a stash's item.
func newName() string { return strings.ToLower(rand.Text()[:12]) }

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// checkpoint gives the receipt to the caller's Checkpoint, if there is one.
func (t *turn) checkpoint(ctx context.Context, receipt ledger.Receipt) error {
	if t.Checkpoint == nil {
		return nil
	}
	return t.Checkpoint(ctx, receipt.Encode())
}
