package worktree

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/inplace"
	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// putInItsPlace enters the caller's directory, or brings the private copy up to date. Only the
// state knows the place for sure, and reading that takes a working tree, so this starts from a guess.
func (m *Module) putInItsPlace(ctx context.Context) error {
	tree := m.run.Dir.Copy()
	var applied workcopy.Place
	if kept := tree.Kept(); kept != nil {
		applied = placeOf(kept)
	}
	m.place = m.placeGiven(cmp.Or(m.request.Place, m.pinnedPlace(), applied))
	if m.place == workcopy.OwnDirectory {
		waiting := func() {
			m.run.Report.Notify(ctx, "waiting for another call that runs in %s: only private copies (--in-place=false) run side by side", m.SourceDir)
		}
		if err := m.run.Dir.RunIn(ctx, m.SourceDir, waiting); err != nil {
			return err
		}
		return tree.UndoTrial()
	}
	if err := errors.Join(m.run.Dir.LeaveCallersDirectory(), tree.UndoTrial()); err != nil {
		return err
	}
	return tree.Refresh(ctx, m.from, m.place)
}

// hideGeneratedFromGit touches a repository of the caller's only if the module runs git in it.
func (m *Module) hideGeneratedFromGit(ctx context.Context) error {
	err := workcopy.HideGeneratedFromGit(m.run.Root(), func(list string) bool {
		if m.run.Dir.InPlace() {
			found, _ := reach.Of(ctx, m.from.Dir, nil, m.from.Inputs, m.from.Skip) // after a cancel the module is not run
			return found.Git
		}
		return reach.Within(m.run.Dir.Path(), list)
	})
	if err != nil {
		return fault.Invalid.Errorf("the module runs git, which would see tfsafe's files: add zzz_tfsafe* to the repository's info/exclude: %w", err)
	}
	return nil
}

// placeGiven returns where to run a deployment that was last applied at that place. For a new one it is empty.
func (m *Module) placeGiven(applied workcopy.Place) workcopy.Place {
	switch {
	case m.request.InPlace:
		return workcopy.OwnDirectory
	case applied.Valid() && !m.request.Relocate:
		return applied
	case m.request.PreferInPlace && m.canRunInPlace():
		return workcopy.OwnDirectory
	default:
		return m.realPlace
	}
}

func (m *Module) canRunInPlace() bool {
	isOwnDirectory := m.from.Dir != "" && m.from.Package == "" && m.from.Files == nil && m.from.Child == ""
	return isOwnDirectory && (m.run.Dir.InPlace() || inplace.Writable(m.from.Dir))
}

// placeOf returns the place that a copy stands for.
func placeOf(tree *workcopy.Copy) workcopy.Place {
	if tree.InPlace {
		return workcopy.OwnDirectory
	}
	return tree.Place()
}

// copyFromCallersDirectory gives a module that runs in place a copy of itself as it is now. That
// is what a digest covers, and what a Destroy has once the source is gone.
func (m *Module) copyFromCallersDirectory(ctx context.Context) error {
	if !m.run.Dir.InPlace() {
		return nil
	}
	from := m.from
	from.InPlace = true
	from.Sparse = true
	return m.run.Dir.Copy().Refresh(ctx, from, m.realPlace)
}

// OwnDirectory returns the caller's directory if the deployment's place is there, even while its
// last applied copy stands in for it. Otherwise it is empty.
func (m *Module) OwnDirectory() string {
	if m.place != workcopy.OwnDirectory {
		return ""
	}
	return m.LocalDirectory()
}

// LocalDirectory returns the caller's directory that the module comes from, or "" for a download.
func (m *Module) LocalDirectory() string {
	if m.run.Dir.InPlace() {
		return m.run.Root()
	}
	return m.run.Dir.Copy().From()
}

// pinnedPlace is the receipt's place, or empty if that has none.
func (m *Module) pinnedPlace() workcopy.Place {
	place := workcopy.Place(m.request.PinnedPlace)
	if !place.Valid() && place != workcopy.OwnDirectory {
		return ""
	}
	return place
}

// PlaceToPin is the place for the receipt, which has it for when the state's mark is gone.
func (m *Module) PlaceToPin() string { return string(m.place) }

// Misplaced returns the place where the module has to run with this state, if that is
// not where it is. pinned is the place in the receipt, which may have been found beside the state.
func (m *Module) Misplaced(state *statefile.State, pinned string) (workcopy.Place, error) {
	m.request.PinnedPlace = pinned
	var applied workcopy.Place
	switch {
	case m.request.Relocate || m.restored || m.missing != nil:
		return "", nil
	case state.Mark.Place != "":
		unescaped, _ := url.PathUnescape(state.Mark.Place) // A failure gives a place that is not valid.
		applied = workcopy.Place(unescaped)
		if !applied.Valid() && applied != workcopy.OwnDirectory {
			return "", fault.Invalid.Errorf("the place in the state's %s is damaged: set Relocate (--relocate), and review the plan", statefile.MarkAddress)
		}
	case state.Mark.Owner != "":
		applied = cmp.Or(m.pinnedPlace(), upgrade.ImpliedPlace)
	case len(state.Resources) > 0 && m.pinnedPlace() != "":
		applied = m.pinnedPlace()
	case len(state.Resources) > 0:
		return "", nil
	}
	if want := m.placeGiven(applied); want != m.place {
		return want, nil
	}
	return "", nil
}
