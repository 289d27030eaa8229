package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func withChild(root, child string) tfsafe.Deployment {
	d := et.Inline("")
	d.Files = fstest.MapFS{"main.tf": {Data: []byte(root)}, "child/main.tf": {Data: []byte(child)}}
	return d
}

func TestATargetMayBeAnInstanceThatIsOnlyRead(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		d := withChild(`
			resource "terraform_data" "a" {}
			data "null_data_source" "late" {
			  count      = 1
			  depends_on = [terraform_data.a]
			}
			module "m" {
			  source = "./child"
			  count  = 1
			}`, `data "null_data_source" "early" {}`)
		d.Targets = []string{"module.m[1]"}
		_, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrInvalid, err)
		d.Targets = []string{"module.m[0]", "data.null_data_source.late[0]"}
		e.MustDeploy(t, d)
	})
}

func TestATargetedApplyMayLeaveOutADeleteThatItHasPlanned(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		const root = `
			module "m" { source = "./child" }
			resource "terraform_data" "b" { depends_on = [module.m] }`
		e.MustDeploy(t, withChild(root, `resource "terraform_data" "a" {}`))
		d := withChild(root, "")
		d.Targets = []string{"terraform_data.b"}
		result := e.MustDeploy(t, d)
		assert.Equal(t, []string{"delete module.m.terraform_data.a"}, et.Actions(result.Plan.Changes))
		assert.Len(t, result.Resources, 2)
	})
}

func TestATargetedPlanWithoutChangesIsAppliedByANewBinary(t *testing.T) {
	t.Parallel()
	state := filepath.Join(t.TempDir(), "state.json")
	d := et.Inline(`resource "terraform_data" "a" {}`)
	d.Backend = backend.Local(state)
	d.Targets = []string{"terraform_data.a"}
	for _, version := range []string{"1.14.9", "1.15.5"} {
		et.New(t, testenv.Find(t, "terraform", version)).MustDeploy(t, d)
		content, err := os.ReadFile(state)
		require.NoError(t, err)
		var stored map[string]any
		require.NoError(t, json.Unmarshal(content, &stored))
		assert.Equal(t, version, stored["terraform_version"])
	}
}
