package e2e_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestMoveOverwritesNoOtherState(t *testing.T) {
	t.Parallel()
	ctx, e := t.Context(), et.New(t, testenv.Terraform(t))
	d, source := onGitLab(t)
	target, config := et.GitLab(t)
	e.MustDeploy(t, d)
	state := string(source.State(et.StateName))
	for want, other := range map[string]string{
		"an unrelated state":   strings.Replace(state, `"lineage": "`, `"lineage": "other-`, 1),
		"tracks other objects": strings.Replace(state, `"name": "a"`, `"name": "b"`, 1),
	} {
		target.SetState(et.StateName, []byte(other))
		_, err := e.Move(ctx, d, tfsafe.Destination{Backend: config})
		et.RequireReason(t, tfsafe.ErrStateOwned, err)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, other, string(target.State(et.StateName)))
		assert.Equal(t, state, string(source.State(et.StateName)))
	}

	// The state itself, under another name, is not emptied as the old copy.
	alias := d.Backend.With("address", stateURL(source.URL, et.StateName))
	_, err := e.Move(ctx, d, tfsafe.Destination{Backend: alias})
	require.NoError(t, err)
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
}

func TestAMoveThatIsCutOffLeavesNoForkAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	ctx, binary := t.Context(), testenv.Terraform(t)
	d, source := onGitLab(t)
	target, config := et.GitLab(t)
	e, to := et.New(t, binary), tfsafe.Destination{Backend: config}
	d.Receipt = e.MustDeploy(t, d).Receipt

	target.SetFault(stateserver.RefuseWrites)
	_, err := e.Move(ctx, d, to)
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
	_, err = e.Deploy(ctx, d)
	et.RequireReason(t, tfsafe.ErrBackendChanged, err)
	assert.ErrorContains(t, err, "Repeat that move")

	target.SetFault(stateserver.Healthy)
	source.SetFault(stateserver.RefuseWrites)
	partial, err := et.New(t, binary).Move(ctx, d, to)
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)

	// The deployment goes on in its new place before the move is finished.
	there := d
	there.Backend, there.Receipt, there.Vars = config, partial.Receipt, map[string]any{"input": "b"}
	assert.Equal(t, []string{"update terraform_data.a"}, et.Actions(e.MustDeploy(t, there).Plan.Changes))
	latest := target.State(et.StateName)
	source.SetFault(stateserver.Healthy)
	for range 2 {
		_, err = e.Move(ctx, d, to)
		require.NoError(t, err)
		assert.Equal(t, latest, target.State(et.StateName))
		assert.NotContains(t, string(source.State(et.StateName)), "terraform_data")
	}
	for _, call := range []func(context.Context, tfsafe.Deployment) (tfsafe.Result, error){e.Observe, e.Destroy} {
		_, err = call(ctx, d)
		et.RequireReason(t, tfsafe.ErrBackendChanged, err)
	}

	target.SetState(et.StateName, nil)
	d.Receipt = ""
	_, err = et.New(t, binary).Move(ctx, d, to)
	et.RequireReason(t, tfsafe.ErrStateLost, err)
}
