package platform_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/platform"
)

// This script has CRLF line ends and no execute bit, and runs on any system.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	script := filepath.Join(dir, "greet.sh")
	if err := os.WriteFile(script, []byte("#!/bin/bash\r\necho \"hello, $1\"\r\n"), 0o644); err != nil {
		log.Print(err)
		return
	}

	out, err := platform.Command(script, "world").Output(context.Background())
	fmt.Printf("%q %v\n", out, err)
	// Output: "hello, world\n" <nil>
}

func ExampleShell() {
	cmd := platform.Shell("jq -r .name | tr a-z A-Z")
	cmd.Stdin, cmd.Stdout = strings.NewReader(`{"name": "db"}`), os.Stdout
	cmd.Env, cmd.EmbeddedShell = []string{}, true // nothing is installed
	if err := cmd.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: DB
}

func ExampleCmd_ExplainOn() {
	choice, err := platform.Command("jq", "-n", "{}").ExplainOn("freebsd")
	fmt.Println(choice, choice.Needs, err)
	// Output: starts natively [jq] <nil>
}
