package exec

import (
	"context"
	"slices"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

// Attribute is one value that a change touches.
type Attribute struct {
	// Path leads to the value, as in `tags["team"]` or `rule[0].port`. It is
	// empty for the whole of an output.
	Path string
	// Before and After are exact JSON, "(sensitive)", "(known after apply)", or
	// empty where there is no value. If either is secret, both are hidden.
	Before, After     string
	ForcesReplacement bool
}

// ShowPlan returns the saved plan in Terraform's JSON format, secrets included. It
// costs about as much as a plan, since Terraform starts the providers.
func (w *Workdir) ShowPlan(ctx context.Context) ([]byte, error) {
	return w.run(ctx, command{name: "show", args: w.moduleArgs([]string{"show"}, "-json", w.planFile())})
}

// Diff fills in the Attributes of the saved plan's changes, from [Workdir.ShowPlan].
func (w *Workdir) Diff(ctx context.Context, plan *Plan) error {
	data, err := w.ShowPlan(ctx)
	if err != nil {
		return err
	}
	shown, err := planfile.Parse(data)
	if err != nil {
		return err
	}
	secrets := slices.Concat(w.config.Secrets, w.config.Sensitive, redact.Likely(slices.Concat(shown.Changes, shown.Drift).Sensitive()...))
	redactor := redact.New(secrets)
	var all []*Attribute
	for i, changes := range [][]Change{plan.Changes, plan.Drift, plan.Outputs} {
		find := []planfile.Changes{shown.Changes, shown.Drift, shown.Outputs}[i].Finder(w.keys.Address)
		for j, change := range changes {
			found := find(change.Address, change.Action == Delete)
			changes[j].Attributes = make([]Attribute, len(found))
			for k, attribute := range found {
				changes[j].Attributes[k] = Attribute(attribute)
				all, secrets = append(all, &changes[j].Attributes[k]), append(secrets, attribute.Replaced(redactor)...)
			}
		}
	}
	redactor = redact.New(secrets)
	for _, attribute := range all {
		*attribute = Attribute(planfile.Attribute(*attribute).Hidden(redactor))
	}
	return nil
}
