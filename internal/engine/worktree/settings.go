package worktree

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/whereabouts"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// ProviderSettings has a digest of where each configuration of a provider leads in this call.
type ProviderSettings struct {
	module     *Module
	around     whereabouts.Surroundings
	evaluators []scan.Evaluator
	served     map[tfconfig.Served]tfconfig.Configuration
	digests    map[tfconfig.Configuration]string
}

// ProviderSettings reads them from the module's blocks, the caller's settings and the environment.
func (m *Module) ProviderSettings() ProviderSettings {
	in := m.run.Inputs
	request := m.scanRequest()
	request.Withholds = redact.IsLoginName
	secrets := m.run.Secrets.Redactor(inputs.Declared)
	paths := strings.NewReplacer(m.run.Root(), "ROOT", filepath.ToSlash(m.run.Root()), "ROOT", in.Config.Dir, "DIR", filepath.ToSlash(in.Config.Dir), "DIR")
	return ProviderSettings{
		module: m,
		around: whereabouts.Surroundings{
			Env: in.Env, Given: in.Given.Env, CredentialFiles: in.Given.CredentialFiles, SecretFiles: in.Given.SecretFiles, Dir: m.run.Root(),
			Clean: func(text string) string { return secrets.Text(paths.Replace(text)) },
		},
		evaluators: scan.Evaluators(request),
		served:     tfconfig.Configurations(m.Tree),
		digests:    map[tfconfig.Configuration]string{},
	}
}

// Digests returns those of the configurations that serve a managed resource, by their addresses in a state.
func (s ProviderSettings) Digests() map[string]string {
	digests := map[string]string{}
	for block, c := range s.served {
		isManaged := strings.Count(block.Resource, ".") == 1
		if isManaged && c.Source != tfconfig.BuiltinProvider {
			digests[c.String()] = s.digest(c)
		}
	}
	return digests
}

// DigestFor returns the one under which Terraform will read an object. inState is the address of
// the configuration that the state has for it, which holds if its block is gone.
func (s ProviderSettings) DigestFor(instance, inState string) string {
	at, _ := address.Parse(instance, "") // One that cannot be read has no block.
	c, declared := s.served[tfconfig.Served{Module: at.Module, Resource: at.Resource}]
	if !declared {
		c = tfconfig.ParseConfiguration(inState)
	}
	return s.digest(c)
}

func (s ProviderSettings) digest(c tfconfig.Configuration) string {
	if s.digests[c] != "" {
		return s.digests[c]
	}
	m := s.module
	settings := map[string]any{}
	if i := slices.IndexFunc(m.Tree, func(module *tfconfig.Module) bool { return module.Key == c.Module }); i >= 0 {
		for _, layer := range m.Tree[i].ProviderBlocks(c.Source, c.Alias) {
			maps.Copy(settings, s.evaluators[i].Settings(layer.Body))
		}
	}
	spec := generate.Spec{Modules: m.Tree, InState: m.generated.InState}
	for _, key := range slices.Sorted(maps.Keys(m.run.Inputs.Providers)) {
		isReached := c.Module == "" || c.Module == m.Name
		if isReached && configurationOf(key, spec) == (tfconfig.Configuration{Source: c.Source, Alias: c.Alias}) {
			maps.Copy(settings, m.run.Inputs.Providers[key])
		}
	}
	s.digests[c] = s.around.Digest(c.Source, settings)
	return s.digests[c]
}

// UseSettings puts such digests into the mark.
func (m *Module) UseSettings(digests map[string]string) error {
	unchanged := maps.Equal(m.settings, digests)
	m.settings = digests
	if unchanged {
		return nil
	}
	return m.regenerate()
}
