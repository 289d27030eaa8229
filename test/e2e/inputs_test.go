package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// filesHolding returns the files below dir that have the text.
func filesHolding(t *testing.T, dir, text string) (paths []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestADownloadTakesItsInputsAsAControllerHasThem(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		_, settings := et.GitLab(t)
		repos := t.TempDir()
		testgit.Commit(t, filepath.Join(repos, "app"), map[string]string{
			"stack/main.tf": `
				terraform {
				  backend "http" {}
				}
				variable "a" {}
				variable "b" {}
				variable "c" {}
				variable "list" { type = list(string) }
				resource "terraform_data" "a" {
				  input = [var.a, var.b, var.c, var.list, length(file("key.json")), fileset(".", "*.tfvars*")]
				  provisioner "local-exec" { command = "cat key.json keys/id; ls -l key.json; sh -c 'grep -c only-here $TF_CLI_CONFIG_FILE'" }
				}
				output "all" { value = jsonencode(terraform_data.a.output) }`,
			"stack/key.json":    "a placeholder",
			"envs/prod.tfvars":  "b = \"module\"\nc = \"module\"",
			"stack/prod.config": fmt.Sprintf("address = %q\nusername = \"ci\"", settings.Settings["address"]),
		})
		git := httptest.NewServer(testgit.Private("ci", "hunter-git", testgit.Handler(t, repos)))
		t.Cleanup(git.Close)
		e := et.New(t, binary, func(c *tfsafe.Config) {
			c.Launcher, _ = os.Executable()
			c.Install.CLIConfigData = []byte(`credentials "app.example" { token = "hunter-registry" } # only-here`)
		})
		var log strings.Builder
		d := tfsafe.Deployment{
			ID: "app", Source: "git::" + git.URL + "/app//stack", Log: &log, Diff: true, AllowUnlocked: true,
			Backend: backend.Config{Data: []byte("username = \"lost\"\npassword = \"first-token\""), Files: []string{"prod.config"}},
			VarLayers: []tfsafe.VarLayer{
				{Vars: map[string]any{"a": tfsafe.VarText("text"), "list": tfsafe.VarText(`["x","y"]`)}},
				{Data: []byte(`{"a": "data", "b": "data"}`)},
				{File: "../envs/prod.tfvars"},
			},
			Vars:            map[string]any{"c": "vars"},
			SecretFiles:     map[string][]byte{"key.json": []byte(`{"private_key": "hunter-one"}`), "keys/id": []byte("hunter-id\n")},
			CredentialFiles: map[string][]byte{"GIT_LOGINS": []byte(strings.Replace(git.URL, "://", "://ci:hunter-git@", 1) + "\n")},
			Env:             map[string]string{"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "credential.helper", "GIT_CONFIG_VALUE_0": `store --file="$GIT_LOGINS"`},
		}

		d.Approve = tfsafe.AcceptDigest(e.MustObserve(t, d).Plan.Digest)
		d.SecretFiles["key.json"] = []byte(`{"private_key": "hunter-two"}`)
		assert.Equal(t, `["data","module","vars",["x","y"],29,[]]`, et.Output[string](t, e.MustDeploy(t, d), "all"))
		assert.Contains(t, log.String(), "-rw-------")
		assert.NotContains(t, log.String()+e.Log(), "hunter")
		assert.Empty(t, filesHolding(t, e.Config.Dir, "hunter"))
		assert.Empty(t, filesHolding(t, e.Config.Dir, "first-token"))

		d.Approve = nil
		d.MaxAge = time.Hour
		checked := e.MustDeploy(t, d).CheckedAt
		assert.True(t, checked.Equal(e.MustDeploy(t, d).CheckedAt))
		d.SecretFiles["keys/id"] = []byte("hunter-rotated")
		assert.True(t, e.MustDeploy(t, d).CheckedAt.After(checked))

		// The copy that was last applied has the module's files of variables and settings.
		git.Close()
		d.Source = ""
		assert.False(t, e.MustDestroy(t, d).Exists)
		assert.Empty(t, filesHolding(t, e.Config.Dir, "hunter"))
	})
}

func TestSecretFilesReachNoCopyAndOutlastNoKill(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		dir := testenv.Dir(t, map[string]string{"mine": "the caller's", "main.tf": `
			resource "terraform_data" "a" { input = fileexists("${path.module}/keys/id") }
			output "seen" { value = terraform_data.a.output }`})
		secret := map[string][]byte{"keys/id": []byte("hunter-id"), "token": []byte("hunter-token")}
		d := tfsafe.Deployment{ID: "in place", Source: dir, InPlace: true, Backend: backend.Local(""), SecretFiles: secret}
		bystander := tfsafe.Deployment{ID: "bystander", Source: dir, Backend: backend.Local("")}

		// What a kill leaves is what the directories hold in the midst of a call.
		midst := t.TempDir()
		private := filepath.Join(e.Config.Dir, "runs", backend.Name(d.ID))
		d.Approve = func(context.Context, *tfsafe.Plan) error {
			assert.False(t, et.Output[bool](t, e.MustDeploy(t, bystander), "seen"))
			require.NoError(t, os.CopyFS(midst, os.DirFS(dir)))
			return nil
		}
		assert.True(t, et.Output[bool](t, e.MustDeploy(t, d), "seen"))
		assert.Empty(t, filesHolding(t, dir, "hunter"))
		assert.NoDirExists(t, filepath.Join(dir, "keys"))

		require.NoError(t, os.RemoveAll(dir))
		require.NoError(t, os.CopyFS(dir, os.DirFS(midst)))
		testenv.WriteFiles(t, private, map[string]string{"secret-files-in": dir})
		testenv.WriteFiles(t, dir, map[string]string{"token": "put here since"})
		require.Len(t, filesHolding(t, dir, "hunter"), 1)
		_, err := e.Describe(t.Context(), tfsafe.Deployment{ID: d.ID, Source: dir})
		require.NoError(t, err)
		assert.Empty(t, filesHolding(t, dir, "hunter"))

		_, err = e.Observe(t.Context(), d)
		require.ErrorContains(t, err, "the secret file token would overwrite")
		assert.Len(t, filesHolding(t, dir, "put here since"), 1)

		child := tfsafe.Deployment{ID: "child", Source: dir, ModuleName: "app", Backend: backend.Local(""), SecretFiles: secret}
		assert.True(t, et.Output[bool](t, e.MustDeploy(t, child), "seen"))
		assert.Empty(t, filesHolding(t, e.Config.Dir, "hunter"))

		listing := et.Inline(`output "all" { value = fileset(path.module, "*.json") }`)
		listing.SecretFiles = map[string][]byte{"key.json": []byte("hunter-key")}
		_, err = e.Observe(t.Context(), listing)
		require.ErrorContains(t, err, "would list or pack the secret file key.json")
	})
}

func TestAnOutputFeedsAnotherStackAndStaysSecret(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		db := e.MustDeploy(t, et.Inline(`
			output "big" { value = 9007199254740993 }
			output "word" {
			  value     = "hunter-$${word}"
			  sensitive = true
			}`)).Outputs
		word, err := db.Lookup("word")
		require.NoError(t, err)

		var log strings.Builder
		app := et.Inline(`
			terraform {
			  required_providers {
			    tls = { source = "hashicorp/tls" }
			  }
			}
			variable "db" {}
			variable "words" {}
			resource "terraform_data" "a" { input = [var.db, var.words] }
			resource "tls_private_key" "a" { algorithm = "ED25519" }
			output "got" { value = terraform_data.a.output }`)
		app.ID = "app"
		app.Backend = backend.Local(filepath.Join(t.TempDir(), "state"))
		app.Log = &log
		app.PlanJSON = true
		app.Vars = map[string]any{"db": db, "words": []any{struct{ Word any }{&word}}}
		app.Providers = map[string]map[string]any{"tls": {"proxy": map[string]any{"url": "http://127.0.0.1:1", "username": word}}}
		result := e.MustDeploy(t, app)
		got, err := result.Outputs.Lookup("got")
		require.NoError(t, err)
		assert.Equal(t, json.RawMessage(`[{"big":9007199254740993,"word":"hunter-${word}"},[{"Word":"hunter-${word}"}]]`), got.JSON())
		assert.True(t, got.Sensitive())
		assert.NotContains(t, fmt.Sprint(result.Plan.Text(), string(result.Plan.JSON), log.String(), e.Log()), "hunter")

		isFlaggedForAReader := func() bool {
			shown, err := e.Show(t.Context(), tfsafe.Deployment{ID: "reader", Backend: app.Backend})
			require.NoError(t, err)
			got, err := shown.Outputs.Lookup("got")
			require.NoError(t, err)
			return got.Sensitive()
		}
		assert.True(t, isFlaggedForAReader())
		app.Replace = []string{"tls_private_key.a"}
		e.MustDeploy(t, app)
		assert.True(t, isFlaggedForAReader(), "after another apply")
		app.Vars = map[string]any{"db": "none", "words": "none"}
		result = e.MustDeploy(t, app)
		got, err = result.Outputs.Lookup("got")
		require.NoError(t, err)
		assert.False(t, got.Sensitive() || isFlaggedForAReader(), "once the secret has gone")
	})
}

func TestADeploymentHasItsOwnBinaryAndMirror(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		other := testenv.Terraform(t)
		if binary.Product == other.Product {
			other = testenv.OpenTofu(t)
		}
		e := et.New(t, other)
		platform := runtime.GOOS + "_" + runtime.GOARCH
		// Each mirror has another provider under the same address and version.
		for provider, resource := range map[string]string{"null": "null_resource", "random": "random_pet"} {
			programs, _ := filepath.Glob(filepath.Join(testenv.Mirror(t), "*", "hashicorp", provider, "*", platform, "terraform-provider-*"))
			program, err := os.ReadFile(programs[0])
			require.NoError(t, err)
			mirror := testenv.Dir(t, map[string]string{"example.com/test/own/1.0.0/" + platform + "/terraform-provider-own": string(program)})
			d := et.Inline(`
				terraform {
				  required_version = "` + binary.Version + `"
				  required_providers {
				    own = { source = "example.com/test/own", version = "1.0.0" }
				  }
				}
				resource "` + resource + `" "a" { provider = own }`)
			d.ID = provider
			d.OwnInstall = &install.Config{
				Product: install.Product(binary.Product), Version: binary.Version, From: binary.Path, Offline: true,
				CLIConfigData: fmt.Appendf(nil, "provider_installation {\n filesystem_mirror { path = %q }\n}", mirror),
			}
			assert.Len(t, e.MustObserve(t, d).Plan.Changes, 1)
			installed, err := e.Check(t.Context(), d)
			require.NoError(t, err)
			assert.Equal(t, binary.Version, installed.Binary.Version)

			d.OwnInstall = nil
			_, err = e.Check(t.Context(), d)
			et.RequireReason(t, tfsafe.ErrNotReady, err)
		}
	})
}
