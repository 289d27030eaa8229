package location

import (
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// HostedWorkspace is the name that a hosted backend's service knows the workspace by.
func (l *Location) HostedWorkspace() string {
	if name := l.Setting("workspaces.name"); name != "" {
		return name
	}
	prefix := l.Setting("workspaces.prefix")
	return prefix + strings.TrimPrefix(l.Workspace, prefix)
}

// WorkspaceTags returns a cloud block's tags: a list of names, a map, or nil.
func (l *Location) WorkspaceTags() any { return nested(l.all["workspaces"])["tags"] }

// LeavesWorkspaceOpen reports whether a cloud block has neither a name nor tags.
func LeavesWorkspaceOpen(block map[string]any) bool {
	workspaces := nested(block["workspaces"])
	return workspaces["name"] == nil && workspaces["tags"] == nil
}

// chooseHosted settles the workspace. Left to itself, Terraform would take whichever
// one happens to be alone in matching the tags or the prefix.
func (l *Location) chooseHosted(ownBlock bool) error {
	switch name := l.Setting("workspaces.name"); {
	case l.Type == "cloud" && name != "":
		l.Workspace = name
	case l.Workspace == DefaultWorkspace && (l.Type == "cloud" || l.Setting("workspaces.prefix") != ""):
		return fault.Invalid.Errorf("the %s backend has no default workspace, and its settings give none by a constant name: "+
			"set Workspace (--workspace)", l.Type)
	case l.Type == "cloud" && !ownBlock && LeavesWorkspaceOpen(l.all):
		// TF_WORKSPACE would do the same, but every script would inherit it.
		workspaces := map[string]any{"name": l.Workspace}
		if project := l.Setting("workspaces.project"); project != "" {
			workspaces["project"] = project
		}
		l.set("workspaces", workspaces)
	}
	return nil
}

// nested returns the content of a block, which JSON may also give as a list of one.
func nested(value any) map[string]any {
	if list, ok := value.([]any); ok && len(list) == 1 {
		value = list[0]
	}
	block, _ := value.(map[string]any)
	return block
}
