package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// blockIsGone is Terraform's reason for an object whose block, or whose module's call, is gone. Its
// delete_because_no_module is for a call that is still there, and whose count or for_each has shrunk.
const blockIsGone = "delete_because_no_resource_config"

// deletesEverything reports whether no object outlives a plan, and each goes only because the
// configuration says nothing of it. Whatever else the plan creates makes no difference.
func deletesEverything(planned exec.Plan, objects []statefile.Object, tree []*tfconfig.Module) bool {
	deleted := map[string]bool{}
	for _, change := range planned.Changes {
		if change.Action == exec.Delete && change.Reason == blockIsGone {
			deleted[change.Address] = true
		}
	}
	gone := goneInDrift(planned)
	harms := false
	for _, object := range objects {
		at, _ := address.Parse(object.Address, "") // One that cannot be read counts as an object like any other.
		if _, isGone := gone[object.Address]; isGone || object.Deposed || deletionDoesNothing(at) {
			continue
		}
		if !deleted[object.Address] || tfconfig.Removes(tree, tfconfig.Served{Module: at.Module, Resource: at.Resource}) {
			return false
		}
		harms = true
	}
	return harms
}

// deletionDoesNothing is true of the types that hold only what the configuration gave them. Without their
// block they have no provisioner. A random password or a key is not among them, as it cannot be had again.
func deletionDoesNothing(at address.Address) bool {
	kind, _, _ := strings.Cut(at.Resource, ".")
	return slices.Contains([]string{"terraform_data", "null_resource"}, kind)
}

// goneInDrift maps the state's address of each object that a refresh has not found to its address in the plan.
func goneInDrift(planned exec.Plan) map[string]string {
	gone := map[string]string{}
	for _, drift := range planned.Drift {
		if drift.Action == exec.Delete {
			gone[cmp.Or(drift.MovedFrom, drift.Address)] = drift.Address
		}
	}
	return gone
}
