package e2e_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

func tallyNamed(name string) string {
	return testprovider.Require + fmt.Sprintf("resource \"tally_object\" %q { name = %[1]q }\n", name)
}

func withTally(t *testing.T, binary testenv.Binary) (*et.Engine, tfsafe.Deployment, testprovider.Cloud) {
	e := et.New(t, binary, func(config *tfsafe.Config) {
		config.Install.ProviderMirrors = append(config.Install.ProviderMirrors, testprovider.Mirror(t))
	})
	cloud := testprovider.NewCloud(t)
	d := et.Inline(tallyNamed("db"))
	d.Env = cloud.Env()
	return e, d, cloud
}

func TestDeletingEverythingNeedsAnApprover(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		e, d, cloud := withTally(t, binary)
		e.MustDeploy(t, d)
		d.ModuleName = "renamed"
		refused, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		assert.ErrorContains(t, err, "digest "+refused.Plan.Digest)
		assert.Len(t, cloud.IDs("*"), 1)

		d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
		assert.True(t, e.MustDeploy(t, d).Plan.DeletesEverything)
	})
}

func TestAModuleThatIsSwitchedOffNeedsNoApprover(t *testing.T) {
	t.Parallel()
	e, d, cloud := withTally(t, testenv.Terraform(t))
	d.Files = nil
	d.Source = testenv.Dir(t, map[string]string{
		"main.tf": "variable \"n\" {}\nmodule \"m\" {\n source = \"./m\"\n count = var.n\n}", "m/main.tf": tallyNamed("db"),
	})
	for _, count := range []int{1, 0} {
		d.Vars = map[string]any{"n": count}
		e.MustDeploy(t, d)
		assert.Len(t, cloud.IDs("*"), count)
	}
}

func TestObjectsThatSeemGoneUnderOtherSettingsAreAnIncident(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		ctx := t.Context()
		e, d, cloud := withTally(t, binary)
		e.MustDeploy(t, d)
		other := testprovider.NewCloud(t)
		d.Env = other.Env()
		_, err := e.Observe(ctx, d)
		incident := et.Incident(t, tfsafe.ErrBackendChanged, err)
		assert.Equal(t, []string{"tally_object.db"}, incident.Addresses)
		_, err = e.Deploy(ctx, d)
		et.RequireReason(t, tfsafe.ErrBackendChanged, err)
		unrefreshed := d
		unrefreshed.NoRefresh = true
		_, err = e.Destroy(ctx, unrefreshed)
		et.RequireReason(t, tfsafe.ErrBackendChanged, err)
		targeted := d
		targeted.Files = et.MainTF(testprovider.Require + `resource "tally_object" "new" { name = "new" }`)
		targeted.Targets = []string{"tally_object.new"}
		_, err = e.Deploy(ctx, targeted)
		assert.ErrorContains(t, err, "the targets leave out all its objects")
		assert.Empty(t, other.IDs("*"))

		d.Accept = []string{incident.Token}
		assert.Equal(t, []string{"create tally_object.db"}, et.Actions(e.MustObserve(t, d).Plan.Changes))
		e.MustDeploy(t, d)
		assert.Len(t, other.IDs("*"), 1)
		d.Env = cloud.Env()
		_, err = e.Observe(ctx, d)
		et.RequireReason(t, tfsafe.ErrBackendChanged, err)
	})
}

func TestDriftIsNoIncidentAfterANewLoginOrSettingsThatFoundTheObjects(t *testing.T) {
	t.Parallel()
	e, d, cloud := withTally(t, testenv.Terraform(t))
	e.MustDeploy(t, d)
	d.Env["TALLY_STAGE"] = "changed"
	assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())

	cloud.Delete(t, cloud.IDs("db")[0])
	d.Env["TALLY_TOKEN"] = "a-rotated-token"
	d.Env["AWS_REGION"] = "another-providers"
	assert.Equal(t, []string{"create tally_object.db"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
}

func TestAMistypedProviderKeyCreatesNothing(t *testing.T) {
	t.Parallel()
	e, d, cloud := withTally(t, testenv.Terraform(t))
	d.Providers = map[string]map[string]any{"taly": {}}
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, `the module uses "tally"`)
	assert.Empty(t, cloud.IDs("*"))
}

func TestAStateWithoutALockIsChangedOnlyIfThatIsAllowed(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	e := et.New(t, testenv.Terraform(t))
	server, config := et.GitLab(t)
	d := et.Inline(oneResource)
	d.Backend = config.With("lock_address", nil).With("unlock_address", nil)
	_, err := e.Deploy(ctx, d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "AllowUnlocked")
	allowed := d
	allowed.AllowUnlocked = true
	e.MustDeploy(t, allowed)
	before := server.State(et.StateName)

	d.Files = et.MainTF(oneResource + "# An edit outdates the mark.\n")
	e.MustDeploy(t, d)
	d.Vars = map[string]any{"input": "b"}
	assert.True(t, e.MustObserve(t, d).Plan.HasChanges())
	_, err = e.Deploy(ctx, d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	_, err = e.Destroy(ctx, d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	_, err = e.RemoveFromState(ctx, d, "terraform_data.a")
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.Equal(t, before, server.State(et.StateName))

	_, err = e.Move(ctx, d, tfsafe.Destination{Backend: backend.Local("")})
	require.NoError(t, err)
}

func TestABackendInPlaceOfABlockThatNamesAStateIsAnIncidentAtFirst(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	withBlock := func(id, block string) tfsafe.Deployment {
		d := et.Inline("terraform {\n" + block + "\n}" + oneResource)
		d.ID = id
		return d
	}
	server, config := et.GitLab(t)
	remote := withBlock("remote", fmt.Sprintf(`backend "http" { address = %q }`, config.Settings["address"]))
	_, err := e.Deploy(t.Context(), remote)
	remote.Accept = []string{et.Incident(t, tfsafe.ErrBackendChanged, err).Token}
	e.MustDeploy(t, remote)
	remote.Accept = nil
	e.MustDeploy(t, remote)
	assert.Empty(t, server.State(et.StateName))

	remote.ID = "the same state"
	remote.Backend = config
	e.MustDeploy(t, remote)
	e.MustDeploy(t, withBlock("partial", `backend "s3" { key = "app" }`))

	local := fmt.Sprintf(`backend "local" { path = %q }`, filepath.Join(t.TempDir(), "own.tfstate"))
	e.MustDeploy(t, withBlock("no file yet", local))
	own := withBlock("own", local)
	own.Backend = backend.Config{}
	e.MustDeploy(t, own)
	_, err = e.Deploy(t.Context(), withBlock("second", local))
	require.ErrorIs(t, err, tfsafe.ErrBackendChanged)
}
