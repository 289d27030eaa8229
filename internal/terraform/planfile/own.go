package planfile

import (
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// dropOwn takes what tfsafe keeps in a state out of a shown plan.
func dropOwn(plan map[string]any) {
	isOwn := func(resource any) bool {
		address, _ := child(resource, "address").(string)
		return statefile.IsOwn(address)
	}
	dropResources := func(parent any, key string) {
		if resources, listed := child(parent, key).([]any); listed {
			parent.(map[string]any)[key] = slices.DeleteFunc(resources, isOwn)
		}
	}
	prior := child(plan["prior_state"], "values")
	dropResources(plan, "resource_changes")
	for _, parent := range []any{prior, plan["planned_values"], plan["configuration"]} {
		dropResources(child(parent, "root_module"), "resources")
	}
	for _, listed := range []any{plan["output_changes"], child(prior, "outputs"), child(plan["planned_values"], "outputs")} {
		outputs, _ := listed.(map[string]any)
		maps.DeleteFunc(outputs, func(name string, _ any) bool { return upgrade.IsOwnOutput(name) })
	}
}
