package tfsafe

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

// newGuard joins the caller's receipt with those in Dir and in the stash.
func (c *call) newGuard(ctx context.Context, given ledger.Receipt) (*guard.Guard, error) {
	around := c.surroundings()
	if c.deployment.Stash != nil {
		stash := shelf{c.deployment.Stash, c.deployment.ID}
		stashed, err := stash.GetReceipt(ctx)
		if err != nil {
			return nil, err
		}
		around.Recordings.Stash, around.Receipts, around.Stashed = stash, stash, stashed
	}
	stored, err := c.dir.Load()
	switch damaged := errors.Is(err, rundir.ErrDamagedRecord); {
	case damaged && (c.deployment.Receipt != "" || around.Stashed.Sequence > 0):
		c.report.Notify(ctx, "%v: going by the caller's receipt", err)
	case damaged:
		return nil, fault.Invalid.Errorf("%w: pass the deployment's receipt, or delete the file", err)
	case err != nil:
		return nil, err
	}
	return guard.New(c.deployment.ID, given, c.deployment.Accept, stored, around), nil
}

func (c *call) surroundings() guard.Surroundings {
	return guard.Surroundings{
		Disk: c.dir, Recordings: recording.DiskAndStash{Disk: c.dir.Recordings()}, Machine: c.config.Machine, Recovered: c.report.recovered,
		Gone: func(ctx context.Context, machine string) (bool, error) {
			if c.config.MachineGone == nil {
				return false, nil
			}
			return c.config.MachineGone(ctx, machine)
		},
		Notify:   func(ctx context.Context, message string) { c.report.Notify(ctx, "%s", message) },
		NewRunID: func() string { return strings.ToLower(rand.Text()[:12]) },
		Pause: func(ctx context.Context, length time.Duration) {
			select {
			case <-ctx.Done():
			case <-time.After(length):
			}
		},
	}
}

// stashReceipt is for the end of a call, whose work stands even if this fails.
func (c *call) stashReceipt(ctx context.Context) {
	afterwards, stop := outlast(ctx, time.Second)
	defer stop()
	if err := c.guard.StashReceipt(afterwards); err != nil {
		c.report.Warn(ctx, Diagnostic{Warning: true, Summary: "The stash lacks the latest receipt", Detail: err.Error()})
	}
}
