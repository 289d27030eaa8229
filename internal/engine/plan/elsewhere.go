package plan

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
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

// refuseCreatesElsewhere is for a targeted plan that creates objects under new settings, and has read
// none of the provider's others through them. Nothing then shows that they lead to the same place.
func (p *Planner) refuseCreatesElsewhere(s *Saved, changed map[string]string, targets []address.Address) error {
	unread := map[string]bool{}
	read := map[string]bool{}
	for _, resource := range s.From.Document.Resources {
		for _, instance := range resource.Instances {
			at := resource.Address(instance)
			provider := path.Base(resource.ProviderAddress())
			unread[provider] = unread[provider] || changed[at] != "" && !covers(targets, at)
			read[provider] = read[provider] || changed[at] != "" && covers(targets, at)
		}
	}
	for _, create := range p.createsOf(s) {
		if provider := path.Base(create.Provider); unread[provider] && !read[provider] {
			return fault.Invalid.Errorf("the settings of the provider %s have changed, and the targets leave out all its objects, so %s could be created "+
				"in another region or account than those: add one of them to the targets, or first deploy with RefreshOnly (--refresh-only) and no targets",
				provider, s.secrets.Address(create.Address))
		}
	}
	return nil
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
