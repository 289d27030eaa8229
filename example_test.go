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
	engine, err := tfsafe.New(tfsafe.Config{Dir: "data", Install: install.Config{Version: "1.14.9"}, InheritEnv: []string{"AWS_*"}})
	if err != nil {
		log.Fatal(err)
	}
	var status struct{ Receipt, Reason string }
	result, err := engine.Deploy(context.Background(), tfsafe.Deployment{
		ID:        "team-a/db",
		Source:    "git::https://example.com/db.git?ref=v1.2.0",
		Backend:   backend.Kubernetes("tfstate"),
		Vars:      map[string]any{"size_gb": 20},
		Providers: map[string]map[string]any{"aws": {"region": "eu-west-1"}},
		Approve:   tfsafe.RefuseDestructiveUnlessTainted,
		Receipt:   status.Receipt,
	})
	status.Receipt, status.Reason = result.Receipt, tfsafe.Reason(err)
	fmt.Println(status.Reason, result.Outputs)
}

func ExampleEngine_WithTerraform() {
	var engine *tfsafe.Engine // from tfsafe.New
	var d tfsafe.Deployment
	ctx := context.Background()
	_, err := engine.WithTerraform(ctx, d, func(tf *tfexec.Terraform, varFile string) error {
		return tf.Import(ctx, "aws_db_instance.main", "db-1234", tfexec.VarFile(varFile))
	})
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

	_, err := fake.Deploy(context.Background(), d)
	if incident, ok := errors.AsType[*tfsafe.IncidentError](err); ok {
		fmt.Println("look for", incident.Addresses)
		d.Accept = []string{incident.Token} // once a person has
	}
	_, err = fake.Deploy(context.Background(), d)
	fmt.Println(err)
	// Output:
	// look for [fake.this]
	// <nil>
}
