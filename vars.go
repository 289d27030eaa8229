package tfsafe

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
)

// VarText is a value for [Deployment.Vars] that is read as Terraform reads -var. It stays text
// unless the variable's type is a collection, an object or any. Then it is a constant in HCL
// or JSON, such as ["a","b"].
type VarText string

// VarLayer is one source of variables. Set one of File, Data and Vars.
type VarLayer struct {
	// File is a path, as in [Deployment.VarFiles].
	File string
	// Data is the content of such a file. It is never laid beside the module.
	Data []byte
	// Vars are as [Deployment.Vars].
	Vars map[string]any
	// Secret hides each of its values of six characters or more, as [Deployment.Secrets] would.
	Secret bool
}

// Format implements [fmt.Formatter], so that no verb prints a value.
func (l VarLayer) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "variables (file %q, %d bytes, names %q)", l.File, len(l.Data), slices.Sorted(maps.Keys(l.Vars)))
}

// LogValue implements [slog.LogValuer].
func (l VarLayer) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(l)) }

func varsForEngine(vars map[string]any) map[string]any {
	vars = maps.Clone(vars)
	for name, value := range vars {
		if text, isText := value.(VarText); isText {
			vars[name] = inputs.VarText(text)
		}
	}
	return vars
}

func layersForEngine(layers []VarLayer) (converted []inputs.VarLayer) {
	for _, layer := range layers {
		layer.Vars = varsForEngine(layer.Vars)
		converted = append(converted, inputs.VarLayer(layer))
	}
	return converted
}
