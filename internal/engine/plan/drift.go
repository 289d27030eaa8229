package plan

import (
	"context"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
)

// addUnreportedDrift adds the objects that are gone along with all use of their provider.
// Terraform drops them from the state without a word. It is as silent about an object whose
// provider has only got another address, but that one is still in the saved plan.
func (p *Planner) addUnreportedDrift(ctx context.Context, s *Saved) error {
	reported := map[string]bool{}
	for _, change := range slices.Concat(s.Raw.Changes, s.Raw.Drift) {
		reported[change.Address] = true
		reported[change.MovedFrom] = true
	}
	unreported := slices.DeleteFunc(p.lease.Unused(), func(address string) bool { return reported[address] })
	if len(unreported) == 0 {
		return nil
	}
	values, err := p.readValues(ctx, s)
	if err != nil {
		return err
	}
	planned := values.Addresses()
	for _, address := range unreported {
		if !planned[address] {
			s.Raw.Drift = append(s.Raw.Drift, exec.Change{Address: address, Action: exec.Delete})
		}
	}
	slices.SortStableFunc(s.Raw.Drift, byAddress)
	return nil
}
