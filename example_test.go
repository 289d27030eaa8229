package tfsafe_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

func ExampleEngine_Deploy() {
	tfsafe.Main() // first thing in main
	engine, err := tfsafe.New(tfsafe.Config{Dir: "data", Install: install.Config{Version: "1.14.9"}, InheritEnv: []string{"AWS_*"}})
	if err != nil {
		log.Fatal(err)
	}
	// In a controller, this is the object's status. Store it durably, and not only in memory.
	var status struct{ Receipt, Reason string }
	saveReceipt := func(_ context.Context, receipt string) error {
		status.Receipt = receipt
		return nil
	}
	ctx := context.Background()
	result, err := engine.Deploy(ctx, tfsafe.Deployment{
		ID:         "team-a/db",
		Source:     "git::https://example.com/db.git?ref=v1.2.0",
		Backend:    backend.Kubernetes("tfstate"),
		Vars:       map[string]any{"size_gb": 20},
		Providers:  map[string]map[string]any{"aws": {"region": "eu-west-1"}},
		Approve:    tfsafe.RefuseDestructiveUnlessTainted,
		Receipt:    status.Receipt,
		Checkpoint: saveReceipt,
	})
	status.Reason = tfsafe.Reason(err)
	// The receipt is stored whatever the error is.
	if err := errors.Join(err, saveReceipt(ctx, result.Receipt)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Outputs)
}

// An object that exists already is adopted by a Deploy, with all of its checks.
func ExampleDeployment_imports() {
	var engine tfsafe.Deployer = &tfsafetest.Fake{}
	result, err := engine.Deploy(context.Background(), tfsafe.Deployment{
		ID: "db", Source: "./db", Imports: map[string]string{"fake.this": "db-1234"}, Approve: tfsafe.RefuseDestructive,
	})
	fmt.Println(result.Plan.Changes[0].Action, err)
	// Output: import <nil>
}

// What runs here is not supervised, so keep to commands that only read. To change the state,
// use Deployment.Imports and Replace, Engine.MoveInState and Engine.RemoveFromState.
func ExampleEngine_WithTerraform() {
	var engine *tfsafe.Engine // from tfsafe.New
	var d tfsafe.Deployment
	ctx := context.Background()
	result, err := engine.WithTerraform(ctx, d, func(tf *tfexec.Terraform, _ string) error {
		graph, err := tf.Graph(ctx)
		fmt.Print(graph)
		return err
	})
	d.Receipt = result.Receipt // and store it, whatever the error is
	if err != nil {
		log.Fatal(err)
	}
}

// One call shows the plan, and a later one applies it if it is still the same.
func ExampleAcceptDigest() {
	var engine tfsafe.Deployer = &tfsafetest.Fake{}
	d := tfsafe.Deployment{ID: "db", Source: "./db", Approve: tfsafe.AcceptDigest("")}

	shown, err := engine.Deploy(context.Background(), d)
	fmt.Println(tfsafe.Reason(err), shown.Plan.Changes[0].Action)

	d.Receipt = shown.Receipt
	d.Approve = tfsafe.AcceptDigest(shown.Plan.Digest)
	applied, err := engine.Deploy(context.Background(), d)
	fmt.Println(applied.Exists, err)
	// Output:
	// Refused create
	// true <nil>
}

func ExampleIncidentError() {
	fake := &tfsafetest.Fake{}
	fake.Fail("db", tfsafe.ErrOutcomeUnknown)
	d := tfsafe.Deployment{ID: "db", Source: "./db"}

	result, err := fake.Deploy(context.Background(), d)
	d.Receipt = result.Receipt
	if incident, ok := errors.AsType[*tfsafe.IncidentError](err); ok {
		// A program only shows the incident. Accepting it unasked could create an object twice.
		fmt.Println("look for", incident.Addresses, "and then accept", incident.Token)
	}

	d.Accept = []string{"fake-1"} // as a person has entered it, after looking
	_, err = fake.Deploy(context.Background(), d)
	fmt.Println(err)
	// Output:
	// look for [fake.this] and then accept fake-1
	// <nil>
}
