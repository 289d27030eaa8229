// Command quickstart is the program in the README. Run it from the repository's root.
package main

import (
	"context"
	"fmt"
	"log"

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
	result, err := tf.Deploy(context.Background(), tfsafe.Deployment{
		ID:      "team-a/hello",
		Source:  "examples/hello",               // or a git, registry or archive address
		Backend: backend.Local("hello.tfstate"), // or backend.Kubernetes("tfstate"), backend.S3(…)
		Vars:    map[string]any{"name": "Go"},
	})
	if err != nil { // a controller tries again, unless tfsafe.IsTerminal(err)
		log.Fatalf("%s: %v", tfsafe.Reason(err), err)
	}
	fmt.Println(outputs.Get[string](result.Outputs, "greeting"))
}
