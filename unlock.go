package tfsafe

import (
	"context"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine"
)

// Unlock frees the state's lock if, when it looks, that lock has the given ID. Call
// it only once the run that took the lock is dead. By itself tfsafe frees only
// a lock that it has noted as its own apply's, once it has proof of that apply's end.
//
// A state that is not locked is no error. A lock with another ID stays, and the
// error is [ErrStateLocked] with an [exec.LockError] that describes it; so the empty
// ID only asks who holds the lock. The ID "unknown" fits a lock whose backend does
// not reveal its ID.
func (e *Engine) Unlock(ctx context.Context, d Deployment, lockID string) error {
	_, err := e.do(ctx, d, engine.Maintaining, func(c *call, ctx context.Context) (Result, error) {
		stores, err := c.prepare(ctx, opening{orEmptyModule: true})
		if err != nil {
			return Result{}, err
		}
		store, err := stores.Open(ctx, d.Backend, d.Workspace)
		if err != nil {
			return Result{}, err
		}
		return Result{}, store.Unlock(ctx, strings.TrimSpace(lockID))
	})
	return err
}
