package backend_test

import (
	"fmt"

	"github.com/tfsafe/tfsafe/backend"
)

func ExampleGitLab() {
	config := backend.GitLab(backend.GitLabSettings{Project: "platform/network", Username: "deployer", Token: "a-token"})
	fmt.Println(config.Settings["address"])
	fmt.Println(config)
	// Output:
	// https://gitlab.com/api/v4/projects/platform%2Fnetwork/terraform/state/{id}-{workspace}
	// backend "http" [address lock_address lock_method password unlock_address unlock_method username]
}

func ExampleConfig_With() {
	fmt.Println(backend.Kubernetes("tfstate").With("config_path", "~/.kube/config"))
	// Output: backend "kubernetes" [config_path namespace secret_suffix]
}

// A backend without a constructor takes its type and Terraform's own settings.
func ExampleConfig() {
	fmt.Println(backend.Config{Type: "oss", Settings: map[string]any{"bucket": "states", "prefix": "{id}"}})
	// Output: backend "oss" [bucket prefix]
}

func ExampleName() {
	fmt.Println(backend.Name("team-a/db"))
	fmt.Println(backend.Name("Team A: DB"))
	// Output:
	// team-a-db-x7nuwwsdclcmq724m
	// team-a-db-xy2ljbyl4k2p44htq
}
