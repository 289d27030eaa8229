package statestore

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// unrevealedLock stands for the ID of a lock whose backend tells none.
const unrevealedLock = "unknown"

// Holder implements [guard.Store]. It waits as long as a plan would.
func (s *Store) Holder(ctx context.Context) error {
	deadline := time.Now().Add(s.Run.Inputs.LockTimeout())
	for {
		err := s.checkLock(ctx)
		if lock, held := errors.AsType[*exec.LockError](err); !held || lock.Left || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(min(3*time.Second, time.Until(deadline))):
		}
	}
}

// checkLock leaves alone a state that asking would create.
func (s *Store) checkLock(ctx context.Context) error {
	exists, err := s.selectWorkspace(ctx)
	if errors.Is(err, statefile.ErrDamaged) && !errors.Is(err, fault.StateLocked) {
		return nil // The driver has found a torn state, and no lock on it.
	}
	if !exists || err != nil || !s.driver.lockable() {
		return err
	}
	return s.driver.explain(ctx, s.At.Workspace, s.workdir.CheckLock(ctx))
}

// OutlivesHolder reports whether the state has a lock that a dead Terraform would leave behind.
func (s *Store) OutlivesHolder() bool {
	return s.At.Capabilities().Locking.Support == backend.Yes && !s.At.LockEndsWithHolder() && !s.At.Hosted()
}

// HeldLock returns the ID of the lock that somebody holds. It may run beside an apply.
func (s *Store) HeldLock(ctx context.Context) (string, error) {
	workdir, err := s.besideApply()
	if err != nil {
		return "", err
	}
	err = workdir.CheckLock(ctx)
	if lock, held := errors.AsType[*exec.LockError](err); held && !lock.Left && lock.ID != "" {
		return lock.ID, nil
	}
	return "", cmp.Or(err, errors.New("the backend shows no lock"))
}

// Free implements [guard.Store].
func (s *Store) Free(ctx context.Context, id string) error {
	err := s.Unlock(ctx, id)
	if lock, held := errors.AsType[*exec.LockError](err); held && !lock.Left && lock.ID != id {
		return nil
	}
	return err
}

// FreeLockOfKilled follows a plan or an apply. If its failure proves that Terraform has died with the
// lock, it frees that. Any trouble is only a notice, since the next call reports a lock that is left.
func (s *Store) FreeLockOfKilled(ctx context.Context, failure error) {
	died, proved := errors.AsType[*journal.DiedLockedError](failure)
	if !proved || !s.OutlivesHolder() || ctx.Err() != nil {
		return
	}
	lock, held := errors.AsType[*exec.LockError](s.checkLock(ctx))
	if !held || lock.Left || lock.ID == "" || !died.Owns(s.driver.lockDate(ctx, lock)) {
		return
	}
	if err := s.Free(ctx, lock.ID); err != nil {
		s.Run.Report.Notify(ctx, "the lock of the Terraform that has died stays: %v", err)
	}
}

func (genericDriver) lockDate(_ context.Context, lock *exec.LockError) time.Time { return lock.Created }

// Unlock frees the state's lock if that has the given ID.
func (s *Store) Unlock(ctx context.Context, id string) error { return s.driver.unlock(ctx, id) }

func (d genericDriver) unlock(ctx context.Context, id string) error {
	err := d.checkLock(ctx)
	held, locked := errors.AsType[*exec.LockError](err)
	switch {
	case !locked || held.Left:
		return err
	case d.At.LockEndsWithHolder():
		return fault.StateLocked.Errorf("the %s backend frees a lock as soon as its holder is gone, so that one is alive; end it: %w", d.At.Type, err)
	case d.active != d.Store: // Init itself has met the lock, as it made the default workspace's record.
		return d.beyondTerraform(location.DefaultWorkspace, err)
	case held.ID == "" && d.At.UnlockNeedsID():
		return d.beyondTerraform(d.At.Workspace, err)
	case held.ID == "" && id != unrevealedLock:
		return fault.StateLocked.Errorf("%w; the backend reveals no lock ID, so if that run is dead, unlock with the ID %q", err, unrevealedLock)
	case held.ID != "" && held.ID != id:
		return err
	}
	err = d.driver.forceUnlock(ctx, id)
	if same, locked := errors.AsType[*exec.LockError](err); locked && same.ID == id { // as on a record that is still being made
		return d.beyondTerraform(d.At.Workspace, err)
	} else if err != nil {
		return err
	}
	// Without an unlock_address the http backend only claims success.
	err = d.checkLock(ctx)
	if still, locked := errors.AsType[*exec.LockError](err); locked && !still.Left && still.ID == held.ID {
		return fault.StateLocked.Errorf("the backend has kept the lock; check its settings for unlocking: %w", err)
	} else if err != nil && (!locked || still.Left) {
		return err
	}
	d.Run.Report.Notify(ctx, "freed the lock %s", id)
	return nil
}

func (d genericDriver) forceUnlock(ctx context.Context, id string) error {
	return d.workdir.ForceUnlock(ctx, id)
}

// beyondTerraform is the error for a lock that no ID frees.
func (d genericDriver) beyondTerraform(workspace string, locked error) error {
	return fault.StateLocked.Errorf("%w. Terraform cannot free this lock by any ID, so if that run is dead, %s", locked, d.evaluated().LockRemoval(workspace))
}
