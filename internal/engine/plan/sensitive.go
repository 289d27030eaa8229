package plan

import (
	"cmp"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// missingSensitive returns the sensitive paths of each object that the plan updates only to change those.
//
// Terraform learns during an apply which parts of an unknown value are sensitive, and tells no provider.
// So a recovered object has too few paths or too wide ones, and updating it would set off what its changes trigger.
func (p *Planner) missingSensitive(s *Saved) map[string][]statefile.Path {
	if !slices.ContainsFunc(s.Raw.Changes, func(c exec.Change) bool { return c.Action == exec.Update }) {
		return nil
	}
	saved, err := planfile.ReadSaved(p.run.Dir.Path(secretfile.Plan))
	if err != nil {
		return nil // Of an encrypted plan, no object that triggers anything is recovered.
	}
	instances := s.From.Document.InstancesByAddress()
	missing := map[string][]statefile.Path{}
	for _, change := range s.Raw.Changes {
		write := saved.Writes[change.Address]
		storedAt := cmp.Or(change.MovedFrom, change.Address)
		for _, instance := range instances[storedAt] {
			stored := instance.SensitivePaths()
			areSame := statefile.Covers(write.Sensitive, stored) && statefile.Covers(stored, write.Sensitive)
			if write.OnlySensitive && instance.Deposed == "" && !areSame {
				missing[storedAt] = append([]statefile.Path{}, write.Sensitive...)
			}
		}
	}
	return missing
}
