package hosted

import (
	"context"
	"crypto/md5" //nolint:gosec // the API's choice
	"errors"
	"fmt"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// SetLineage stores an empty state of that lineage and of serial 0, if check agrees while
// the lock is held. Terraform cannot: its first push makes up a lineage, and the
// service then refuses every other.
func (w *Workspace) SetLineage(ctx context.Context, lineage string, emptyState []byte, check func() error) (err error) {
	workspace, err := w.show(ctx)
	if err != nil {
		return err
	} else if workspace == nil {
		return fault.BackendUnreachable.Errorf("the workspace %s has just been deleted: call again", w)
	}
	// A request that is given up may still succeed, and leave the lock behind.
	ctx, at := context.WithoutCancel(ctx), w.client.api.JoinPath("workspaces", workspace.ID)
	if _, err := w.client.post(ctx, "locking "+w.String(), at.JoinPath("actions", "lock"), map[string]string{"reason": "Locked by tfsafe"}); err != nil {
		return err
	}
	defer func() {
		if unlockErr := w.unlock(ctx, workspace.ID, "unlock"); unlockErr != nil {
			err = errors.Join(err, fault.StateLocked.Errorf("the workspace is left locked, so unlock it with the lock ID %s: %w", w, unlockErr))
		}
	}()
	if err := check(); err != nil {
		return err
	}
	_, err = w.client.post(ctx, "starting the state of "+w.String(), at.JoinPath("state-versions"), document[any]{map[string]any{
		"type": "state-versions",
		"attributes": map[string]any{
			"lineage": lineage, "serial": 0, "force": true, "state": emptyState,
			"md5": fmt.Sprintf("%x", md5.Sum(emptyState)), //nolint:gosec // the API's choice
		},
	}})
	return err
}
