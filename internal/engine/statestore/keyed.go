package statestore

import (
	"context"
	"errors"
	"maps"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// keyedDriver is for backends that keep each workspace under a key, and whose listings can leave one out
// without a word: s3 passes over a listing that is denied, consul filters it by the token's rights, and cos reads one page.
type keyedDriver struct{ genericDriver }

// hasWorkspace asks for the state's object itself, if the listing does not show it.
func (d keyedDriver) hasWorkspace(ctx context.Context) (bool, error) {
	if listed, err := d.genericDriver.hasWorkspace(ctx); listed || err != nil || d.knownAbsent {
		return listed, err
	}
	direct, err := d.asDefault()
	if err != nil {
		return false, err
	}
	state, err := direct.driver.read(ctx)
	if err != nil {
		return false, err
	}
	d.unlisted = state.Lineage != ""
	d.knownAbsent = !d.unlisted
	return d.unlisted, d.activate(ctx)
}

// asDefault opens the same object and lock as a default workspace, which these backends
// neither look for in a listing nor create when it is read.
func (d keyedDriver) asDefault() (*Store, error) {
	request := d.request
	request.Workspace = location.DefaultWorkspace
	request.Settings = map[string]any{}
	maps.Copy(request.Settings, d.request.Settings)
	request.Settings[d.At.KeySetting()] = d.evaluated().ObjectKey(d.At.Workspace)
	return d.open(request)
}

// unlock does without the listing too. For a workspace that is not in it, Terraform would
// first ask for the very lock that it is to free.
func (d keyedDriver) unlock(ctx context.Context, id string) error {
	if d.At.Workspace == location.DefaultWorkspace {
		return d.genericDriver.unlock(ctx, id)
	}
	if err := d.activate(ctx); err != nil {
		return err
	}
	direct, err := d.asDefault()
	if err != nil {
		return err
	}
	return direct.Unlock(ctx, id)
}

// explain adds what Terraform's s3 backend leaves unsaid.
func (d keyedDriver) explain(ctx context.Context, workspace string, err error) error {
	if rundir.Means(err, wording.DigestMismatch) {
		// Terraform has waited for a writer already, so another try would end the same way.
		return fault.Invalid.Errorf("the state in S3 does not match its digest in DynamoDB, as after a run that was killed between the two writes, "+
			"or after the state was deleted or restored. Terraform reads nothing until the digest is gone, and tfsafe then checks the state as usual. "+
			"Run: %s", d.evaluated().DigestRemoval(workspace))
	}
	// Under a customer's key, Terraform reads the lock file only when it is asked to free it.
	// It frees none but the one that is named, and no lock has this ID.
	if lock, held := errors.AsType[*exec.LockError](err); held && lock.ID == "" && !lock.Left && d.active == d.Store && d.At.Type == "s3" {
		refusal := d.workdir.ForceUnlock(ctx, unrevealedLock)
		if named, held := errors.AsType[*exec.LockError](refusal); held && named.ID != "" {
			return refusal
		}
	}
	return err
}
