// Package generate writes the configuration that the engine adds to a module's
// directory: the mark, the backend, provider settings, and a root module for
// one that is called as a child.
package generate

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// The fence is a call of a module that only tfsafe's own data directory has. If a killed call leaves
// its files in the caller's directory, plain Terraform stops on it, and names its source.
const (
	FenceKey    = "tfsafe_fence"
	FenceSource = "./tfsafe-is-running-or-was-killed--run-it-again-or-delete-the-zzz_tfsafe-files"
)

// Spec says what to generate.
type Spec struct {
	Mark statefile.Mark
	// Modules are the deployed module and, as far as they are known, its children.
	Modules []*tfconfig.Module
	// Backend, if set, is the type that replaces the module's block.
	Backend string
	// Block is the content of a cloud block, without its token.
	Block map[string]any
	// Providers maps "name" or "name.alias" to normalised settings.
	Providers map[string]map[string]any
	// InState maps the type of each provider that the state uses to its address.
	InState map[string]string
	// Imports maps addresses to IDs, of which IsSecret picks those to keep out of the module.
	Imports  map[address.Address]string
	IsSecret func(id string) bool
	// SettingsFile takes the values of Providers. It is outside the module.
	SettingsFile string
	// Fenced adds the call of FenceSource.
	Fenced bool
	// Child, if set, is how the root calls the module.
	Child *Child
}

// configuration is what the files will hold.
type configuration struct {
	primary, override file
	// These go into the directory of a child that configures a provider itself.
	childPrimary, childOverride file
	// settings are the values that the provider blocks refer to.
	settings []any
}

// file is in Terraform's own syntax, so that no pattern for data files matches its name.
// The providers that need JSON go into a second one.
type file struct {
	block
	providers []any
}

// Write puts the files into the root module's directory. They hold no secret.
func Write(root string, spec Spec) error {
	var c configuration
	mark := map[string]any{
		"owner": spec.Mark.Owner, "place": spec.Mark.Place, "applied": spec.Mark.Applied, "beside": spec.Mark.Beside, "binary": spec.Mark.Binary,
		"providers": objectOf(spec.Mark.Providers), "modules": objectOf(spec.Mark.Modules), "settings": objectOf(spec.Mark.Settings),
		"secret_outputs": spec.Mark.SecretOutputs,
	}
	c.primary.addFacts(statefile.MarkAddress, constant(mark))
	if spec.Fenced {
		c.primary.add("module", FenceKey).set("source", quote(FenceSource))
	}
	c.addImports(spec)
	switch spec.Backend {
	case "":
	case "cloud":
		c.override.at("terraform").add("cloud").setCloud(spec.Block)
	default:
		c.override.at("terraform").add("backend", spec.Backend)
	}
	configured := c.configureProviders(spec)
	if spec.Child != nil {
		if err := spec.Child.call(root, spec.Modules[0], configured, &c.primary.block); err != nil {
			return err
		}
	}
	err := errors.Join(tfvalue.WriteFile(spec.SettingsFile, c.settings), writePair(root, c.primary, c.override))
	if spec.Child != nil {
		err = errors.Join(err, writePair(spec.Modules[0].Dir, c.childPrimary, c.childOverride))
	}
	return err
}

func objectOf(texts map[string]string) map[string]any {
	object := map[string]any{}
	for key, text := range texts {
		object[key] = text
	}
	return object
}

// addFacts adds a data source whose only purpose is that Terraform stores the value in the state.
func (b *block) addFacts(address, value string) {
	names := strings.Split(address, ".")
	b.add(names[0], names[1:]...).set("backend", quote(statefile.MarkBackend)).set("workspace", quote(names[2])).set("defaults", value)
}

func (c *configuration) addImports(spec Spec) {
	for _, to := range slices.SortedFunc(maps.Keys(spec.Imports), func(a, b address.Address) int { return strings.Compare(a.Text, b.Text) }) {
		id := quote(spec.Imports[to]) // which is all that Terraform 1.5 takes
		if spec.IsSecret(spec.Imports[to]) {
			id = c.reference(spec.Imports[to])
		}
		c.primary.add("import").set("to", to.Text).set("id", id)
		// Some versions take an import for the root's own use of a provider of that name.
		if name, _, _ := strings.Cut(to.Resource, "_"); spec.Child != nil || spec.Modules[0].Providers[name] == nil {
			if source := spec.SourceOf(name); source != "" && source != tfconfig.BuiltinProvider {
				c.override.at("terraform").at("required_providers").set(name, constant(map[string]any{"source": source}))
			}
		}
	}
}

func writePair(dir string, primary, override file) error {
	if err := secretfile.RemoveGenerated(dir); err != nil {
		return err
	}
	if err := primary.write(filepath.Join(dir, secretfile.Generated)); err != nil {
		return err
	}
	return override.write(filepath.Join(dir, secretfile.GeneratedOverride))
}

// WriteBackend makes dir a module that has nothing but the block with which Write replaces a backend.
func WriteBackend(dir, backendType string) error {
	var backend file
	backend.at("terraform").add("backend", backendType)
	return backend.write(filepath.Join(dir, secretfile.Generated))
}

// setCloud fills a cloud block, whose one nested block is workspaces.
func (b *block) setCloud(settings map[string]any) {
	for name, value := range settings {
		if list, ok := value.([]any); ok && len(list) == 1 && name == "workspaces" {
			value = list[0]
		}
		if nested, ok := value.(map[string]any); ok && name == "workspaces" {
			b.add(name).setCloud(nested)
		} else {
			b.set(name, constant(value))
		}
	}
}

func (f *file) write(path string) error {
	if f.providers != nil {
		if err := tfvalue.WriteFile(path+".json", map[string]any{"provider": f.providers}); err != nil {
			return err
		}
	}
	if f.blocks == nil {
		return nil
	}
	return os.WriteFile(path, hclwrite.Format([]byte(f.String())), 0o600)
}
