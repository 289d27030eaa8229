package tfsafe

import (
	"context"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

// savedPlan is a plan on disk, as Terraform reported it. Callers get only copies with
// the secrets hidden, so nothing that they do to one can change what is applied.
type savedPlan struct {
	call    *call
	from    basis
	raw     *exec.Plan
	workdir *exec.Workdir

	destroy, needsApply bool
	// newWorkspace is set if the workspace was created for this plan.
	newWorkspace bool

	// shown is nil, and digest empty, until they are needed.
	shown  *planfile.Plan
	digest string
	// describeErr is the failure of the last attempt to describe it.
	describeErr error
	closed      bool
}

// show reads the plan's values, and learns the secrets among them.
func (p *savedPlan) show(ctx context.Context) (*planfile.Plan, error) {
	if p.shown != nil {
		return p.shown, nil
	}
	data, err := p.workdir.ShowPlan(ctx)
	if err != nil {
		return nil, err
	}
	shown, err := planfile.Parse(data)
	if err != nil {
		return nil, err
	}
	outputs := slices.DeleteFunc(slices.Clone(shown.Outputs), func(c planfile.Change) bool { return !p.from.store.Module.IsSecretOutput(c.Address) })
	p.call.report.secrets.AddMarked(slices.Concat(shown.Changes, shown.Drift, outputs).Sensitive)
	p.shown = shown
	return shown, nil
}

// describe fills in the attributes of each change, and the digest.
func (p *savedPlan) describe(ctx context.Context) (err error) {
	switch {
	case p.digest != "":
		return nil
	case p.closed:
		return errPlanGone
	}
	defer func() { p.describeErr = err }()
	shown, secrets := &planfile.Plan{}, p.call.report.secrets
	if len(p.raw.Changes)+len(p.raw.Drift)+len(p.raw.Outputs) > 0 {
		if shown, err = p.show(ctx); err != nil {
			return err
		}
	}
	known := secrets.Redactor(inputs.Marked)
	var replaced []string
	for i, changes := range [][]Change{p.raw.Changes, p.raw.Drift, p.raw.Outputs} {
		find := []planfile.Changes{shown.Changes, shown.Drift, shown.Outputs}[i].Finder(func(address string) string { return address })
		for j, change := range changes {
			changes[j].Attributes = []exec.Attribute{}
			for _, attribute := range find(change.Address, change.Action == exec.Delete) {
				changes[j].Attributes, replaced = append(changes[j].Attributes, exec.Attribute(attribute)), append(replaced, attribute.Replaced(known)...)
			}
		}
	}
	secrets.AddMarked(func() []string { return replaced })
	p.digest, err = p.call.digest(p.from, p, known)
	return err
}

func (p *savedPlan) close() { p.closed = true }

// public returns a new copy for a caller.
func (p *savedPlan) public() *Plan {
	secrets := p.call.report.secrets
	return &Plan{
		Destroy: p.destroy, Digest: p.digest,
		Changes: hideInChanges(secrets, p.raw.Changes), Drift: hideInChanges(secrets, p.raw.Drift), Outputs: hideInChanges(secrets, p.raw.Outputs),
	}
}
