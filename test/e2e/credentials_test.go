package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// packsItself appends its environment and all its files to $PACKED, in the plan and in the apply.
const packsItself = `
locals { pack = "{ env; find -L . -type f -exec cat {} +; } >> \"$PACKED\"; echo {}" }
data "external" "pack" { program = ["sh", "-c", local.pack] }
resource "terraform_data" "pack" {
  provisioner "local-exec" { command = local.pack }
}
`

func TestABackendsCredentialsReachThatBackendAlone(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.Mirror(t)
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		var login atomic.Value
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			login.Store(r.Header.Get("Authorization"))
			_, _ = io.WriteString(w, `{"version": 4, "serial": 1, "lineage": "other"}`)
		}))
		defer other.Close()
		d, _ := onGitLab(t)
		d.Files = et.MainTF(packsItself + `
			provider "tls" {}
			data "terraform_remote_state" "other" {
			  backend = "http"
			  config  = { address = "` + other.URL + `" }
			}`)
		d.Providers = map[string]map[string]any{"tls": {"proxy": map[string]any{"url": other.URL, "username": "u", "password": "proxy-password"}}}
		e, out := et.New(t, binary), t.TempDir()
		d.Env = map[string]string{"PACKED": filepath.Join(out, "packed")}
		e.MustDeploy(t, d)

		assert.Equal(t, "", login.Load(), "the other server is asked, with no login") //nolint:testifylint // nil is a failure
		packed := reader(t, out)("packed")
		assert.Equal(t, 2, strings.Count(packed, `data "external" "pack"`))
		for _, secret := range []string{"first-token", "proxy-password"} {
			assert.False(t, strings.Contains(packed, secret), "a script found %s", secret) //nolint:testifylint // the text is long
			assert.Zero(t, countPrivateFiles(t, e.Config.Dir, secret), secret)
		}
	})
}

func TestInitRunsAgainOnlyForOtherSettingsOrADamagedRecord(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, _ := onGitLab(t)
	e.MustDeploy(t, d)
	e.Events()
	e.MustObserve(t, d)
	assert.NotContains(t, e.Phases(), tfsafe.PhaseInit)

	require.NoError(t, os.Truncate(filepath.Join(runDir(e, d), "data", "backend.sealed"), 5))
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
	assert.Contains(t, e.Phases(), tfsafe.PhaseInit)

	d.Backend = d.Backend.With("password", "a-wrong-token")
	_, err := e.Observe(t.Context(), d)
	require.Error(t, err, "the record of the right password is of no use")
	assert.Zero(t, countPrivateFiles(t, e.Config.Dir, "-token"))
}

func TestACloudBlocksTokenIsInNoFileOfTheModule(t *testing.T) {
	t.Parallel()
	onBothProducts(t, func(t *testing.T, binary testenv.Binary) {
		var (
			e      *et.Engine
			login  atomic.Value
			inTree atomic.Int32
		)
		d := et.Inline(oneResource)
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			login.Store(r.Header.Get("Authorization"))
			inTree.Add(int32(countPrivateFiles(t, filepath.Join(runDir(e, d), "work"), "cloud-token")))
			w.WriteHeader(http.StatusUnauthorized)
		}))
		defer service.Close()
		config := testenv.Dir(t, map[string]string{"cli.tfrc": `host "tfe.test" { services = { "tfe.v2" = "` + service.URL + `/api/v2/" } }`})
		e = et.New(t, binary, func(c *tfsafe.Config) { c.Install.CLIConfig = filepath.Join(config, "cli.tfrc") })
		d.Env = map[string]string{"TF_TOKEN_tfe_test": "registry-token"}
		d.Backend = backend.Config{Type: "cloud", Settings: map[string]any{
			"hostname": "tfe.test", "organization": "o", "token": "cloud-token", "workspaces": map[string]any{"name": "w"},
		}}
		_, err := e.Observe(t.Context(), d)
		require.Error(t, err)
		assert.Equal(t, "Bearer cloud-token", login.Load(), "%v", err)
		assert.Zero(t, inTree.Load())
		assert.Zero(t, countPrivateFiles(t, e.Config.Dir, "cloud-token"))
	})
}

func TestATerraformThatAScriptStartsReadsItsOwnState(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.Mirror(t)
	binary := testenv.Terraform(t)
	other := testenv.Dir(t, map[string]string{"empty.tfrc": "", "main.tf": `
		terraform {
		  backend "local" {}
		}
		output "whose" { value = "the other's" }`})
	env := []string{"TF_CLI_CONFIG_FILE=" + filepath.Join(other, "empty.tfrc"), "CHECKPOINT_DISABLE=1"}
	run(t, other, env, binary.Path, "init", "-backend-config=path=elsewhere.tfstate")
	run(t, other, env, binary.Path, "apply", "-auto-approve")

	d := et.Inline(fmt.Sprintf(`
		locals { ask = "cd '%s' && '%s' output -json whose" }
		data "external" "ask" { program = ["sh", "-c", "echo \"{\\\"whose\\\": $(${local.ask})}\""] }
		resource "terraform_data" "ask" {
		  provisioner "local-exec" { command = "${local.ask} > answer" }
		}
		output "whose" { value = data.external.ask.result.whose }`, other, binary.Path))
	assert.Equal(t, "the other's", et.Output[string](t, et.New(t, binary).MustDeploy(t, d), "whose"))
	assert.Equal(t, `"the other's"`, reader(t, other)("answer"))
}

func TestATerraformThatAScriptStartsFindsTheUsersProviders(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		second := testenv.Dir(t, map[string]string{
			"cli.tfrc": fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}", testenv.Mirror(t)),
			"main.tf": `
				terraform {
				  required_providers { null = { source = "registry.terraform.io/hashicorp/null" } }
				}`,
		})
		d := et.Inline(fmt.Sprintf(`
			terraform {
			  required_providers { external = { source = "registry.terraform.io/hashicorp/external" } }
			}
			locals { init = "cd '%s' && rm -rf .terraform && '%s' init >&2 && test -d .terraform/providers && echo {}" }
			data "external" "in_plan" { program = ["sh", "-c", local.init] }
			resource "terraform_data" "a" {
			  provisioner "local-exec" { command = local.init }
			}
			data "external" "in_apply" {
			  program    = ["sh", "-c", local.init]
			  depends_on = [terraform_data.a]
			}`, second, binary.Path))
		et.New(t, binary, func(c *tfsafe.Config) {
			c.Launcher = os.Args[0]
			c.Install.CLIConfig = filepath.Join(second, "cli.tfrc")
		}).MustDeploy(t, d)
	})
}

func TestDownloadedModulesKeepTerraformsPaths(t *testing.T) {
	t.Parallel()
	onBothProducts(t, func(t *testing.T, binary testenv.Binary) {
		repo := t.TempDir()
		const passOn = `output "path" { value = module.m.path }`
		testgit.Commit(t, repo, map[string]string{
			"main.tf": `module "m" { source = "./inner" }` + "\n" + passOn, "inner/main.tf": `output "path" { value = path.module }`,
		})
		calls := func(source string) string { return fmt.Sprintf("module \"m\" { source = %q }\n", source) + passOn }
		far := calls("git::file://" + filepath.ToSlash(repo))
		e, d := et.New(t, binary), fromSource(testenv.Dir(t, map[string]string{"one/main.tf": far, "two/main.tf": far}))
		for _, local := range []string{"./one", "./two"} {
			testenv.WriteFiles(t, d.Source, map[string]string{"main.tf": calls(local)})
			assert.Equal(t, ".terraform/modules/m.m/inner", et.Output[string](t, e.MustDeploy(t, d), "path"))
		}
	})
}

func TestGeneratedFilesMatchNoPatternForData(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	d := fromSource(testenv.Dir(t, map[string]string{"cpu.json": "{}", "main.tf": `
		provider "tls" {}
		output "files" { value = fileset(path.module, "*.{json,yaml,yml,hcl,tfvars,txt}") }`}))
	d.Providers = map[string]map[string]any{"tls": {}}
	assert.Equal(t, []string{"cpu.json"}, et.Output[[]string](t, et.New(t, testenv.Terraform(t)).MustDeploy(t, d), "files"))
}

func TestAnEncryptedStateIsNeverLeftInClear(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.OpenTofu(t))
	d, server := onGitLab(t)
	d.Files = et.MainTF(encryptedModule + `resource "terraform_data" "b" { input = upper("only-in-the-state") }`)
	d.Vars = map[string]any{"passphrase": "a long enough passphrase"}
	server.SetFault(stateserver.RefuseWrites)
	for _, call := range []func(context.Context, tfsafe.Deployment) (tfsafe.Result, error){e.Deploy, e.Observe} {
		d.Accept = nil
		_, err := call(t.Context(), d)
		d.Accept = []string{et.Incident(t, tfsafe.ErrStateNotSaved, err).Token}
		assert.Zero(t, countPrivateFiles(t, e.Config.Dir, "ONLY-IN-THE-STATE"))
	}
	_, _ = e.Deploy(t.Context(), d)
	assert.Contains(t, e.Notices(), "it was given up")
	assert.Zero(t, countPrivateFiles(t, e.Config.Dir, "ONLY-IN-THE-STATE"))
}
