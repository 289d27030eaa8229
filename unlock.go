package tfsafe

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/kubestate"
)

// unrevealedLock stands for the ID of a lock whose backend tells none.
const unrevealedLock = "unknown"

// Unlock frees the state's lock if, when it looks, that lock has the given ID. Call
// it only once the run that took the lock is dead: tfsafe cannot tell, and so never
// frees a lock by itself.
//
// A state that is not locked is no error. A lock with another ID stays, and the
// error is [ErrStateLocked] with an [exec.LockError] that describes it; so the empty
// ID only asks who holds the lock. The ID "unknown" fits a lock whose backend does
// not reveal its ID.
func (e *Engine) Unlock(ctx context.Context, d Deployment, lockID string) error {
	_, err := e.do(ctx, d, maintaining, func(r *run, ctx context.Context) error { return r.unlock(ctx, strings.TrimSpace(lockID)) })
	return err
}

func (r *run) unlock(ctx context.Context, id string) error {
	if err := r.steps(ctx, r.ensureBinary, r.prepareModuleOrStandIn, r.locateState); err != nil {
		return err
	}
	if r.location.Type == "kubernetes" {
		cluster, err := r.cluster()
		if err == nil {
			return r.unlockLease(ctx, cluster, id)
		} else if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		r.notify(ctx, "unlocking through Terraform: %v", err)
	}
	if err := r.steps(ctx, r.initialize, r.selectWorkspace); err != nil {
		return err
	}

	err := r.checkLock(ctx)
	held, locked := errors.AsType[*exec.LockError](err)
	switch {
	case !locked || held.Left:
		return err
	case r.location.LockEndsWithHolder():
		return fault.StateLocked.Errorf("the %s backend frees a lock as soon as its holder is gone, so that one is alive; end it: %w", r.location.Type, err)
	case held.ID == "" && id != unrevealedLock:
		return fault.StateLocked.Errorf("%w; the backend reveals no lock ID, so if that run is dead, unlock with the ID %q", err, unrevealedLock)
	case held.ID != "" && held.ID != id:
		return err
	}
	if err := r.workdir.ForceUnlock(ctx, id); err != nil {
		return err
	}
	// Without an unlock_address the http backend only claims success.
	err = r.checkLock(ctx)
	if still, locked := errors.AsType[*exec.LockError](err); locked && !still.Left && still.ID == held.ID {
		return fault.StateLocked.Errorf("the backend has kept the lock; check its settings for unlocking: %w", err)
	} else if err != nil && (!locked || still.Left) {
		return err
	}
	r.notify(ctx, "freed the lock %s", id)
	return nil
}

// checkLock leaves alone a state that asking would create.
func (r *run) checkLock(ctx context.Context) error {
	if _, err := os.Stat(r.location.File); r.workspaceMissing || r.location.File != "" && errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return r.workdir.CheckLock(ctx)
}

// unlockLease does without init, which a held Lease blocks until there is a Secret.
func (r *run) unlockLease(ctx context.Context, cluster *kubestate.Client, id string) error {
	var other error
	for _, workspace := range r.touchedWorkspaces() {
		record, err := cluster.Record(ctx, workspace)
		switch lock := record.Lock; {
		case err != nil:
			return err
		case lock.ID == "":
		case lock.ID == id:
			if err = cluster.Unlock(ctx, lock); err == nil {
				r.notify(ctx, "freed the lock %s", id)
			}
			return err
		case other == nil && (workspace == r.location.Workspace || !record.HasState()):
			other = leaseError(lock)
		}
	}
	return other
}

func leaseError(lock kubestate.Lock) error {
	return fault.StateLocked.Wrap(&exec.LockError{ID: lock.ID, Who: lock.Who, Operation: lock.Operation, Created: lock.Created})
}

// cluster fails with [errors.ErrUnsupported] if only Terraform can reach it.
func (r *run) cluster() (*kubestate.Client, error) {
	if r.computedBackend {
		return nil, errComputedBackend
	}
	return kubestate.New(kubestate.Config{Location: r.location, Env: r.env, Dir: r.copy.Root()})
}
