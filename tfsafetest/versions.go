package tfsafetest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe"
	engineplan "github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func (r *run) planVersions(plan *tfsafe.Plan) {
	if r.Versions == nil {
		return
	}
	plan.Versions = maps.Clone(r.Versions(r.d, maps.Clone(r.versions)))
	for _, name := range slices.Sorted(maps.Keys(plan.Versions)) {
		if before := r.versions[name]; before != "" && before != plan.Versions[name] {
			plan.VersionChanges = append(plan.VersionChanges, tfsafe.VersionChange{Name: name, Before: before, After: plan.Versions[name]})
		}
	}
}

// upgrades reports whether the plan's versions alone need approval.
func (r *run) upgrades() bool {
	var changes []engineplan.VersionChange
	for _, change := range r.plan.VersionChanges {
		changes = append(changes, engineplan.VersionChange(change))
	}
	return engineplan.NeedApproval(changes)
}

// appliedVersions returns those that the state has after the plan.
func (r *run) appliedVersions() map[string]string {
	switch {
	case r.plan.Destroy:
		return nil
	case r.plan.Versions == nil:
		return r.edits.Provider.Versions(r.versions)
	default:
		return maps.Clone(r.plan.Versions)
	}
}

// digest has the parts of the engine's, so that a refusal can say which of them differs.
func (r *run) digest(plan tfsafe.Plan) string {
	providers := maps.Clone(plan.Versions)
	delete(providers, statefile.BinaryName)
	return engineplan.Parts{
		State:     fmt.Sprint(r.lineage, " ", r.serial),
		Binary:    plan.Versions[statefile.BinaryName],
		Providers: fmt.Sprint(providers),
		Module:    r.module,
		Inputs:    fmt.Sprintf("%q %t %s", r.d.ID, plan.Destroy, r.values),
		Changes:   fmt.Sprint(plan.Changes, plan.Outputs),
	}.Digest()
}
