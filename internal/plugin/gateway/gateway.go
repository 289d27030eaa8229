// Package gateway stands between Terraform and a large provider. Most of a run
// with such a provider goes into producing and digesting its schema, so the
// gateway answers that call from a cache, trimmed to the types in use.
//
// Terraform starts a provider anew to validate, to plan and to apply. A gateway borrows
// one from the host's [Lender] instead, so that one process validates and plans, and that of
// the apply is ready early. If there is none to borrow, it starts its own.
//
// In an apply it stands before every provider, and records each create and its answer,
// so that they outlive a Terraform that is killed. Once the apply is interrupted it begins no
// change, and can hold back the order to stop while those in flight finish.
//
// In a plan it can have the host take down each call. [Lender.Replay] sends such a [Transcript]
// again, and so learns without Terraform whether that plan would come out the same.
package gateway

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
)

// The roles that the launcher plays for this package. All but the first are there to be refused by
// an older launcher, which would let calls pass unrecorded, or cut changes off. So a number
// rises with what such a gateway must do.
const (
	Role             launcher.Role = "gateway"
	RecordingRole    launcher.Role = "recording gateway 2"
	TranscribingRole launcher.Role = "transcribing gateway 1"
)

// Settings are all that a gateway knows. It never reads the cache, so nothing
// that happens to that can disturb an apply.
type Settings struct {
	// Provider is the executable.
	Provider string `json:"provider"`
	Schema   Schema `json:"schema"`
	// SocketDir, if set, is where the provider does without TLS. See [Cache.DoesWithoutTLS].
	SocketDir string `json:"socket_dir,omitempty"`
	// With a Line it records, with a Lender it borrows, and to a Transcriber it reports each call.
	Line        *Line     `json:"line,omitempty"`
	Lender      *Endpoint `json:"lender,omitempty"`
	Transcriber *Endpoint `json:"transcriber,omitempty"`
	// Drain is how long after an interrupt the changes in flight may run on. It needs a Line.
	Drain time.Duration `json:"drain,omitempty"`
}

// Place puts a gateway in dir, for a dev_overrides entry to name. It takes the
// name of the provider's executable, which Terraform's messages quote.
func Place(executable, dir string, s Settings) error {
	name, role := strings.TrimSuffix(filepath.Base(s.Provider), ".exe"), Role
	if s.Line != nil {
		role = RecordingRole
	} else if s.Transcriber != nil {
		role = TranscribingRole
	}
	_, err := launcher.Place(executable, dir, name, role, s)
	return err
}
