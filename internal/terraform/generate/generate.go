// Package generate writes the configuration that the engine adds to a module's
// private copy: the owner, the backend, provider settings, and a root module for
// one that is called as a child.
package generate

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

const (
	// OwnerOutput names the deployment that a state belongs to.
	OwnerOutput = "tfsafe_owner"
	// PublicOutput lists those outputs of a child module that are not sensitive.
	// A generated root has to mark them all, since only Terraform can tell.
	PublicOutput = "tfsafe_public_outputs"
)

// Reserved reports whether an output is tfsafe's, and not the module's.
func Reserved(output string) bool { return output == OwnerOutput || output == PublicOutput }

// Spec says what to generate.
type Spec struct {
	// Owner is the value of OwnerOutput.
	Owner string
	// Modules are the deployed module and, as far as they are known, its children.
	Modules []*tfconfig.Module
	// Backend, if set, is the type that replaces the module's block.
	Backend string
	// Block is the content of that block.
	Block map[string]any
	// Providers maps "name" or "name.alias" to normalised settings.
	Providers map[string]map[string]any
	// Child, if set, is how the root calls the module.
	Child *Child
}

// object is a JSON object of configuration.
type object map[string]any

// at returns the object at a path, making it if need be.
func (o object) at(path ...string) object {
	for _, name := range path {
		if o[name] == nil {
			o[name] = object{}
		}
		o, _ = o[name].(object)
	}
	return o
}

// Write puts the files into the root module's directory.
func Write(root string, spec Spec) error {
	primary, override := object{}, object{}
	owner := primary.at("output", OwnerOutput)
	owner["description"], owner["value"] = "The tfsafe deployment that owns this state.", spec.Owner

	switch spec.Backend {
	case "":
	case "cloud":
		maps.Copy(override.at("terraform", "cloud"), spec.Block)
	default:
		maps.Copy(override.at("terraform", "backend", spec.Backend), spec.Block)
	}
	configured := configureProviders(spec, primary, override)
	if spec.Child != nil {
		if err := spec.Child.call(root, spec.Modules[0], configured, primary); err != nil {
			return err
		}
	}
	return errors.Join(
		tfvalue.WriteFile(filepath.Join(root, secretfile.Generated), primary),
		tfvalue.WriteFile(filepath.Join(root, secretfile.GeneratedOverride), override),
	)
}

// Remove deletes the files that Write makes.
func Remove(root string) error {
	return errors.Join(os.RemoveAll(filepath.Join(root, secretfile.Generated)), os.RemoveAll(filepath.Join(root, secretfile.GeneratedOverride)))
}

// configureProviders returns the keys of those that the modules use.
func configureProviders(spec Spec, primary, override object) (configured []string) {
	for _, key := range slices.Sorted(maps.Keys(spec.Providers)) {
		name, alias, _ := strings.Cut(key, ".")
		provider := FindProvider(spec.Modules, name)
		if provider == nil {
			continue
		}
		configured = append(configured, key)
		block, _ := tfvalue.Escape(spec.Providers[key]).(map[string]any)
		if alias != "" {
			block["alias"] = alias
		}
		file := primary
		if own := spec.Modules[0].Providers[name]; own == nil || spec.Child != nil {
			override.at("terraform", "required_providers", name)["source"] = provider.Source
		} else if slices.Contains(own.Configured, alias) {
			file = override
		}
		blocks, _ := file.at("provider")[name].([]object)
		file.at("provider")[name] = append(blocks, block)
	}
	return configured
}

// FindProvider returns the provider of that local name in the first module that
// has one, or nil.
func FindProvider(modules []*tfconfig.Module, name string) *tfconfig.Provider {
	for _, m := range modules {
		if provider := m.Providers[name]; provider != nil {
			return provider
		}
	}
	return nil
}
