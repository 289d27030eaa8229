package worktree

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// Backend says what becomes of the module's backend block.
type Backend struct {
	// Type, if set, replaces the block by one of that type, with Block as its content.
	Type  string
	Block map[string]any
	// Hosted is set if the module's directory may be uploaded, and run on another machine.
	Hosted bool
}

// Generate writes what tfsafe adds to the module.
func (m *Module) Generate(backend Backend) error {
	for name := range m.Top().Outputs {
		if upgrade.IsOwnOutput(name) {
			return fault.Invalid.Errorf("the module has an output named %s, which tfsafe would take for its own: rename it", name)
		}
	}
	m.generated = generate.Spec{
		Fenced:  m.run.Dir.InPlace() && !backend.Hosted,
		Modules: m.Tree, Backend: backend.Type, Block: backend.Block,
		Providers: m.run.Inputs.Providers, InState: m.generated.InState, SettingsFile: m.run.Dir.Path(secretfile.ProviderSettings),
	}
	if m.request.Fallback == SourceOnly {
		m.generated.Imports = m.run.Inputs.Scope.Imports
		m.generated.IsSecret = m.run.Secrets.Redactor(inputs.Declared).Holds
	}
	if declared := m.Top().Variables; m.Name != "" {
		passed := slices.DeleteFunc(slices.Sorted(maps.Keys(declared)), func(name string) bool {
			return !m.run.Inputs.HasVariable(name) && declared[name].Default != nil
		})
		m.generated.Child = &generate.Child{Name: m.Name, Dir: m.run.Dir.Copy().Module(), Variables: passed, HasIsSensitive: m.run.Features.IsSensitive}
	}
	return m.regenerate()
}

// regenerate writes the files again, if Generate has been called.
func (m *Module) regenerate() error {
	if m.generated.Modules == nil {
		return nil
	}
	m.generated.Mark = m.Mark()
	return generate.Write(m.run.Root(), m.generated)
}

// ListModules tells tfsafe's data directory where the children are. With absolute, that serves a
// command which runs in another directory than the root module's.
func (m *Module) ListModules(absolute bool) error {
	var fence []tfconfig.Installed
	if m.generated.Fenced {
		dir := m.run.Dir.EmptyModule()
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "main.tf"), nil, 0o600)); err != nil {
			return err
		}
		fence = []tfconfig.Installed{{Key: generate.FenceKey, Source: generate.FenceSource, Dir: filepath.ToSlash(dir)}}
	}
	return tfconfig.ListModules(m.run.DataDir(), m.run.Root(), m.Tree, fence, absolute)
}

// ConfigureProviders lets the caller's settings also serve the providers that only the state
// uses. inState maps their types to their addresses. It returns the keys that serve nothing.
func (m *Module) ConfigureProviders(inState map[string]string) (unused []string, err error) {
	declared := generate.Spec{Modules: m.Tree}
	changed := false
	for _, key := range slices.Sorted(maps.Keys(m.run.Inputs.Providers)) {
		switch name, _, _ := strings.Cut(key, "."); {
		case declared.SourceOf(name) != "":
		case inState[name] != "":
			changed = true
		default:
			unused = append(unused, key)
		}
	}
	m.generated.InState = inState
	if changed {
		err = m.regenerate()
	}
	return unused, err
}
