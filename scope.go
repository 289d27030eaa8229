package tfsafe

import (
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

func (c *call) planOptions(targets []string) exec.PlanOptions {
	d := c.deployment
	options := exec.PlanOptions{
		Destroy: c.purpose == engine.Destroying, NoRefresh: d.NoRefresh && !c.guard.Receipt().State.NeedsRefresh, RefreshOnly: d.RefreshOnly,
		NoLock: d.NoLock && c.purpose == engine.Observing, Parallelism: d.Parallelism, Scope: &exec.Scope{Targets: targets},
	}
	if options.Destroy {
		return options
	}
	if options.Scope.Replace = address.Texts(c.inputs.Scope.Replace); len(targets) > 0 {
		options.Scope.Targets = append(slices.Clone(targets), generate.Anchor)
	}
	return options
}

// checkImports refuses what Terraform would report as a failure worth retrying.
func (c *call) checkImports(prepared *worktree.Module) error {
	for to := range c.inputs.Scope.Imports {
		if c.purpose != engine.Destroying && !prepared.Declares(to) {
			return fault.Invalid.Errorf("the module has no resource %s to import into: check its address, or drop the import", to.Text)
		}
	}
	return nil
}

// checkScope refuses an address that Terraform would pass over in silence.
func (c *call) checkScope(prepared *worktree.Module, state *statefile.State, changes []Change) error {
	for _, target := range c.inputs.Scope.Targets {
		// A resource may have no instance, and one that was to be destroyed may be gone already.
		declared := prepared.Declares(target) && (!target.Keyed || c.purpose == engine.Destroying)
		planned := slices.ContainsFunc(changes, func(change Change) bool { return target.Contains(change.Address) })
		if !declared && !planned && !slices.ContainsFunc(state.Addresses(), target.Contains) {
			return fault.Invalid.Errorf("the target %s matches nothing in the module or the state: check its address", target.Text)
		}
	}
	for _, a := range c.inputs.Scope.Replace {
		if c.purpose != engine.Destroying && !slices.ContainsFunc(changes, func(change Change) bool { return change.Address == a.Text }) {
			return fault.Invalid.Errorf("there is no %s to replace: name one instance that the plan covers, with its key if it has one", a.Text)
		}
	}
	return nil
}

// importsOf returns the addresses that a plan imports, among those of an incident.
func (p *savedPlan) importsOf(shown []string) (addresses []string) {
	for _, change := range p.raw.Changes {
		if change.Imported && slices.Contains(shown, p.call.report.secrets.Address(change.Address)) {
			addresses = append(addresses, change.Address)
		}
	}
	return addresses
}
