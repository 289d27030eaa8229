package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// VersionChange has the fields of the root package's, which documents them.
type VersionChange struct{ Name, Before, After string }

// noteVersions compares the plan's versions with those that were last applied.
func (p *Planner) noteVersions(s *Saved) {
	stored := s.From.Document.Mark
	if len(stored.Providers) == 0 {
		stored.Providers = p.store.Receipt().Providers
	}
	next := p.store.Module.Mark()
	s.Versions = next.Versions()
	s.VersionChanges = versionChanges(stored, next)
	// A child that comes from no registry has no version, and plain Terraform records none at all.
	mayUpgradeUnnamed := p.run.Inputs.Given.Upgrades() && (next.Applied != stored.Applied && next.Applied != "" || stored.Owner == "")
	s.Upgrades = mayUpgradeUnnamed || NeedApproval(s.VersionChanges)
}

// NeedApproval reports whether a plan with only these changes goes to the approver. The binary's does not
// count: whoever has pinned another has decided on it, often for many deployments at once.
func NeedApproval(changes []VersionChange) bool {
	return slices.ContainsFunc(changes, func(c VersionChange) bool { return c.Name != statefile.BinaryName })
}

// versionChanges leaves out what is new, and what is no longer used.
func versionChanges(stored, next statefile.Mark) (changes []VersionChange) {
	before := stored.Versions()
	after := next.Versions()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old := cmp.Or(before[name], before[tfconfig.TwinProvider(name)])
		if old != "" && old != after[name] {
			changes = append(changes, VersionChange{Name: name, Before: old, After: after[name]})
		}
	}
	return changes
}
