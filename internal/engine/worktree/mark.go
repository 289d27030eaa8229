package worktree

import (
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Mark returns what an apply leaves in the state. It has the providers only after UseVersions.
func (m *Module) Mark() statefile.Mark {
	mark := statefile.Mark{
		Owner:     ledger.OwnerValue(m.request.ID),
		Place:     ledger.OwnerValue(string(m.place)),
		Providers: m.versions,
		Binary:    m.binary(),
		Modules:   m.childVersions(),
		Settings:  m.settings,
		Beside:    m.request.KeepsReceiptBeside(),

		SecretOutputs: m.secretOutputs,
	}
	if m.request.Partial() {
		return mark
	}
	mark.Applied = text.Digest(strconv.FormatBool(m.run.Features.OpenTofu), m.run.Binary.Version, configurationDigest(m.Tree))
	return mark
}

func (m *Module) binary() string {
	if m.run.Features.OpenTofu {
		return "opentofu " + m.run.Binary.Version
	}
	return "terraform " + m.run.Binary.Version
}

// childVersions maps the address of each call of a registry's module to the version that is installed.
func (m *Module) childVersions() map[string]string {
	installed := tfconfig.InstalledVersions(m.run.Root())
	versions := map[string]string{}
	for _, module := range m.Tree {
		if version := installed[module.Key]; version != "" {
			versions["module."+strings.ReplaceAll(module.Key, ".", ".module.")] = version
		}
	}
	return versions
}

func configurationDigest(modules []*tfconfig.Module) string {
	var parts []string
	for _, module := range modules {
		for _, file := range module.Files {
			parts = append(parts, module.Key, filepath.Base(file.Path), string(file.Bytes))
		}
	}
	return text.Digest(parts...)
}

// UseVersions puts the providers' versions into the mark.
func (m *Module) UseVersions(versions map[string]string) error {
	if maps.Equal(m.versions, versions) {
		return nil
	}
	m.versions = versions
	return m.regenerate()
}

// KeepSecretOutputs carries that part of a state's mark over, since only an apply's outputs can tell what is to follow it.
func (m *Module) KeepSecretOutputs(state *statefile.State) error {
	if state == nil || state.Mark.SecretOutputs == m.secretOutputs {
		return nil
	}
	m.secretOutputs = state.Mark.SecretOutputs
	return m.regenerate()
}

// Outdates reports whether the call has something new to say in place of a state's mark.
// That the caller has merely asked for InPlace does not count.
func (m *Module) Outdates(stored statefile.Mark) bool {
	mark := m.Mark()
	moved := mark.Place != stored.Place && (!m.request.InPlace || m.request.Relocate)
	edited := mark.Applied != "" && mark.Applied != stored.Applied
	reconfigured := mark.Settings != nil && !maps.Equal(mark.Settings, stored.Settings)
	return moved || edited || reconfigured || mark.Beside != stored.Beside || mark.Owner != stored.Owner || !maps.Equal(mark.Versions(), stored.Versions())
}
