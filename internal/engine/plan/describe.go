package plan

import (
	"context"
	"slices"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

// Describe fills in the attributes of each change, and the digest.
func (p *Planner) Describe(ctx context.Context, s *Saved) (err error) {
	if s.Digest != "" {
		return nil
	}
	values := &planfile.Values{}
	if len(s.Raw.Changes)+len(s.Raw.Drift)+len(s.Raw.Outputs) > 0 || p.run.Inputs.Given.PlanJSON {
		if values, err = p.readValues(ctx, s); err != nil {
			return err
		}
	}
	known := s.secrets.Redactor(inputs.Marked)
	// A plan that stands for a repair comes with its attributes.
	isRepair := s.workdir == nil && len(s.Raw.Changes) > 0
	if !isRepair {
		s.Raw = values.Attach(s.Raw)
	}
	var replaced []string
	for _, change := range slices.Concat(s.Raw.Changes, s.Raw.Drift, s.Raw.Outputs) {
		for _, attribute := range change.Attributes {
			replaced = append(replaced, planfile.Replaced(attribute, known)...)
		}
	}
	s.secrets.AddMarked(func() []string { return replaced })

	all := s.secrets.Redactor(inputs.Marked)
	if !isRepair {
		s.forPeople = new(values.AttachWholeLists(s.Raw, all))
	}
	if s.document != nil {
		hider := planfile.Hider{Redactor: all, SecretVariable: p.store.Module.IsSecretVariable}
		if s.JSON, err = hider.Hide(s.document); err != nil {
			return err
		}
	}
	s.Digest, err = p.digest(s, values, known)
	return err
}

// readValues has Terraform show the plan, and learns the secrets in it. That costs about as
// much as the plan did, so it is done only on demand, and once.
func (p *Planner) readValues(ctx context.Context, s *Saved) (*planfile.Values, error) {
	if s.workdir == nil {
		return &planfile.Values{}, nil
	}
	if s.values != nil {
		return s.values, nil
	}
	document, err := s.workdir.ShowPlan(ctx)
	if err != nil {
		return nil, err
	}
	values, err := planfile.ParseValues(document)
	if err != nil {
		return nil, err
	}
	s.secrets.AddMarked(func() []string { return values.Sensitive(p.store.Module.IsSecretOutput) })
	s.values = values
	if p.run.Inputs.Given.PlanJSON {
		s.document = document
	}
	return values, nil
}
