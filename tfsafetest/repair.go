package tfsafetest

import (
	"cmp"
	"context"
	"slices"

	"github.com/tfsafe/tfsafe"
	engineplan "github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

func (r *run) untaint(ctx context.Context, addresses []string) error {
	var tainted []string
	for _, t := range r.tracked {
		if t.Tainted {
			tainted = append(tainted, t.Address)
		}
	}
	matched, err := r.match(addresses, tainted)
	if err != nil || len(matched) == 0 {
		return fault.Invalid.Errorf("name only addresses that are tainted, and at least one")
	}
	r.edits.Untaint = matched
	return r.repair(ctx, matched, engineplan.Untainting)
}

func (r *run) replaceProvider(ctx context.Context, fromText, toText string) error {
	from, fromErr := tfconfig.ProviderAddress(fromText, false)
	to, toErr := tfconfig.ProviderAddress(toText, false)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	var served []string
	for _, t := range r.tracked {
		if t.Provider == from {
			served = append(served, t.Address)
		}
	}
	if len(served) == 0 || from == to {
		return fault.Invalid.Errorf("name a provider that the state has, and another to take its place")
	}
	r.edits.Provider = statefile.ProviderChange{From: from, To: to}
	return r.repair(ctx, served, func(instance string) tfsafe.Change { return engineplan.ReplacingProvider(instance, r.edits.Provider) })
}

// edited returns what the state tracks after the edits.
func (r *run) edited() []tracked {
	all := slices.Clone(r.tracked)
	for i, t := range all {
		if slices.Contains(r.edits.Untaint, t.Address) {
			all[i].Tainted = false
		}
		if t.Provider == r.edits.Provider.From {
			all[i].Provider = r.edits.Provider.To
		}
	}
	return all
}
