package tfsafe

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/outputs"
)

// Result is what a call found and did. Beside an error it holds the Receipt, the
// Warnings, and the Plan if one was made.
type Result struct {
	// Exists reports whether the state holds anything.
	Exists bool
	// Plan is what was applied, or for Observe, what Deploy would apply.
	Plan *Plan
	// Outputs are the state's. Terraform does not store one that is null.
	Outputs outputs.Set
	// Resources are the objects in the state, without data sources.
	Resources []Resource
	// Receipt is short text without secrets, for the next call's
	// [Deployment.Receipt]. It changes only when there is news.
	Receipt  string
	Warnings []Diagnostic
}

// Resource is one object in a state.
type Resource struct {
	Address string
	Type    string
	// Provider is the full source address.
	Provider string
	Tainted  bool
	// Attributes are all flagged sensitive, since a state does not reliably say
	// which are. [outputs.Get] reads them all the same.
	Attributes outputs.Set
}

// publish fills in what only a call that succeeded may tell: after a failed apply
// the state's outputs are a mix of old and new.
func (r *run) publish(context.Context) (err error) {
	r.result.Exists = !r.state.Empty()
	if r.result.Outputs, err = r.outputs(); err != nil {
		return err
	}
	for _, resource := range r.state.Resources {
		for _, instance := range resource.Instances {
			if !resource.Managed() || instance.Deposed != "" {
				continue
			}
			attributes, err := attributesOf(instance)
			if err != nil {
				return err
			}
			r.result.Resources = append(r.result.Resources, Resource{
				Address: r.keys.Address(resource.Address(instance)), Type: resource.Type, Provider: resource.ProviderAddress(),
				Tainted: instance.Status == "tainted", Attributes: attributes,
			})
		}
	}
	return nil
}

func (r *run) outputs() (outputs.Set, error) {
	var public []string
	_ = json.Unmarshal(r.state.Outputs[generate.PublicOutput].Value, &public) // only a generated root has it
	shown := map[string]statefile.Output{}
	for name, output := range r.state.Outputs {
		if text := string(output.Value); !generate.Reserved(name) {
			output.Sensitive = output.Sensitive && !slices.Contains(public, name) || r.redactor.Text(text) != text
			shown[name] = output
		}
	}
	return setOfOutputs(shown)
}

func attributesOf(instance statefile.Instance) (outputs.Set, error) {
	if instance.Attributes == nil { // in the flat form of very old providers
		return outputs.Set{}, nil
	}
	whole, err := setOfOutputs(map[string]statefile.Output{
		"attributes": {Value: instance.Attributes, Type: json.RawMessage(`"dynamic"`), Sensitive: true},
	})
	if err != nil {
		return whole, err
	}
	return whole.Sub("attributes")
}

func setOfOutputs(values map[string]statefile.Output) (outputs.Set, error) {
	data, err := json.Marshal(values)
	if err != nil {
		return outputs.Set{}, err
	}
	return outputs.ParseAs(outputs.OutputJSON, data)
}
