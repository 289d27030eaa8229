package plan

import (
	"context"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// flags returns what Terraform is told on its command line.
func (p *Planner) flags(state guard.State, options Options) exec.PlanOptions {
	given := p.run.Inputs.Given
	scope := p.run.Inputs.Scope
	flags := exec.PlanOptions{
		Destroy:     options.Destroy,
		NoRefresh:   options.NoRefresh,
		RefreshOnly: given.RefreshOnly,
		NoLock:      given.NoLock && options.OnlyLook,
		KeepFailed:  true,
		Parallelism: given.Parallelism,
		Targets:     address.Texts(scope.Targets),
	}
	if options.Only != nil {
		flags.Targets = slices.Clone(options.Only)
	}
	if !options.Destroy {
		flags.Replace = address.Texts(scope.Replace)
	}
	// Terraform stores the mark only if it is a target. A destroy drops it, and the guard then stores a new one.
	if len(flags.Targets) > 0 && (!options.Destroy || p.store.Module.Outdates(state.Document.Mark)) {
		flags.Targets = append(flags.Targets, statefile.MarkAddress)
	}
	return flags
}

// untargeted returns the addresses of the changes that are in the plan only because a target depends on them.
func (p *Planner) untargeted(s *Saved) map[string]bool {
	targets := p.run.Inputs.Scope.Targets
	outside := map[string]bool{}
	for _, change := range s.Raw.Changes {
		covers := func(target address.Address) bool { return target.Contains(change.Address) }
		outside[change.Address] = len(targets) > 0 && !slices.ContainsFunc(targets, covers)
	}
	return outside
}

// checkImports refuses what Terraform would report as a failure worth retrying.
func (p *Planner) checkImports(options Options) error {
	for to := range p.run.Inputs.Scope.Imports {
		if !options.Destroy && !p.store.Module.Declares(to) {
			return fault.Invalid.Errorf("the module has no resource %s to import into: check its address, or drop the import", to.Text)
		}
	}
	return nil
}

// checkScope refuses an address of the caller's that Terraform has passed over in silence.
func (p *Planner) checkScope(ctx context.Context, s *Saved, options Options) error {
	if options.Only != nil {
		return nil
	}
	for _, target := range p.run.Inputs.Scope.Targets {
		// A resource may have no instance, and one that was to be destroyed may be gone already.
		declared := p.store.Module.Declares(target) && (!target.Keyed || s.Destroy)
		planned := slices.ContainsFunc(s.Raw.Changes, func(change exec.Change) bool { return target.Contains(change.Address) })
		if declared || planned || slices.ContainsFunc(s.From.Document.Addresses(), target.Contains) {
			continue
		}
		values, err := p.readValues(ctx, s)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(values.Instances(), target.Contains) {
			return fault.Invalid.Errorf("the target %s matches nothing in the module or the state: check its address", target.Text)
		}
	}
	for _, a := range p.run.Inputs.Scope.Replace {
		planned := slices.ContainsFunc(s.Raw.Changes, func(change exec.Change) bool { return change.Address == a.Text })
		if !planned && !s.Destroy {
			return fault.Invalid.Errorf("there is no %s to replace: name one instance that the plan covers, with its key if it has one", a.Text)
		}
	}
	return nil
}
