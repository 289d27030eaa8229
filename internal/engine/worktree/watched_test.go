package worktree

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

func TestAHostedBackendNeedsAFullPlan(t *testing.T) {
	own := Module{Tree: []*tfconfig.Module{{Backend: &tfconfig.Backend{Type: "cloud"}}}}
	_, err := own.Watched()
	assert.ErrorContains(t, err, "the cloud backend")

	given := Module{Tree: []*tfconfig.Module{{Backend: &tfconfig.Backend{Type: "local"}}}, generated: generate.Spec{Backend: "remote"}}
	_, err = given.Watched()
	assert.ErrorContains(t, err, "the remote backend")
}
