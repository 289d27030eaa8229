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

// Workspaces lists the backend's workspaces, and changes nothing.
func (w *Workdir) Workspaces(ctx context.Context) (names []string, err error) {
	list, err := w.run(ctx, command{name: "workspace list", args: w.args([]string{"workspace", "list"}), otherwise: fault.BackendUnreachable})
	for line := range strings.Lines(string(list)) {
		// Warnings are printed here too. Only a name follows a mark or an indent, alone.
		if words := strings.Fields(line[1:]); len(words) == 1 && (line[0] == '*' || line[0] == ' ') {
			names = append(names, words[0])
		}
	}
	return names, err
}
