package statestore

import (
	"context"
	"slices"

	"github.com/tfsafe/tfsafe/internal/state/location"
)

// azurePage is the most blobs that Azure lists at once. It may list fewer, and even none.
const azurePage = 5000

// azureDriver is for azurerm, which in Terraform reads only the first page of a listing.
type azureDriver struct{ genericDriver }

// hasWorkspace reads the blob itself, if the listing may have ended before it. That read creates
// a missing blob, so a call that only looks needs a reason to doubt the listing.
func (d azureDriver) hasWorkspace(ctx context.Context) (bool, error) {
	name := d.At.Workspace
	names, err := d.workdir.Workspaces(ctx)
	if listed := slices.Contains(names, name); listed || err != nil || d.knownAbsent {
		return listed, err
	}
	// Azure lists in order, and Terraform adds the default workspace.
	passed := slices.ContainsFunc(names, func(other string) bool { return other > name && other != location.DefaultWorkspace })
	expected := d.Receipt().State.Backend == d.At.Identity && d.Receipt().State.HasObjects || len(d.Receipt().Runs) > 0
	if passed || d.OnlyLook && !expected && len(names) < azurePage {
		return false, nil
	}

	if err := d.workdir.SelectWorkspace(name); err != nil {
		return false, err
	}
	state, err := d.pull(ctx)
	if err != nil {
		return false, err
	}
	listed, err := d.genericDriver.hasWorkspace(ctx)
	d.unlisted = !listed
	if err != nil || !listed || d.OnlyLook || !d.state(state).Empty() {
		return err == nil, err
	}
	// The read has made this workspace.
	d.knownAbsent = true
	return false, d.workdir.DeleteWorkspace(ctx, name)
}
