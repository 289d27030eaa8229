// Package recipe is a recipe engine in the manner of Radius: an operator registers
// Terraform modules as recipes, and applications ask for what they make.
//
// A recipe may declare a variable "context", and reports back through an output
// "result" with the optional members values, secrets and resources.
package recipe

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/outputs"
)

// Terraform is met by *tfsafe.Engine, and in tests by *tfsafetest.Fake.
type Terraform interface {
	tfsafe.Deployer
	Describe(context.Context, tfsafe.Deployment) (tfsafe.Module, error)
}

// Engine runs the recipes of one environment.
type Engine struct {
	Terraform Terraform
	Backend   backend.Config
	// Providers holds settings for any provider that a recipe might use.
	Providers map[string]map[string]any
	// Credentials maps the host of a private git server or registry to a token.
	Credentials map[string]string
}

// Recipe is a registered module.
type Recipe struct {
	Name, Source, Version string
	Parameters            map[string]any
}

// Request is an application's call for a recipe.
type Request struct {
	ResourceID string
	Recipe     Recipe
	// Context describes the resource and its environment.
	Context map[string]any
	// Receipt is that of the last Output.
	Receipt string
}

// Output is what a recipe made.
type Output struct {
	// Values are for anyone to see, and Secrets are not.
	Values, Secrets outputs.Set
	// Others are the recipe's other outputs. Each is flagged sensitive if it is
	// declared so, or if Terraform marks any part of it.
	Others outputs.Set
	// Resources are the IDs that the recipe lists, and the Azure and AWS ones in its state.
	Resources []string
	// Receipt is to be stored, also after an error.
	Receipt string
}

// Execute creates or updates the resources of a request.
func (e *Engine) Execute(ctx context.Context, request Request) (Output, error) {
	d, err := e.deployment(ctx, request)
	if err != nil {
		return Output{Receipt: request.Receipt}, err
	}
	result, err := e.Terraform.Deploy(ctx, d)
	if err != nil {
		return Output{Receipt: result.Receipt}, err
	}
	return split(result)
}

// Delete destroys them, and returns the receipt.
func (e *Engine) Delete(ctx context.Context, request Request) (string, error) {
	d, _ := e.deployment(ctx, request) // Destroy can do without the source
	result, err := e.Terraform.Destroy(ctx, d)
	return result.Receipt, err
}

func (e *Engine) deployment(ctx context.Context, request Request) (tfsafe.Deployment, error) {
	d := tfsafe.Deployment{
		ID: request.ResourceID, Receipt: request.Receipt,
		Source: request.Recipe.Source, Version: request.Recipe.Version, ModuleName: request.Recipe.Name,
		Vars: map[string]any{"context": request.Context}, Providers: e.Providers, Credentials: e.Credentials, Backend: e.Backend,
	}
	maps.Copy(d.Vars, request.Recipe.Parameters)
	module, err := e.Terraform.Describe(ctx, d)
	if _, declared := module.Variables["context"]; err == nil && !declared {
		delete(d.Vars, "context")
	}
	return d, err
}

func split(result tfsafe.Result) (Output, error) {
	output := Output{Receipt: result.Receipt, Others: result.Outputs.Without("result")}
	var all struct {
		Result struct {
			Values    map[string]any `json:"values,omitempty"`
			Secrets   map[string]any `json:"secrets,omitempty"`
			Resources []string       `json:"resources,omitempty"`
		} `json:"result,omitzero"`
	}
	err := result.Outputs.Decode(&all)
	if err != nil {
		return output, err
	}
	// Terraform flags "result" as a whole, so the recipe's own split decides.
	if output.Values, err = outputs.Of(all.Result.Values); err != nil {
		return output, err
	}
	if output.Secrets, err = outputs.Of(all.Result.Secrets); err != nil {
		return output, err
	}
	output.Secrets, output.Resources = output.Secrets.MarkSensitive(output.Secrets.Names()...), all.Result.Resources
	for _, resource := range result.Resources {
		// Only these are IDs in a cloud: some resources' IDs are secrets.
		for attribute, prefix := range map[string]string{"id": "/subscriptions/", "arn": "arn:"} {
			if id, _ := outputs.Get[string](resource.Attributes, attribute); strings.HasPrefix(id, prefix) {
				output.Resources = append(output.Resources, id)
			}
		}
	}
	slices.Sort(output.Resources)
	output.Resources = slices.Compact(output.Resources)
	return output, nil
}
