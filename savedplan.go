package tfsafe

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/watch"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

// savedPlan is a plan on disk, as Terraform reported it. Callers get only copies with
// the secrets hidden, so nothing that they do to one can change what is applied.
type savedPlan struct {
	call    *call
	from    basis
	raw     *exec.Plan
	workdir *exec.Workdir
	began   time.Time

	destroy, targeted, needsApply bool
	// isRepair is set for one that tfsafe has made up, to stand for a command on the state.
	isRepair bool
	// newWorkspace is set if the workspace was created for this plan.
	newWorkspace bool

	// shown is nil, and digest empty, until they are needed.
	shown  *planfile.Plan
	digest string
	// With PlanJSON, document is what shown was read from, and hiddenDocument what callers get of that.
	document, hiddenDocument []byte
	forPeople                exec.Plan
	// describeErr is the failure of the last attempt to describe it.
	describeErr error
	closed      bool
}

// show reads the plan's values, and learns the secrets among them.
func (p *savedPlan) show(ctx context.Context) (*planfile.Plan, error) {
	if p.shown != nil || p.workdir == nil {
		return cmp.Or(p.shown, &planfile.Plan{}), nil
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
	if p.call.deployment.PlanJSON {
		p.document = data
	}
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
	if len(p.raw.Changes)+len(p.raw.Drift)+len(p.raw.Outputs) > 0 || p.call.deployment.PlanJSON {
		if shown, err = p.show(ctx); err != nil {
			return err
		}
	}
	known := secrets.Redactor(inputs.Marked)
	*p.raw = withAttributes(*p.raw, shown, func(changes planfile.Changes) planfile.Find {
		return changes.Finder(func(address string) string { return address })
	})
	var replaced []string
	for _, change := range slices.Concat(p.raw.Changes, p.raw.Drift, p.raw.Outputs) {
		for _, attribute := range change.Attributes {
			replaced = append(replaced, planfile.Attribute(attribute).Replaced(known)...)
		}
	}
	secrets.AddMarked(func() []string { return replaced })
	p.forPeople = withAttributes(*p.raw, shown, func(changes planfile.Changes) planfile.Find {
		return changes.ListFinder(secrets.Redactor(inputs.Marked))
	})
	if p.document != nil {
		hider := planfile.Hider{Redactor: secrets.Redactor(inputs.Marked), SecretVariable: p.from.store.Module.IsSecretVariable, OwnOutput: generate.Reserved}
		if p.hiddenDocument, err = hider.Hide(p.document); err != nil {
			return err
		}
	}
	p.digest, err = p.call.digest(p.from, p, known)
	return err
}

func withAttributes(plan exec.Plan, shown *planfile.Plan, finder func(planfile.Changes) planfile.Find) exec.Plan {
	for changes, values := range map[*[]Change]planfile.Changes{&plan.Changes: shown.Changes, &plan.Drift: shown.Drift, &plan.Outputs: shown.Outputs} {
		find := finder(values)
		*changes = slices.Clone(*changes)
		for i, change := range *changes {
			change.Attributes = []exec.Attribute{}
			for _, attribute := range find(change.Address, change.Action == exec.Delete) {
				change.Attributes = append(change.Attributes, exec.Attribute(attribute))
			}
			(*changes)[i] = change
		}
	}
	return plan
}

func (p *savedPlan) creates() []watch.Create {
	return watch.CreatesIn(p.raw.Changes, p.from.store.Module.Graph())
}

func (p *savedPlan) close() { p.closed = true }

// public returns a new copy for a caller.
func (p *savedPlan) public() *Plan {
	secrets := p.call.report.secrets
	hide := func(raw exec.Plan) *Plan {
		return &Plan{
			Destroy: p.destroy, Digest: p.digest,
			Changes: hideInChanges(secrets, raw.Changes), Drift: hideInChanges(secrets, raw.Drift), Outputs: hideInChanges(secrets, raw.Outputs),
		}
	}
	plan := hide(*p.raw)
	if plan.JSON = slices.Clone(p.hiddenDocument); p.digest != "" {
		plan.forPeople = hide(p.forPeople)
	}
	return plan
}
