package guard

import (
	"context"
	"fmt"
)

// TornFile is a local state that is empty or half written.
type TornFile struct {
	// Backup is the copy that Terraform keeps of an earlier version. It is empty if none can be read.
	Backup State
	// Restore puts that copy in the file's place, and Clear leaves no state there. Both keep a file that
	// has become whole, and fail with StateLocked while a Terraform is at work on it.
	Restore, Clear func() error
}

// mendTorn undoes the harm of a kill in the midst of a write of a local state. Where that is not
// safe it does nothing, and the check then finds the state lost or damaged.
func (g *Guard) mendTorn(ctx context.Context, store Store) error {
	if len(g.ledger.Receipt.Runs) == 0 {
		return nil
	}
	file := store.Torn(ctx)
	if file == nil || !g.ledger.MayHaveTorn(file.Backup.Backend) {
		return nil
	}
	// What this call knows of the state may be out of date, and the file torn by a later apply.
	for _, run := range g.ledger.Receipt.Runs {
		if err := g.requireNoNewsOf(ctx, run.ID); err != nil {
			return err
		}
	}
	var err error
	switch {
	case g.ledger.CanGoBackTo(file.Backup.Snapshot):
		err = g.commit(g.ledger.GoingBack())
		if err == nil {
			err = file.Restore()
		}
	case !g.ledger.Receipt.State.HasObjects:
		err = file.Clear()
	}
	if err != nil {
		return fmt.Errorf("mending a state that an apply has left empty or half written: %w", err)
	}
	return nil
}
