// Package gateway stands between Terraform and a large provider. Most of a run
// with such a provider goes into producing and digesting its schema, so the
// gateway answers that call from a cache, trimmed to the types in use. It starts
// the provider at the first other call, and forwards all the rest unread.
//
// In an apply it stands before every provider, and records each create and its answer,
// so that they outlive a Terraform that is killed.
//
// Terraform starts one gateway wherever it would have started one provider, so
// each provider configuration keeps a process of its own.
package gateway

import (
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
)

// The roles that the launcher plays for this package. The second is there to be refused by
// an older launcher, which would let creates pass unrecorded.
const (
	Role          launcher.Role = "gateway"
	RecordingRole launcher.Role = "recording gateway"
)

// settings are all that a gateway knows. It never reads the cache, so nothing
// that happens to that can disturb an apply.
type settings struct {
	Provider string `json:"provider"`
	Schema   Schema `json:"schema"`
	Line     *Line  `json:"line,omitempty"`
}

// Place puts a gateway in dir, for a dev_overrides entry to name. It takes the
// name of the provider's executable, which Terraform's messages quote. With a line, it records.
func Place(executable, dir, provider string, schema Schema, line *Line) error {
	name, role := strings.TrimSuffix(filepath.Base(provider), ".exe"), Role
	if line != nil {
		role = RecordingRole
	}
	_, err := launcher.Place(executable, dir, name, role, settings{provider, schema, line})
	return err
}
