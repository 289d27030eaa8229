//go:build unix

package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func markOf(t *testing.T, state []byte) statefile.Mark {
	t.Helper()
	parsed, err := statefile.Parse(state)
	require.NoError(t, err)
	return parsed.Mark
}

func TestAReaderOfTheStateSeesOnlyTheModulesOutputs(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		d, server := onGitLab(t)
		d.ModuleName = "app"
		d.PlanJSON = true
		d.Files = et.MainTF(`
			resource "terraform_data" "a" {}
			output "open" { value = { id = terraform_data.a.id, text = "<é>", big = 1e30, none = null, set = toset([2, 1]) } }
			output "secret" { value = sensitive("made-up") }`)
		e := et.New(t, binary)
		result := e.MustDeploy(t, d)
		assert.Equal(t, "<é>", et.Output[string](t, result, "open.text"))
		for name, value := range result.Outputs.All() {
			assert.Equal(t, name == "secret", value.Sensitive(), name)
		}
		assert.NotRegexp(t, "tfsafe_(mark|public)", string(result.Plan.JSON))
		for _, event := range e.Events() {
			assert.NotContains(t, event.Resource.Address, "tfsafe")
		}

		var stored struct{ Outputs map[string]json.RawMessage }
		require.NoError(t, json.Unmarshal(server.State(et.StateName), &stored))
		assert.Len(t, stored.Outputs, 2)
		assert.Equal(t, d.ID, markOf(t, server.State(et.StateName)).Owner)
	})
}

func TestPlainTerraformPlansNoChangeOverAMark(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		dir := testenv.Dir(t, map[string]string{"main.tf": oneResource})
		et.New(t, binary).MustDeploy(t, tfsafe.Deployment{ID: "db", Source: dir, Backend: backend.Local(filepath.Join(dir, "terraform.tfstate"))})
		plainly(t, binary, dir, nil, "plan", "-detailed-exitcode")
	})
}

func TestAnEmptyPlanIsAppliedOnceAfterAChangeOfBinary(t *testing.T) {
	t.Parallel()
	d, server := onGitLab(t)
	et.New(t, testenv.Find(t, "terraform", "1.5.7")).MustDeploy(t, d)
	newer := testenv.Terraform(t)
	d.Approve = func(context.Context, *tfsafe.Plan) error { return errors.New("nobody should be asked") }
	plan := et.New(t, newer).MustDeploy(t, d).Plan
	assert.False(t, plan.HasChanges())
	assert.Equal(t, []tfsafe.VersionChange{{Name: "binary", Before: "terraform 1.5.7", After: "terraform " + newer.Version}}, plan.VersionChanges)
	assert.Regexp(t, `"terraform_version": ?"`+newer.Version, string(server.State(et.StateName)))

	again := et.New(t, newer)
	again.MustDeploy(t, d)
	assert.NotContains(t, again.Phases(), tfsafe.PhaseApply)
}

func TestEncryptionFromTheEnvironmentReachesTheState(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.OpenTofu(t))
	d, server := onGitLab(t)
	d.MaxAge = time.Hour
	e.MustDeploy(t, d)
	d.Env = map[string]string{"TF_ENCRYPTION": `
		key_provider "pbkdf2" "key" {
		  passphrase = "a long enough passphrase"
		  iterations = 200000
		}
		method "aes_gcm" "new" { keys = key_provider.pbkdf2.key }
		method "unencrypted" "old" {}
		state {
		  method = method.aes_gcm.new
		  fallback { method = method.unencrypted.old }
		}
		remote_state_data_sources {
		  default { method = method.aes_gcm.new }
		}`}
	e.MustDeploy(t, d)
	encrypted := string(server.State(et.StateName))
	assert.NotContains(t, encrypted, "terraform_data")

	checked := e.MustDeploy(t, d).CheckedAt
	assert.Equal(t, checked, e.MustDeploy(t, d).CheckedAt, "a plan without changes is a check, even if it was applied")
	assert.Equal(t, encrypted, string(server.State(et.StateName)))
}

// publishRandom puts the random provider into a mirror under a made-up version.
func publishRandom(t *testing.T, mirror, version string) {
	const name = "registry.terraform.io/hashicorp/random"
	platform := runtime.GOOS + "_" + runtime.GOARCH
	found, err := filepath.Glob(filepath.Join(testenv.Mirror(t), name, "*", platform))
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(filepath.Join(mirror, name, version, platform), os.DirFS(found[0])))
}

func TestProvidersKeepTheirVersionsOnANewMachineAndAcrossProducts(t *testing.T) {
	t.Parallel()
	mirror := t.TempDir()
	publishRandom(t, mirror, "90.0.0")
	newMachine := func(binary testenv.Binary) *et.Engine {
		return et.New(t, binary, func(c *tfsafe.Config) {
			c.Dir = t.TempDir() // The usual one shares its store with other tests.
			c.Install.ProviderMirrors = []string{mirror}
		})
	}
	const config = `resource "random_id" "a" { byte_length = 2 }`
	d, server := onGitLab(t)
	d.Files = et.MainTF(config)
	versions := func() map[string]string { return markOf(t, server.State(et.StateName)).Providers }
	newMachine(testenv.Terraform(t)).MustDeploy(t, d)

	publishRandom(t, mirror, "91.0.0")
	e := newMachine(testenv.OpenTofu(t))
	e.MustDeploy(t, d)
	assert.Equal(t, map[string]string{"registry.opentofu.org/hashicorp/random": "90.0.0"}, versions())

	require.NoError(t, os.RemoveAll(filepath.Join(mirror, "registry.terraform.io/hashicorp/random/90.0.0")))
	_, err := newMachine(testenv.OpenTofu(t)).Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrNotReady, err)

	d.Upgrade = true
	d.Files = fstest.MapFS{
		"main.tf":             {Data: []byte(config)},
		".terraform.lock.hcl": {Data: []byte(`provider "registry.opentofu.org/hashicorp/random" { version = "90.0.0" }`)},
	}
	_, err = e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)

	d.ModuleName = "child" // Terraform ignores a child's lock file.
	d.Approve = func(context.Context, *tfsafe.Plan) error { return nil }
	e.MustDeploy(t, d)
	assert.Equal(t, map[string]string{"registry.opentofu.org/hashicorp/random": "91.0.0"}, versions())
}
