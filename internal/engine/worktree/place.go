package worktree

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/text"
)

// firstGuess is the place to start at. Only the state knows for sure, and reading that
// takes a working tree.
func (m *Module) firstGuess() workcopy.Place {
	if m.request.Relocate {
		return m.realPlace
	}
	var applied workcopy.Place
	if kept := m.run.Dir.Copy().Kept(); kept != nil {
		applied = kept.Place()
	}
	return cmp.Or(m.request.Place, m.pinnedPlace(), applied, m.realPlace)
}

func (m *Module) pinnedPlace() workcopy.Place {
	if place := workcopy.Place(m.request.PinnedPlace); place.Valid() {
		return place
	}
	return ""
}

// Misplaced returns the place where the module has to run with this state, if that is
// not where it is.
func (m *Module) Misplaced(state *statefile.State) (workcopy.Place, error) {
	current := m.run.Dir.Copy().Place()
	want := current
	noted, _, _ := strings.Cut(state.Text(generate.ModuleOutput), " ")
	switch owned := state.Text(generate.OwnerOutput) != ""; {
	case m.request.Relocate || m.restored || m.Missing != nil:
	case noted != "":
		text, _ := url.PathUnescape(noted)
		if want = workcopy.Place(text); !want.Valid() {
			return "", fault.Invalid.Errorf("the state's output %s is damaged: set Relocate (--relocate), and review the plan", generate.ModuleOutput)
		}
	case owned: // by the first release, unless a run was cut short between the two outputs
		want = cmp.Or(m.pinnedPlace(), workcopy.FirstPlace)
	case len(state.Resources) == 0:
		want = m.realPlace
	}
	if want == current {
		return "", nil
	}
	return want, nil
}

// note is the value of generate.ModuleOutput. It changes with the configuration, so that
// Terraform finds something to apply, and then stores orderings and drops data sources.
func (m *Module) note() string {
	if m.request.Partial {
		return m.PlaceNote()
	}
	return m.PlaceNote() + " " + configurationDigest(m.Tree)
}

// PlaceNote is that value for a state to which no whole configuration has been applied.
func (m *Module) PlaceNote() string { return ledger.OwnerValue(string(m.run.Dir.Copy().Place())) }

// Owner is how the state is to name the deployment.
func (m *Module) Owner() string { return m.request.Owner }

func configurationDigest(modules []*tfconfig.Module) string {
	var parts []string
	for _, module := range modules {
		for _, file := range module.Files {
			parts = append(parts, module.Key, filepath.Base(file.Path), string(file.Bytes))
		}
	}
	return text.Digest(parts...)
}

// NeedsNote reports whether a change of generate.ModuleOutput alone is worth an apply. A state
// of the first release gets that output only when its configuration is known to have changed.
func (m *Module) NeedsNote(state *statefile.State) bool {
	if noted, _, _ := strings.Cut(state.Text(generate.ModuleOutput), " "); m.request.Partial && noted == m.PlaceNote() {
		return false
	}
	if state.Text(generate.ModuleOutput) != "" || m.run.Dir.Copy().Place() != workcopy.FirstPlace {
		return true
	}
	kept := m.run.Dir.Copy().Kept()
	if kept == nil {
		return false
	}
	top, err := tfconfig.Load(filepath.Join(kept.Root(), kept.Module()), m.run.Features.OpenTofu)
	if err != nil {
		return true
	}
	applied, _ := tfconfig.LoadChildren(top, m.Name, kept.Root(), kept.Locate) // one that is missing shows in the digest
	return configurationDigest(applied) != configurationDigest(m.Tree)
}

var absolutePath = regexp.MustCompile(`\bpath\.cwd\b|\babspath\s*\(`)

// PlaceToPin is the place for the receipt, if it would be unsafe for the first release to
// run the module at its own.
func (m *Module) PlaceToPin() string {
	if place := m.run.Dir.Copy().Place(); place != workcopy.FirstPlace && slices.ContainsFunc(m.Tree, mentions(absolutePath)) {
		return string(place)
	}
	return ""
}

func mentions(pattern *regexp.Regexp) func(*tfconfig.Module) bool {
	return func(module *tfconfig.Module) bool {
		return slices.ContainsFunc(module.Files, func(file tfconfig.File) bool { return pattern.Match(file.Bytes) })
	}
}
