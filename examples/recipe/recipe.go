// Package recipe is a recipe engine in the manner of Radius: an operator registers
// Terraform modules as recipes, and applications ask for what they make.
//
// A recipe may declare a variable "context", and reports back through an output
// "result" with the optional members values, secrets and resources.
package recipe

import (
	"context"
	"errors"
	"io"
	"maps"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
)

const contextVariable = "context"

// Engine runs the recipes of one environment.
type Engine struct {
	// Terraform is a *tfsafe.Engine, or in tests a *tfsafetest.Fake.
	Terraform tfsafe.Operator
	Backend   backend.Config
	// Providers holds settings for any provider that a recipe might use.
	Providers map[string]map[string]any
	// Env is added to Terraform's environment.
	Env map[string]string
	// Credentials maps the host of a private git server or registry to a token.
	Credentials map[string]string
	// LogLevel, from "ERROR" to "TRACE", adds Terraform's own log to that of a request.
	LogLevel string
}

// Recipe is a registered module.
type Recipe struct {
	Name, Source, Version string
	// Parameters are the operator's. They win over the module's defaults.
	Parameters map[string]any
}

// Request is an application's call for a recipe.
type Request struct {
	ResourceID string
	Recipe     Recipe
	// Parameters are the application's. They win over the operator's.
	Parameters map[string]any
	// Context describes the resource and its environment.
	Context map[string]any
	// Receipt is the last one that SaveReceipt got for this resource. That is called before
	// each apply and after each call, and has to store it durably.
	Receipt     string
	SaveReceipt func(ctx context.Context, receipt string) error
	// Approve, if set, decides on the plan of Execute. It takes one to replace all of a resource's objects by another recipe's.
	Approve tfsafe.Approver
	// Log, if set, gets Terraform's output, with secrets hidden.
	Log io.Writer
}

// Parameters returns those that a recipe takes, each with its type and default.
func (e *Engine) Parameters(ctx context.Context, recipe Recipe) (map[string]tfsafe.Variable, error) {
	module, err := e.Terraform.Describe(ctx, tfsafe.Deployment{Source: recipe.Source, Version: recipe.Version, Credentials: e.Credentials})
	parameters := maps.Clone(module.Variables)
	delete(parameters, contextVariable)
	return parameters, err
}

// Execute creates or updates the resources of a request.
func (e *Engine) Execute(ctx context.Context, request Request) (Output, error) {
	d, err := e.deployment(ctx, request)
	if err != nil {
		return Output{}, err
	}
	d.Approve = request.Approve
	result, err := e.Terraform.Deploy(ctx, d)
	if request.SaveReceipt != nil { // The receipt is stored whatever the error is, and also after a cancellation.
		err = errors.Join(err, request.SaveReceipt(context.WithoutCancel(ctx), result.Receipt))
	}
	if err != nil {
		return Output{}, err
	}
	return outputOf(result)
}

// Delete destroys them, and then removes their state.
func (e *Engine) Delete(ctx context.Context, request Request) error {
	d, _ := e.deployment(ctx, request) // Destroy can do without the source
	_, err := e.Terraform.Delete(ctx, d, request.SaveReceipt)
	return err
}

func (e *Engine) deployment(ctx context.Context, request Request) (tfsafe.Deployment, error) {
	d := tfsafe.Deployment{
		ID: request.ResourceID, Receipt: request.Receipt, Checkpoint: request.SaveReceipt, Backend: e.Backend,
		Source: request.Recipe.Source, Version: request.Recipe.Version, ModuleName: request.Recipe.Name, Credentials: e.Credentials,
		Vars: map[string]any{}, Providers: e.Providers, Env: e.Env, Log: request.Log,
	}
	if d.Log != nil {
		d.LogLevel = e.LogLevel
	}
	maps.Copy(d.Vars, request.Recipe.Parameters)
	maps.Copy(d.Vars, request.Parameters)
	module, err := e.Terraform.Describe(ctx, d)
	if _, declared := module.Variables[contextVariable]; declared || err != nil {
		d.Vars[contextVariable] = request.Context
	}
	return d, err
}
