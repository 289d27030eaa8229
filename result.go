package tfsafe

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/outputs"
)

// Result is what a call found and did. Beside an error it holds the Receipt, the
// Warnings, the Plan if one was made, and after a failed apply the Resources.
type Result struct {
	// Exists reports whether the state holds anything.
	Exists bool
	// Plan is what was applied, or for Observe, what Deploy would apply.
	Plan *Plan
	// Outputs are the state's. Terraform does not store one that is null.
	Outputs outputs.Set
	// Resources are the objects in the state, without data sources.
	Resources []Resource
	// Revision is the commit of a git source, or the version of a registry's, that was planned.
	Revision string
	// CheckedAt is when the Plan began to be made: in this call, or with
	// [Deployment.MaxAge], in an earlier one. It is zero if Terraform made none.
	CheckedAt time.Time `json:",omitzero"`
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

// unpublished is the Result of a call that has failed. It has no outputs, since after
// a failed apply those in the state are a mix of old and new.
func unpublished(state guard.State, plan *Plan) Result {
	return Result{Exists: !state.Empty(), Plan: plan}
}

// publish is the Result of a call that has succeeded.
func (c *call) publish(state guard.State, plan *Plan) (result Result, err error) {
	result = unpublished(state, plan)
	if result.Outputs, err = outputsOf(state.Document, c.report.secrets.Redactor(inputs.Declared)); err != nil {
		return result, err
	}
	result.Resources, err = c.resourcesOf(state.Document)
	return result, err
}

func (c *call) resourcesOf(state *statefile.State) (resources []Resource, err error) {
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if !resource.Managed() || instance.Deposed != "" {
				continue
			}
			attributes, err := attributesOf(instance)
			if err != nil {
				return nil, err
			}
			resources = append(resources, Resource{
				Address: c.report.secrets.Address(resource.Address(instance)), Type: resource.Type, Provider: resource.ProviderAddress(),
				Tainted: instance.Tainted(), Attributes: attributes,
			})
		}
	}
	return resources, nil
}

func outputsOf(state *statefile.State, redactor redact.Redactor) (outputs.Set, error) {
	var public []string
	_ = json.Unmarshal(state.Outputs[generate.PublicOutput].Value, &public) // only a generated root has it
	shown := map[string]statefile.Output{}
	for name, output := range state.Outputs {
		if !generate.Reserved(name) {
			output.Sensitive = output.Sensitive && !slices.Contains(public, name) || redactor.Holds(string(output.Value))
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
		"attributes": {Value: instance.PlainAttributes(), Type: json.RawMessage(`"dynamic"`), Sensitive: true},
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
