// Command quickstart is the program in the README. Run it from the repository's root.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/outputs"
)

func main() {
	tfsafe.Main() // returns at once, unless Terraform started this program as a plugin
	tf, err := tfsafe.New(tfsafe.Config{Dir: "data", Install: install.Config{Version: "1.14.9"}})
	if err != nil {
		log.Fatal(err)
	}
	// The receipt tells each run what the last one saw, so that a lost state is noticed.
	receipt, _ := os.ReadFile("receipt") // at first there is none
	save := func(_ context.Context, receipt string) error { return os.WriteFile("receipt", []byte(receipt), 0o600) }
	ctx := context.Background()
	result, err := tf.Deploy(ctx, tfsafe.Deployment{
		ID:      "team-a/hello",
		Source:  "examples/hello",  // or a git, registry or archive address
		Backend: backend.Local(""), // or backend.Kubernetes("tfstate"), backend.S3(…)
		Vars:    map[string]any{"name": "Go"},
		Receipt: string(receipt), Checkpoint: save,
	})
	if err := errors.Join(err, save(ctx, result.Receipt)); err != nil { // a controller tries again, unless tfsafe.IsTerminal(err)
		log.Fatalf("%s: %v", tfsafe.Reason(err), err)
	}
	fmt.Println(outputs.Get[string](result.Outputs, "greeting"))
}
