package guard

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

// ErrNoPlace is in the error for a backend that has no place beside the state, or a login
// that may not use it. Trying again will not cure that.
var ErrNoPlace = errors.New("the receipt cannot be kept beside the state")

// ReceiptPlace holds one encoded receipt.
type ReceiptPlace interface {
	// Get returns "" if there is none.
	Get(context.Context) (string, error)
	Put(ctx context.Context, receipt string) error
	// Delete removes all that is in the place, or else empties it.
	Delete(context.Context) error
}

// Beside is the place beside a state, in the same backend. The zero value is for a call that needs none.
type Beside struct {
	Receipt ReceiptPlace
	// Recordings is nil unless the place can be a whole stash.
	Recordings recording.Storage
	// ReadOnly is set for a call that is to write no receipt there.
	ReadOnly bool
}

// checkBeside is the check of a call that keeps the receipt beside the state.
func (g *Guard) checkBeside(ctx context.Context, store Store) (Checked, error) {
	if err := g.joinBeside(ctx, store); err != nil {
		return Checked{}, err
	}
	checked, err := g.check(ctx, store)
	if (checked.unknown != nil || errors.Is(err, errOverlapped)) && g.beside != nil {
		// The run may have ended on another machine while this call waited for its lock.
		known := g.ledger.Receipt
		if err := g.joinBeside(ctx, store); err != nil {
			return Checked{}, err
		}
		if !g.ledger.Receipt.Equal(known) {
			checked, err = g.check(ctx, store)
		}
	}
	if err != nil && checked.unknown == nil {
		g.leaveBeside()
	}
	return checked, err
}

// joinBeside learns what the receipt beside the state says, and makes that place the stash.
func (g *Guard) joinBeside(ctx context.Context, store Store) error {
	g.leaveBeside()
	beside, err := store.Beside(ctx)
	var found ledger.Receipt
	var isAnothers bool
	if err == nil && beside.Receipt != nil {
		found, isAnothers, err = g.readBeside(ctx, beside.Receipt)
	}
	if errors.Is(err, ErrNoPlace) {
		g.doWithoutBeside(ctx, err)
		return nil
	}
	if err != nil || beside.Receipt == nil {
		return err
	}
	if isAnothers {
		// What it says of the state is true all the same, but only of use to the state's next owner.
		state, err := store.Read(ctx)
		if err != nil || errors.Is(g.Inspect(state), fault.StateOwned) {
			return err
		}
	}
	g.ledger = g.ledger.JoinBeside(g.given, found)
	g.Stashed = StashedReceipts{besideName: found}
	g.beside = beside.Receipt
	g.besideInUse = g.besideInUse || found.Sequence > 0
	g.Recordings.Stash = beside.Recordings
	if !beside.ReadOnly {
		g.Receipts = besideReceipts{g, beside.Receipt}
	}
	return nil
}

// leaveBeside keeps the call from writing beside a state that is not known to be its own.
func (g *Guard) leaveBeside() {
	g.beside = nil
	g.noPlace = nil
	g.Receipts = nil
	g.Recordings.Stash = nil
}

// doWithoutBeside goes on without that place, and keeps the reason for an apply that needs it.
func (g *Guard) doWithoutBeside(ctx context.Context, why error) {
	g.leaveBeside()
	g.noPlace = why
	g.Notify(ctx, why.Error())
}

func (g *Guard) readBeside(ctx context.Context, place ReceiptPlace) (_ ledger.Receipt, isAnothers bool, err error) {
	text, err := place.Get(ctx)
	if err != nil {
		return ledger.Receipt{}, false, err
	}
	receipt, isAnothers, err := g.ledger.Adopt(text)
	if err != nil && !errors.Is(err, ledger.ErrNewerFormat) {
		err = fault.Invalid.Errorf("the receipt beside the state, whose name ends in tfsafe, is damaged: restore it, or delete it")
	}
	return receipt, isAnothers, err
}

// besideName stands for the name of the one receipt that is beside a state.
const besideName = "beside"

// besideReceipts is the place beside a state as a [ReceiptStash].
type besideReceipts struct {
	guard *Guard
	place ReceiptPlace
}

func (b besideReceipts) GetReceipts(ctx context.Context) (StashedReceipts, error) {
	receipt, _, err := b.guard.readBeside(ctx, b.place)
	return StashedReceipts{besideName: receipt}, err
}

// ReplaceReceipts keeps what another machine has put there during this call. If that one may be
// creating objects, or has taken this run for dead, the plan of this call is not to be applied.
func (b besideReceipts) ReplaceReceipts(ctx context.Context, old StashedReceipts, with ledger.Receipt) (string, error) {
	if !b.guard.besideInUse && b.guard.ledger.TracksNothing() {
		return besideName, nil // The place need not be made for a receipt that has nothing to tell.
	}
	latest, _, err := b.guard.readBeside(ctx, b.place)
	if err != nil {
		return "", err
	}
	apply := b.guard.ledger.Apply
	run, _ := b.guard.ledger.UnsettledRun(apply.Run)
	passesForSettled := latest.HasSettled(apply.Run) || latest.HasForgotten(run)
	if apply.Stage == ledger.Prepared && (latest.HasRunUnknownTo(with) || passesForSettled) {
		return "", fault.Failed.Wrap(ErrStalePlan)
	}
	if !latest.Equal(old.merged()) {
		with = latest.Merge(with)
	}
	b.guard.besideInUse = true
	return besideName, b.place.Put(ctx, with.Encode())
}

// stashBeforeApply stores the receipt that names the run. Beside the state that costs commands, so
// it is left out if the run creates nothing and has no recording there.
func (g *Guard) stashBeforeApply(ctx context.Context, run string) error {
	if !g.KeepsBeside {
		err := g.StashReceipt(ctx)
		if err == nil {
			g.dropInherited(ctx)
		}
		return err
	}
	creates := g.ledger.Receipt.MayCreate(run)
	if !creates && g.Recordings.Stash == nil {
		return nil
	}
	err := g.StashReceipt(ctx)
	if errors.Is(err, ErrNoPlace) {
		g.doWithoutBeside(ctx, err)
		err = nil
	}
	if g.noPlace != nil && creates {
		return fault.Invalid.Errorf("a kill could have objects created twice, since %s. "+
			"Or keep the receipt elsewhere, with Stash (--stash) or Checkpoint", g.noPlace.Error())
	}
	return err
}

// takeReceiptAlong ends a move. The source's receipt goes only once the destination has it, and
// only if it tells of no apply since it was atSource.
func (g *Guard) takeReceiptAlong(ctx context.Context, from Store, atSource ledger.Receipt) error {
	if !g.KeepsBeside {
		return nil
	}
	err := g.StashReceipt(ctx)
	if errors.Is(err, ErrNoPlace) {
		g.doWithoutBeside(ctx, err)
	} else if err != nil {
		return fmt.Errorf("the state has arrived, and its receipt has not, so repeat the move: %w", err)
	}
	old, err := from.Beside(ctx)
	var left ledger.Receipt
	if err == nil && old.Receipt != nil {
		left, _, err = g.readBeside(ctx, old.Receipt)
	}
	switch {
	case errors.Is(err, ErrNoPlace):
		return nil
	case err != nil || old.Receipt == nil:
		return err
	case left.HasLaterRunThan(atSource) && left.HasLaterRunThan(g.ledger.Receipt):
		return errOverlapped
	}
	if err := g.deleteBeside(ctx, old.Receipt); err != nil {
		g.Notify(ctx, fmt.Sprint("the receipt beside the old state stays: ", err))
	}
	// The two places may be one, so the call stores the receipt once more as it ends.
	g.Stashed = nil
	return nil
}

func (g *Guard) deleteBeside(ctx context.Context, place ReceiptPlace) error {
	err := place.Delete(ctx)
	if errors.Is(err, ErrNoPlace) {
		g.Notify(ctx, fmt.Sprint("any receipt beside the state stays: ", err))
		return nil
	}
	return err
}
