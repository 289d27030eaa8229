package install_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/tfsafe/tfsafe/install"
)

func Example() {
	ctx := context.Background()
	installer, err := install.New("data", install.Config{
		Version: "1.14.9",
		OnEvent: func(_ context.Context, e install.Event) { log.Print(e.Message) },
	})
	if err != nil {
		log.Fatal(err)
	}

	hold := installer.Hold() // keeps Prune away during the run
	defer hold.Release()
	binary, err := hold.Binary(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	providers, err := hold.Providers(ctx, install.ProviderRequest{
		Required: map[string]string{"hashicorp/random": "~> 3.6"},
		LockFile: "module/.terraform.lock.hcl",
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(binary.Path, providers[0].Dir)
}

// A readiness probe can ask without writing or downloading.
func ExampleInstaller_Check() {
	installer, err := install.New("an-empty-directory", install.Config{Version: "1.14.9"})
	if err != nil {
		log.Fatal(err)
	}
	_, err = installer.Check(context.Background())
	fmt.Println(errors.Is(err, install.ErrNotReady))
	// Output: true
}

func ExampleResolveVersion() {
	module, err := os.MkdirTemp("", "module")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(module)
	_ = os.WriteFile(filepath.Join(module, "main.tf"), []byte(`terraform { required_version = ">= 1.5" }`), 0o644)
	_ = os.WriteFile(filepath.Join(module, ".tool-versions"), []byte("terraform 1.9.8\n"), 0o644)

	found, err := install.ResolveVersion(context.Background(), "data", module, install.Config{})
	fmt.Println(found.Version, err)
	// Output: 1.9.8 <nil>
}

func ExamplePrune() {
	pruned, err := install.Prune(context.Background(), "an-empty-directory", install.PruneOptions{UnusedFor: 30 * 24 * time.Hour})
	fmt.Println(len(pruned), err)
	// Output: 0 <nil>
}
