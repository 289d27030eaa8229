package exec

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// PullState returns the state's JSON, secrets included. Where there is no state,
// backends return nothing, or an empty state with or without a lineage.
func (w *Workdir) PullState(ctx context.Context) ([]byte, error) {
	return w.run(ctx, command{name: "state pull", args: w.moduleArgs([]string{"state", "pull"}), otherwise: fault.BackendUnreachable})
}

// PushState stores the state in the file at path. It fails rather than replace a
// later state, or an unrelated one that is not empty.
func (w *Workdir) PushState(ctx context.Context, path string) error {
	_, err := w.run(ctx, command{
		name: "state push", args: w.moduleArgs([]string{"state", "push"}, w.lockTimeout(), "--", path), otherwise: fault.BackendUnreachable,
	})
	return err
}

// OverwriteState is like [Workdir.PushState], but takes no lock and replaces any state.
func (w *Workdir) OverwriteState(ctx context.Context, path string) error {
	_, err := w.run(ctx, command{
		name: "state push", args: w.moduleArgs([]string{"state", "push"}, "-force", "-lock=false", "--", path), otherwise: fault.BackendUnreachable,
	})
	return err
}

// RemoveFromState runs "state rm". backup is where a local state is copied first. If it is
// empty, Terraform makes a new file each time.
func (w *Workdir) RemoveFromState(ctx context.Context, backup string, addresses ...string) error {
	return w.repairState(ctx, "rm", backup, addresses...)
}

// MoveInState runs "state mv". backup is as for [Workdir.RemoveFromState].
func (w *Workdir) MoveInState(ctx context.Context, backup, from, to string) error {
	return w.repairState(ctx, "mv", backup, from, to)
}

func (w *Workdir) repairState(ctx context.Context, verb, backup string, addresses ...string) error {
	args := w.moduleArgs([]string{"state", verb}, slices.Concat([]string{w.lockTimeout(), "-backup=" + cmp.Or(backup, "-"), "--"}, addresses)...)
	_, err := w.run(ctx, command{name: "state " + verb, args: args, forPeople: true})
	return err
}

// SelectWorkspace makes later commands use the named workspace. It does not ask
// the backend, and some backends create a workspace at its first use.
func (w *Workdir) SelectWorkspace(name string) error {
	if name == "default" {
		if err := os.Remove(w.dataFile("environment")); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(w.dataFile(""), 0o700); err != nil {
		return err
	}
	return os.WriteFile(w.dataFile("environment"), []byte(name), 0o600)
}

// CreateWorkspace creates the named workspace unless it exists, and selects it.
func (w *Workdir) CreateWorkspace(ctx context.Context, name string) error {
	exists := false
	_, err := w.run(ctx, command{
		name: "workspace new", args: w.args([]string{"workspace", "new"}, "--", name), otherwise: fault.BackendUnreachable,
		inspect: func(failed *Error) { exists = failed.means(wording.WorkspaceExists) },
	})
	if err != nil && !exists {
		return err
	}
	return w.SelectWorkspace(name)
}
