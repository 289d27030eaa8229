package exec_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfsafe/tfsafe/exec"
)

func ExampleWorkdir() {
	ctx := context.Background()
	workdir, err := exec.New(exec.Config{Binary: "/usr/bin/terraform", Version: "1.14.9", Dir: "/srv/network", PrivateDir: "/var/lib/network"})
	if err != nil {
		log.Fatal(err)
	}
	if err := workdir.Init(ctx, exec.InitOptions{}); err != nil {
		log.Fatal(err)
	}
	plan, err := workdir.Plan(ctx, exec.PlanOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(plan.Changes), "changes")
	_, err = workdir.Apply(ctx, exec.ApplyOptions{OnProgress: func(p exec.Progress) { fmt.Println(p.Address, p.Stage) }})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleEnvironment() {
	env, _ := exec.Environment([]string{"AWS_*"}, map[string]string{"AWS_REGION": "eu-west-1"})
	fmt.Println(env["AWS_REGION"])

	_, err := exec.Environment(nil, map[string]string{"TF_CLI_ARGS_apply": "-destroy"})
	fmt.Println(err)
	// Output:
	// eu-west-1
	// environment variable TF_CLI_ARGS_apply would steer Terraform past tfsafe's checks: remove it, and use the matching setting
}
