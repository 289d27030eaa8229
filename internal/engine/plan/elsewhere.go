package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// noteSettings puts the providers' settings into the mark, and returns those of the objects for which
// they have changed. New settings are stored only by a plan that reads every object through them.
func (p *Planner) noteSettings(ctx context.Context, state *statefile.State, options *Options) (changed map[string]string, err error) {
	targets := p.targets(*options)
	settings := p.store.Module.ProviderSettings()
	next := settings.Digests()
	changed = map[string]string{}
	for _, resource := range state.Resources {
		stored := state.Mark.Settings[resource.Provider]
		if stored == "" || !resource.Managed() {
			continue
		}
		for _, instance := range resource.Instances {
			at := resource.Address(instance)
			now := settings.DigestFor(at, resource.Provider)
			switch {
			case now == stored:
			case covers(targets, at):
				changed[at] = now
			default:
				changed[at] = now
				next[resource.Provider] = stored
			}
		}
	}
	if len(changed) > 0 && options.NoRefresh {
		p.run.Report.Notify(ctx, "refreshing in spite of NoRefresh, since a provider's settings have changed")
		options.NoRefresh = false
	}
	return changed, p.store.Module.UseSettings(next)
}

// targets returns those that a plan is limited to, or nil.
func (p *Planner) targets(options Options) (targets []address.Address) {
	if options.Only == nil {
		return p.run.Inputs.Scope.Targets
	}
	for _, text := range options.Only {
		targets = append(targets, address.Address{Text: text})
	}
	return targets
}

func covers(targets []address.Address, instance string) bool {
	return len(targets) == 0 || slices.ContainsFunc(targets, func(target address.Address) bool { return target.Contains(instance) })
}

// notFound returns the objects that have changed settings, and that the plan takes for gone.
func (s *Saved) notFound(changed map[string]string, targets []address.Address) (objects []ledger.NotFound) {
	gone := goneInDrift(s.Raw)
	if s.Destroy {
		maps.Copy(gone, leftByDestroy(s.Raw, s.From.Objects, targets))
	}
	for _, at := range slices.Sorted(maps.Keys(changed)) {
		if _, isGone := gone[at]; isGone {
			objects = append(objects, ledger.NotFound{Address: s.secrets.Address(at), Settings: changed[at]})
		}
	}
	return objects
}

// leftByDestroy is like goneInDrift for the plan of a destroy, which reports neither drift nor
// moves. An object that has moved is deleted at an address that the state lacks.
func leftByDestroy(planned exec.Plan, objects []statefile.Object, targets []address.Address) map[string]string {
	left := map[string]string{}
	for _, object := range objects {
		left[object.Address] = object.Address
	}
	typeOf := func(at string) string {
		instance, _ := address.Split(at) // Those that cannot be read count as one type.
		return instance.Type
	}
	unmatched := map[string]int{}
	for _, change := range planned.Changes {
		if left[change.Address] == "" {
			unmatched[typeOf(change.Address)]--
		}
	}
	for _, change := range planned.Changes {
		delete(left, change.Address)
	}
	maps.DeleteFunc(left, func(at, _ string) bool { return !covers(targets, at) })
	for at := range left {
		unmatched[typeOf(at)]++
	}
	maps.DeleteFunc(left, func(at, _ string) bool { return unmatched[typeOf(at)] <= 0 })
	return left
}
