package worktree

import (
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// Generate writes what tfsafe adds to the module. A backend type, if given, replaces
// the module's own block by one with that content.
func (m *Module) Generate(backendType string, block map[string]any) error {
	m.generated = generate.Spec{
		Owner: m.Owner(), Note: m.note(), Modules: m.Tree, Backend: backendType, Block: block,
		Providers: m.run.Inputs.Providers, InState: m.generated.InState, SettingsFile: m.run.Dir.Path(secretfile.ProviderSettings),
	}
	if m.request.Fallback == SourceOnly {
		m.generated.Imports, m.generated.IsSecret = m.run.Inputs.Scope.Imports, m.run.Secrets.Redactor(inputs.Declared).Holds
		m.generated.Targeted = len(m.run.Inputs.Scope.Targets) > 0 || m.Imports() // of which only some may be applied
	}
	if declared := m.Top().Variables; m.Name != "" {
		passed := slices.DeleteFunc(slices.Sorted(maps.Keys(declared)), func(name string) bool {
			return !m.run.Inputs.HasVariable(name) && declared[name].Default != nil
		})
		m.generated.Child = &generate.Child{Name: m.Name, Dir: m.run.Dir.Copy().Module(), Variables: passed, HasIsSensitive: m.run.Features.IsSensitive}
	}
	return m.writeGenerated()
}

func (m *Module) writeGenerated() error {
	if err := generate.Write(m.run.Root(), m.generated); err != nil || m.run.Cwd() == m.run.Root() {
		return err
	}
	return generate.Write(m.run.Cwd(), m.generated)
}

// ConfigureProviders lets the caller's settings also serve the providers that only the state
// uses. inState maps their types to their addresses. It returns the keys that serve nothing.
func (m *Module) ConfigureProviders(inState map[string]string) (unused []string, err error) {
	declared, changed := generate.Spec{Modules: m.Tree}, false
	for _, key := range slices.Sorted(maps.Keys(m.run.Inputs.Providers)) {
		switch name, _, _ := strings.Cut(key, "."); {
		case declared.SourceOf(name) != "":
		case inState[name] != "":
			changed = true
		default:
			unused = append(unused, key)
		}
	}
	if m.generated.InState = inState; changed && m.generated.Modules != nil {
		err = m.writeGenerated()
	}
	return unused, err
}
