package engine

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/outputs"
)

// Outcome is what a verb has found and done, with secrets in clear.
type Outcome struct {
	Exists bool
	// State is the one whose outputs and resources the caller gets. It and Plan can be nil.
	State *statefile.State
	Plan  *plan.Saved
	// PartlyApplied withholds the outputs, since after a failed apply they are a mix of old and new.
	PartlyApplied bool
	Revision      string
	// Owner is set if the state names another deployment.
	Owner string
}

// showing is the outcome of a verb that has succeeded.
func showing(state guard.State, saved *plan.Saved) Outcome {
	return Outcome{Exists: !state.Empty(), State: state.Document, Plan: saved}
}

// notApplied is the outcome of a verb that has stopped between its plan and its apply.
func notApplied(saved *plan.Saved) Outcome { return Outcome{Exists: !saved.From.Empty(), Plan: saved} }

// Result is what the root package makes its own from.
type Result struct {
	Exists    bool
	Plan      *plan.Saved
	Outputs   outputs.Set
	Resources []Resource
	Versions  map[string]string
	Revision  string
	Owner     string
	Receipt   string
	Warnings  []exec.Diagnostic
	// Secrets are those of the inputs and of the objects' attributes.
	Secrets []string
}

// Resource has the fields of the root package's, which documents them.
type Resource struct {
	Address, Type, Provider string
	Tainted                 bool
	Attributes              outputs.Set
}

// publish reads the outputs and resources out of the state, and flags or hides their secrets.
func (o Outcome) publish(secrets *inputs.Secrets) (result Result, err error) {
	result = Result{Exists: o.Exists, Plan: o.Plan, Revision: o.Revision, Owner: o.Owner}
	if o.State == nil {
		return result, nil
	}
	result.Versions = o.State.Mark.Versions()
	if !o.PartlyApplied {
		if result.Outputs, err = outputsOf(o.State, secrets.Redactor(inputs.Declared)); err != nil {
			return result, err
		}
	}
	marked := o.State.Sensitive(func(string) bool { return false })
	result.Secrets = append(secrets.Values(inputs.Declared), redact.Likely(marked...)...)
	result.Resources, err = resourcesOf(o.State, secrets)
	return result, err
}

func resourcesOf(state *statefile.State, secrets *inputs.Secrets) (resources []Resource, err error) {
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
				Address: secrets.Address(resource.Address(instance)), Type: resource.Type, Provider: resource.ProviderAddress(),
				Tainted: instance.Tainted(), Attributes: attributes,
			})
		}
	}
	return resources, nil
}

func outputsOf(state *statefile.State, redactor redact.Redactor) (outputs.Set, error) {
	shown := map[string]statefile.Output{}
	marked := strings.Fields(state.Mark.SecretOutputs)
	for name, output := range state.Outputs {
		output.Sensitive = state.IsSensitive(name) || slices.Contains(marked, name) || redactor.Holds(string(output.Value))
		shown[name] = output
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
