package engine

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Selected is what plain Terraform would work on, going by the user's shell and directory.
// Only the command line has one. Fields are empty where a flag has settled the matter.
type Selected struct {
	// Workspace is selected by what By names.
	Workspace, By string
	// Backend is the one that init has recorded in DataDir.
	Backend statefile.Backend
	DataDir string
}

// WorkspaceError is for a selected workspace that exists, and would not be used.
func (s Selected) WorkspaceError() error {
	return fault.Invalid.Errorf("%s selects the workspace %q, and tfsafe goes only by its flag: pass --workspace %s, or --workspace default",
		s.By, s.Workspace, s.Workspace)
}

type selectedKey struct{}

// WithSelected makes calls refuse to work on another state than the selected one.
func WithSelected(ctx context.Context, selected Selected) context.Context {
	return context.WithValue(ctx, selectedKey{}, selected)
}

// SelectedIn returns the zero value if there is none.
func SelectedIn(ctx context.Context) Selected {
	selected, _ := ctx.Value(selectedKey{}).(Selected)
	return selected
}
