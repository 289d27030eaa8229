package worktree

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/text"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// firstGuess is the place to start at. Only the state knows for sure, and reading that
// takes a working tree.
func (m *Module) firstGuess() workcopy.Place {
	if m.request.Relocate {
		return m.realPlace
	}
	var applied workcopy.Place
	kept := m.run.Dir.Copy().Kept()
	if kept != nil {
		applied = kept.Place()
	}
	return cmp.Or(m.request.Place, m.pinnedPlace(), applied, m.realPlace)
}

// pinnedPlace is the receipt's place, or empty if that has none.
func (m *Module) pinnedPlace() workcopy.Place {
	place := workcopy.Place(m.request.PinnedPlace)
	if !place.Valid() {
		return ""
	}
	return place
}

// PlaceToPin is the place for the receipt. It is pinned before an apply, because one that is
// cut short can store the owner without the place.
func (m *Module) PlaceToPin() string { return string(m.run.Dir.Copy().Place()) }

// notedPlace returns the place in a state's generate.ModuleOutput, as PlaceNote has escaped it.
func notedPlace(state *statefile.State) string {
	place, _, _ := strings.Cut(state.Text(generate.ModuleOutput), " ")
	return place
}

// Misplaced returns the place where the module has to run with this state, if that is
// not where it is.
func (m *Module) Misplaced(state *statefile.State) (workcopy.Place, error) {
	current := m.run.Dir.Copy().Place()
	want := current
	switch {
	case m.request.Relocate || m.restored || m.missing != nil:
	case notedPlace(state) != "":
		unescaped, _ := url.PathUnescape(notedPlace(state)) // A failure gives a place that is not valid.
		want = workcopy.Place(unescaped)
		if !want.Valid() {
			return "", fault.Invalid.Errorf("the state's output %s is damaged: set Relocate (--relocate), and review the plan", generate.ModuleOutput)
		}
	case state.Text(generate.OwnerOutput) != "":
		want = cmp.Or(m.pinnedPlace(), upgrade.ImpliedPlace)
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
	if m.request.Partial() {
		return m.PlaceNote()
	}
	return m.PlaceNote() + " " + configurationDigest(m.Tree)
}

// PlaceNote is that value for a state to which no whole configuration has been applied.
func (m *Module) PlaceNote() string { return ledger.OwnerValue(string(m.run.Dir.Copy().Place())) }

// Owner is how the state is to name the deployment.
func (m *Module) Owner() string { return ledger.OwnerValue(m.request.ID) }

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
// whose place is implied gets that output only when its configuration is known to have changed.
func (m *Module) NeedsNote(state *statefile.State) bool {
	if m.request.Partial() && notedPlace(state) == m.PlaceNote() {
		return false
	}
	if notedPlace(state) != "" || m.run.Dir.Copy().Place() != upgrade.ImpliedPlace {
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
