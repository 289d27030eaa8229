package exec

import (
	"context"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// DeleteWorkspace selects the default workspace, and deletes the named one. It
// fails if that is locked or tracks any resource.
func (w *Workdir) DeleteWorkspace(ctx context.Context, name string) error {
	if err := w.SelectWorkspace("default"); err != nil {
		return err
	}
	_, err := w.run(ctx, command{
		name: "workspace delete", args: w.args([]string{"workspace", "delete"}, w.lockTimeout(), "--", name), otherwise: fault.BackendUnreachable,
	})
	return err
}

// openTofuWorkspaces passes the variables, which terraform-exec cannot.
func (w *Workdir) openTofuWorkspaces(ctx context.Context) (names []string, err error) {
	list, err := w.run(ctx, command{name: "workspace list", args: w.args([]string{"workspace", "list"}), otherwise: fault.BackendUnreachable})
	for line := range strings.Lines(string(list)) {
		if words := strings.Fields(strings.TrimPrefix(line, "*")); len(words) == 1 {
			names = append(names, words[0])
		}
	}
	return names, err
}
