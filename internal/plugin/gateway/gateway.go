// Package gateway stands between Terraform and a large provider. Most of a run
// with such a provider goes into producing and digesting its schema, so the
// gateway answers that call from a cache, trimmed to the types in use. It starts
// the provider at the first other call, and forwards all the rest unread.
//
// Terraform starts one gateway wherever it would have started one provider, so
// each provider configuration keeps a process of its own.
package gateway

import (
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
)

// Role is the one that the launcher plays for this package.
const Role launcher.Role = "gateway"

// settings are all that a gateway knows. It never reads the cache, so nothing
// that happens to that can disturb an apply.
type settings struct {
	Provider string `json:"provider"`
	Schema   Schema `json:"schema"`
}

// Place puts a gateway in dir, for a dev_overrides entry to name. It takes the
// name of the provider's executable, which Terraform's messages quote.
func Place(executable, dir, provider string, schema Schema) error {
	name := strings.TrimSuffix(filepath.Base(provider), ".exe")
	_, err := launcher.Place(executable, dir, name, Role, settings{provider, schema})
	return err
}
