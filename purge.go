package tfsafe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/backendhttp"
	"github.com/tfsafe/tfsafe/internal/state/kubestate"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

var errComputedBackend = fmt.Errorf("the backend block uses variables, which only OpenTofu evaluates: %w", errors.ErrUnsupported)

// Purge removes what [Engine.Destroy] leaves: the empty state, where the backend
// allows that, and the deployment's files under Dir. A notice tells of a record that
// stays. It can be repeated, and needs neither the source nor the Dir of earlier calls.
//
// It removes nothing unless the state passes the usual checks, is not locked, and is
// empty; one that is not empty is [ErrInvalid]. Pass the receipt that Destroy
// returned: to an earlier one, the purged state is a lost one.
func (e *Engine) Purge(ctx context.Context, d Deployment) error {
	_, err := e.do(ctx, d, maintaining, (*run).purge)
	return err
}

func (r *run) purge(ctx context.Context) error {
	if err := r.ensureBinary(ctx); err != nil {
		return err
	}
	if err := r.prepareModuleOrStandIn(ctx); err != nil {
		if ctx.Err() != nil || r.receipt.Objects || r.receipt.Run != "" || r.hasUnsavedState() {
			return err
		}
		r.notify(ctx, "leaving any record in the backend, since only the module says where it is: %v", err)
		return r.steps(ctx, r.checkLocalStates, r.removeFiles)
	}
	if err := r.steps(ctx, r.locateState, r.initialize, r.checkState, r.checkEmpty, r.checkLocalStates); err != nil {
		return err
	}
	if err := r.removeRecord(ctx); errors.Is(err, errors.ErrUnsupported) {
		r.notify(ctx, "the empty state stays in the backend: %v", err)
	} else if err != nil {
		return err
	}
	return r.removeFiles(ctx)
}

func (r *run) checkEmpty(context.Context) error {
	if !r.state.Empty() {
		return fault.Invalid.Errorf("the state is not empty: destroy the deployment first")
	}
	return nil
}

// checkLocalStates protects those that the ID has under Dir from another workspace
// or an earlier backend.
func (r *run) checkLocalStates(context.Context) error {
	err := filepath.WalkDir(r.path("state"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, ".backup") || strings.HasSuffix(path, ".lock.info") ||
			r.location != nil && path == r.location.File {
			return err
		}
		if state, err := readLocalState(path); err != nil || state.HasObjects() {
			return fault.Invalid.Errorf("%s is a state that may still track objects: destroy them, or take that file away", path)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r *run) removeRecord(ctx context.Context) error {
	at := r.location
	if at.Type == "kubernetes" {
		if cluster, err := r.cluster(); err == nil {
			return r.removeSecretsAndLeases(ctx, cluster)
		} else if !errors.Is(err, errors.ErrUnsupported) || at.Workspace == location.DefaultWorkspace {
			return err
		}
	}
	// The state is read again, as a run may have ended since the first look.
	if err := r.steps(ctx, r.checkLock, r.readState, r.checkEmpty); err != nil {
		return err
	}
	switch {
	case r.workspaceMissing:
		return nil
	case at.File != "":
		return removeLocalState(at)
	case at.Hosted():
		return fmt.Errorf("a hosted workspace holds settings as well: %w", errors.ErrUnsupported)
	case at.Workspace != location.DefaultWorkspace:
		return r.workdir.DeleteWorkspace(ctx, at.Workspace)
	case at.Type == "http" && r.computedBackend:
		return errComputedBackend
	case at.Type == "http":
		return backendhttp.DeleteState(ctx, at, r.env)
	default:
		return fmt.Errorf("the %s backend cannot delete its default workspace: %w", at.Type, errors.ErrUnsupported)
	}
}

func removeLocalState(at *location.Location) error {
	for _, path := range []string{at.File + ".backup", at.File} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fault.BackendUnreachable.Wrap(err)
		}
	}
	if dir := filepath.Dir(at.File); at.Workspace != location.DefaultWorkspace && os.Remove(dir) == nil {
		_ = os.Remove(filepath.Dir(dir)) // unless it has other workspaces
	}
	return nil
}

// touchedWorkspaces are the deployment's, and the default one, which init creates.
func (r *run) touchedWorkspaces() []string {
	return slices.Compact([]string{r.location.Workspace, location.DefaultWorkspace})
}

// removeSecretsAndLeases takes no lock, which a host that dies would leave. It
// deletes only objects that have not changed since before it saw the state empty.
func (r *run) removeSecretsAndLeases(ctx context.Context, cluster *kubestate.Client) error {
	for _, workspace := range r.touchedWorkspaces() {
		record, err := cluster.Record(ctx, workspace)
		if err != nil {
			return err
		}
		own, state := workspace == r.location.Workspace, &statefile.State{}
		if record.HasState() {
			state, err = r.pullWorkspace(ctx, workspace)
		}
		switch {
		case !own && (err != nil || record.Lock.ID != "" || !state.Empty()):
			return ctx.Err() // it is somebody else's
		case err != nil:
			return err
		case record.Lock.ID != "":
			return leaseError(record.Lock)
		case !state.Empty():
			return fault.Invalid.Errorf("the state has just been filled again: destroy the deployment first")
		}
		if err := cluster.Delete(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) pullWorkspace(ctx context.Context, name string) (*statefile.State, error) {
	if err := r.workdir.SelectWorkspace(name); err != nil {
		return nil, err
	}
	data, err := r.workdir.PullState(ctx)
	if err != nil {
		return nil, err
	}
	return statefile.Parse(data)
}

func (r *run) removeFiles(context.Context) error {
	if err := os.RemoveAll(r.dir); err != nil {
		return err
	}
	// Once the lock's file is gone the next run can start, so that comes after every
	// cleanup but the first, which unlocks. Windows keeps a file that is open.
	r.cleanups = slices.Insert(r.cleanups, 1, func() { _ = os.Remove(r.dir + ".lock") })
	return nil
}
