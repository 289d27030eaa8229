package hosted

import (
	"context"
	"errors"
	"net/http"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// ForceUnlock frees the lock, whoever holds it. Terraform before 1.7 refuses to, unless the
// workspace is set to its very version.
func (w *Workspace) ForceUnlock(ctx context.Context) error {
	workspace, err := w.show(ctx)
	if err != nil || workspace == nil {
		return err
	}
	return w.unlock(ctx, workspace.ID, "force-unlock")
}

// unlock tries again as Terraform does. The service answers 400 while it is still taking in the last state.
func (w *Workspace) unlock(ctx context.Context, id, action string) error {
	at := w.client.api.JoinPath("workspaces", id, "actions", action)
	_, err := w.client.post(ctx, "unlocking "+w.String(), at, struct{}{},
		http.StatusBadRequest, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
	if errors.Is(err, fault.StateLocked) { // The conflict is that the lock has gone already.
		return nil
	}
	return err
}
