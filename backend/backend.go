// Package backend says where a deployment's state is kept: a backend's settings,
// the identity of the state they name, and what the backend can do.
//
// In any string setting, {id} and {workspace} stand for the [Name] of the
// deployment's ID and workspace. They give each its own state on backends that
// have no workspaces.
package backend

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
)

// Config selects a backend. The zero value is the module's own backend block.
// Printing a Config shows the names of its settings, never their values.
type Config struct {
	// Type is a backend's name, or "cloud". It replaces the module's block.
	// If empty, the fields below complete that block.
	Type string
	// Data is the content of a file of settings as for -backend-config, in HCL or JSON.
	Data []byte
	// Files are the paths of such files. A later one wins, and each wins over Data. A relative
	// path is looked for in the current directory and in the module, and is Invalid if both have it.
	Files []string
	// Settings are the backend's arguments, and win over Files. A nested block
	// is a map. Strings are text, never templates.
	Settings map[string]any
}

// With returns a copy of c with one more setting.
func (c Config) With(name string, value any) Config {
	settings := map[string]any{}
	maps.Copy(settings, c.Settings)
	settings[name] = value
	c.Settings = settings
	return c
}

// Format implements [fmt.Formatter], so that no verb prints a credential.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "backend %q %v", c.Type, slices.Sorted(maps.Keys(c.Settings)))
}

// LogValue implements [slog.LogValuer].
func (c Config) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

// Support is a three-valued answer.
type Support string

// The answers.
const (
	Yes     Support = "yes"
	No      Support = "no"
	Unknown Support = "unknown"
)

// Capability says whether a backend has a feature, and how that is known.
type Capability struct {
	Support Support
	// Seen is true if the backend showed it, false if the settings imply it.
	Seen bool
	// Why explains the answer to a person.
	Why string
}

// Capabilities are what a backend can do.
type Capabilities struct {
	Workspaces Capability
	Locking    Capability
}
