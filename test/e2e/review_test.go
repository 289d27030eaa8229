//go:build unix

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// publishNull offers the null provider under another address and version.
func publishNull(t *testing.T, mirror, address, version string) {
	platform := runtime.GOOS + "_" + runtime.GOARCH
	found, err := filepath.Glob(filepath.Join(testenv.Mirror(t), "registry.terraform.io/hashicorp/null/*", platform))
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(filepath.Join(mirror, address, version, platform), os.DirFS(found[0])))
}

// withMirror returns an engine that shares its store with no other test.
func withMirror(t *testing.T, binary testenv.Binary, mirror string) *et.Engine {
	return et.New(t, binary, func(c *tfsafe.Config) {
		require.NoError(t, os.Remove(filepath.Join(c.Dir, "providers")))
		c.Install.ProviderMirrors = []string{mirror}
	})
}

func TestAnUpgradeWithoutChangesIsReviewed(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		const one, two = "example.com/one/null", "example.com/two/null"
		mirror := t.TempDir()
		publishNull(t, mirror, one, "1.0.0")
		publishNull(t, mirror, two, "1.0.0")
		e := withMirror(t, binary, mirror)
		d, _ := onGitLab(t)
		d.Files = et.MainTF(`
			terraform {
			  required_providers {
			    null  = { source = "` + one + `" }
			    other = { source = "` + two + `" }
			  }
			}
			resource "null_resource" "a" {}`)
		first := map[string]string{"binary": binary.Product + " " + binary.Version, one: "1.0.0", two: "1.0.0"}
		assert.Equal(t, first, e.MustDeploy(t, d).Versions)

		publishNull(t, mirror, one, "1.1.0")
		publishNull(t, mirror, two, "1.1.0")
		d.Diff = true
		d.UpgradeProviders = []string{"hashicorp/null"}
		_, err := e.Observe(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrInvalid, err)
		assert.ErrorContains(t, err, one+", "+two)

		d.UpgradeProviders = []string{one}
		reviewed := e.MustObserve(t, d)
		assert.Equal(t, first, reviewed.Versions)
		assert.Equal(t, []tfsafe.VersionChange{{Name: one, Before: "1.0.0", After: "1.1.0"}}, reviewed.Plan.VersionChanges)
		assert.Contains(t, reviewed.Plan.Text(), "~ "+one+": 1.0.0 -> 1.1.0\n      "+two+": 1.0.0\n\nPlan: only versions change.")

		d.Approve = tfsafe.AcceptDigest(reviewed.Plan.Digest)
		d.Upgrade = true
		_, err = e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		assert.ErrorContains(t, err, "differs from the approved plan in the providers' versions. ")
		plain := d
		plain.Upgrade = false
		plain.UpgradeProviders = nil
		assert.Equal(t, first, e.MustDeploy(t, plain).Plan.Versions)

		d.Upgrade = false
		assert.Equal(t, reviewed.Plan.Versions, withMirror(t, binary, mirror).MustDeploy(t, d).Versions)
	})
}

func TestAnUpgradeInPlaceLeavesTheCallersModulesUntilItIsApproved(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		child := t.TempDir()
		testgit.Commit(t, child, map[string]string{"main.tf": "locals { v = 1 }"})
		dir := testenv.Dir(t, map[string]string{"main.tf": `module "m" { source = "git::file://` + filepath.ToSlash(child) + `" }`})
		plainly(t, binary, dir, nil, "get")
		testenv.WriteFiles(t, dir, map[string]string{".terraform/modules/m/id_rsa": "the only copy"})
		testgit.Commit(t, child, map[string]string{"main.tf": "locals { v = 2 }"})
		installed := func() string {
			content, err := os.ReadFile(filepath.Join(dir, ".terraform/modules/m/main.tf"))
			require.NoError(t, err)
			return string(content)
		}

		e := et.New(t, binary)
		d := tfsafe.Deployment{ID: "db", Source: dir, InPlace: true, Backend: backend.Local(""), Upgrade: true, Approve: tfsafe.AcceptDigest("")}
		refused, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		e.MustObserve(t, d)
		assert.Equal(t, "locals { v = 1 }", installed())
		assert.FileExists(t, filepath.Join(dir, ".terraform/modules/m/id_rsa"))

		d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
		e.MustDeploy(t, d)
		assert.Equal(t, "locals { v = 2 }", installed())
	})
}

func TestUntaintAndReplaceProvider(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		const old, fork = "example.com/old/null", "example.com/fork/null"
		module := func(source string) string {
			return `
				terraform {
				  required_providers { null = { source = "` + source + `" } }
				}
				resource "null_resource" "sound" {}
				resource "null_resource" "a" {
				  count = 2
				  provisioner "local-exec" { command = "exit 1" }
				}`
		}
		mirror := t.TempDir()
		publishNull(t, mirror, old, "1.0.0")
		publishNull(t, mirror, fork, "1.0.0")
		publishNull(t, mirror, fork, "2.0.0")
		e := withMirror(t, binary, mirror)
		d, server := onGitLab(t)
		d.Files = et.MainTF(module(old))
		_, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrFailed, err)
		before := server.State(et.StateName)

		d.Approve = tfsafe.AcceptDigest("")
		_, err = e.Untaint(t.Context(), d, "null_resource.a", "null_resource.sound")
		assert.ErrorContains(t, err, "null_resource.sound is not tainted")
		refused, err := e.Untaint(t.Context(), d, "null_resource.a")
		et.RequireReason(t, tfsafe.ErrRefused, err)
		assert.Equal(t, before, server.State(et.StateName))
		d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
		_, err = e.Untaint(t.Context(), d, "null_resource.a")
		require.NoError(t, err)

		_, err = e.ReplaceProvider(t.Context(), d, "hashicorp/null", fork)
		assert.ErrorContains(t, err, "name one of its providers ("+old+")")
		refused, err = e.ReplaceProvider(t.Context(), d, old, fork)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
		_, err = e.ReplaceProvider(t.Context(), d, old, "example.com/mistyped/null")
		et.RequireReason(t, tfsafe.ErrRefused, err)
		replaced, err := e.ReplaceProvider(t.Context(), d, old, fork)
		require.NoError(t, err)
		assert.Equal(t, fork, replaced.Resources[0].Provider)
		assert.Equal(t, map[string]string{`provider["` + fork + `"]`: markOf(t, before).Settings[`provider["`+old+`"]`]}, markOf(t, server.State(et.StateName)).Settings)
		receipt, err := ledger.Decode(replaced.Receipt, d.ID)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{fork: "1.0.0"}, receipt.Providers)

		require.NoError(t, os.RemoveAll(filepath.Join(mirror, old)))
		d.Files = et.MainTF(module(fork))
		plan := withMirror(t, binary, mirror).MustObserve(t, d).Plan
		assert.Empty(t, plan.Changes)
		assert.Equal(t, "1.0.0", plan.Versions[fork])
	})
}

func TestUntaintYieldsToALaterStateAndToAnUnknownReplacement(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, server := onGitLab(t)
	d.Files = et.MainTF("resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"exit 1\" }\n}")
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrFailed, err)
	state, err := statefile.Parse(server.State(et.StateName))
	require.NoError(t, err)
	later := state.Restamp(state.Lineage, state.Serial+1, state.Mark)
	d.Checkpoint = func(context.Context, string) error {
		server.SetState(et.StateName, later)
		return nil
	}
	_, err = e.Untaint(t.Context(), d, "terraform_data.a")
	et.RequireReason(t, tfsafe.ErrFailed, err)
	assert.Equal(t, later, server.State(et.StateName))

	d.Checkpoint = nil
	d.Files = et.MainTF("resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"kill -9 $PPID\" }\n}")
	duringApply(&d, func(string) { server.SetFault(stateserver.RefuseWrites) })
	_, err = e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrOutcomeUnknown, err)
	server.SetFault(stateserver.Healthy)
	d.Checkpoint = nil
	_, err = e.Untaint(t.Context(), d, "terraform_data.a")
	et.RequireReason(t, tfsafe.ErrOutcomeUnknown, err)
	assert.Equal(t, later, server.State(et.StateName))
}

func TestTheVersionOfARegistrysChildIsReviewed(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		child := t.TempDir()
		testgit.Commit(t, child, map[string]string{"main.tf": "locals {}"})
		var newest atomic.Int32
		registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/versions") {
				fmt.Fprintf(w, `{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "1.%d.0"}]}]}`, newest.Load())
				return
			}
			w.Header().Set("X-Terraform-Get", "git::file://"+child)
			w.WriteHeader(http.StatusNoContent)
		}))
		defer registry.Close()
		cli := testenv.Dir(t, map[string]string{"cli.tfrc": fmt.Sprintf("host \"registry.test\" {\n services = { \"modules.v1\" = %q }\n}", registry.URL+"/")})
		e := et.New(t, binary, func(c *tfsafe.Config) { c.Install.CLIConfig = filepath.Join(cli, "cli.tfrc") })
		d := et.Inline(`module "db" { source = "registry.test/acme/db/any" }`)
		assert.Equal(t, "1.0.0", e.MustDeploy(t, d).Versions["module.db"])

		newest.Store(1)
		d.Upgrade = true
		d.Approve = tfsafe.AcceptDigest("")
		refused, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		assert.Equal(t, []tfsafe.VersionChange{{Name: "module.db", Before: "1.0.0", After: "1.1.0"}}, refused.Plan.VersionChanges)
		d.Upgrade = false
		assert.Equal(t, "1.0.0", e.MustDeploy(t, d).Plan.Versions["module.db"])
	})
}

func TestValidateNeedsNoBackendLoginOrVariables(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		dir := testenv.Dir(t, map[string]string{
			"main.tf": `
				terraform {
				  backend "http" {}
				}
				variable "required" {}
				module "child" { source = "./child" }`,
			"child/main.tf":     `resource "null_resource" "a" {}`,
			"broken.tftest.hcl": `run "a" { assert {} }`,
		})
		d := tfsafe.Deployment{Source: dir}
		if !binary.Features().OpenTofu {
			d.ModuleName = "app"
		}
		_, err := e.Validate(t.Context(), d)
		require.NoError(t, err)

		testenv.WriteFiles(t, dir, map[string]string{"child/main.tf": `resource "null_resource" "a" { colour = "hunter-two" }`})
		d = tfsafe.Deployment{Source: dir, InPlace: true, Secrets: []string{"hunter-two"}}
		_, err = e.Validate(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrInvalid, err)
		failed, ok := errors.AsType[*exec.Error](err)
		require.True(t, ok)
		assert.Equal(t, "child/main.tf", failed.Diagnostics[0].File)
		assert.ErrorContains(t, err, `"colour"`)
		assert.NotContains(t, err.Error(), "hunter")
		assert.NoDirExists(t, filepath.Join(e.Config.Dir, "runs"))
		assert.NoDirExists(t, filepath.Join(dir, ".terraform"))
	})
}

func TestShowOnlyReadsTheStateOfAnotherID(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		owner, server := onGitLab(t)
		owner.Files = et.MainTF(oneResource + "\noutput \"port\" { value = 80 }")
		e.MustDeploy(t, owner)
		stored := func() string {
			return string(server.State(et.StateName)) + string(server.State(et.StateName+".tfsafe"))
		}
		before := stored()

		own := et.Inline(oneResource)
		own.ID = "reader"
		own.Receipt = e.MustDeploy(t, own).Receipt
		record := filepath.Join(e.Config.Dir, "runs", backend.Name(own.ID), "record.json")
		recorded, err := os.ReadFile(record)
		require.NoError(t, err)
		reader := tfsafe.Deployment{ID: own.ID, Receipt: own.Receipt, Backend: owner.Backend}
		shown, err := e.Show(t.Context(), reader)
		require.NoError(t, err)
		assert.Equal(t, 80, et.Output[int](t, shown, "port"))
		assert.Equal(t, owner.ID, shown.Owner)
		assert.Equal(t, own.Receipt, shown.Receipt)
		assert.Equal(t, before, stored())

		// A lost state must not pass for one that has no outputs yet.
		server.SetState(et.StateName, nil)
		_, err = e.Show(t.Context(), reader)
		et.RequireReason(t, tfsafe.ErrStateLost, err)
		assert.True(t, strings.HasSuffix(before, stored()))
		after, err := os.ReadFile(record)
		require.NoError(t, err)
		assert.Equal(t, string(recorded), string(after))
	})
}
