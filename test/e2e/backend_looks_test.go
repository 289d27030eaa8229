//go:build unix

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// states returns what each record holds, of those that hold a state.
func (c contract) states() map[string]string {
	states := map[string]string{}
	for _, record := range c.records() {
		if content := c.content(record); content != "" {
			states[record] = content
		}
	}
	return states
}

// looks changes one setting at a time. Whether or not a look then succeeds, it leaves every state as it was.
func (c contract) looks(t *testing.T) {
	ctx := t.Context()
	deployments := []tfsafe.Deployment{c.d}
	edits := c.edits[:1]
	if testenv.IsLong() {
		edits = c.edits
	}
	if testenv.IsLong() && !c.noWorkspaces {
		named := c.d
		named.ID = "named"
		named.Workspace = "blue"
		deployments = append(deployments, named)
	}
	for _, d := range deployments {
		c.e.MustDeploy(t, d)
	}
	before := c.states()
	require.NotEmpty(t, before)
	for _, d := range deployments {
		for _, edit := range edits {
			d.Backend = c.config.With(edit.name, edit.value)
			engines := []*et.Engine{et.New(t, c.binary)} // whose empty Dir knows nothing of the old settings
			if testenv.IsLong() {
				engines = append(engines, c.e)
			}
			for _, e := range engines {
				_, _ = e.Observe(ctx, d)
				_, _ = e.Show(ctx, d)
				_, _ = e.Probe(ctx, d)
				_, _ = e.Doctor(ctx, d, tfsafe.DoctorOptions{})
				require.Subset(t, c.states(), before, "with %v, in the workspace %q", edit, d.Workspace)
			}
		}
	}
}
