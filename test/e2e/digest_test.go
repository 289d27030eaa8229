package e2e_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// reviewed has a place, in capitals, for each thing that a review depends on.
var reviewed = map[string]string{
	"main.tf": `
		terraform {
		  required_providers { tls = { source = "example.com/test/tls" } }
		}
		variable "plain" {}
		variable "around" {}
		variable "listed" {}
		variable "declared" { sensitive = true }
		variable "passed" {}
		variable "from_file" { sensitive = true }
		variable "for_command" {}
		variable "exists" {}
		module "child" {
		  source = "./child"
		  secret = var.passed
		}
		data "tls_public_key" "unused" {
		  count           = 0
		  private_key_pem = ""
		}
		resource "terraform_data" "a" {
		  count = var.exists ? 1 : 0
		  input = [var.plain, "${var.around} ${var.listed}", var.declared, var.from_file, abspath(path.module), file("OUTSIDE_PATH")]
		  provisioner "local-exec" { command = "sh run.sh COMMAND ${var.for_command}" }
		}`,
	"child/main.tf": `
		variable "secret" { sensitive = true }
		resource "terraform_data" "b" {
		  input = var.secret
		  provisioner "local-exec" { command = "echo CHILD" }
		}`,
	"run.sh":           "echo SCRIPT",
	"terraform.tfvars": `from_file = "FILE_SECRET"`,
}

// A digest must follow each of the first kind, and none of the second.
var (
	reviewedThings = []string{
		"PLAIN", "AROUND", "COMMAND", "FOR_COMMAND", "SCRIPT", "CHILD", "OUTSIDE", "PROXY", "REGION",
		"PROVIDER_VERSION", "BINARY", "ADDRESS", "LINEAGE", "SERIAL",
	}
	irrelevantThings = []string{
		"LISTED", "DECLARED", "PASSED", "FILE_SECRET", "PROVIDER_PASSWORD", "API_TOKEN", "BACKEND_TOKEN", "MACHINE",
	}
)

func TestADigestFollowsAllButASecretsValue(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(14, 0))
	word := func() string { return fmt.Sprintf("w%09x", random.Uint64()>>28) }
	base := map[string]string{}
	for _, thing := range slices.Concat(reviewedThings, irrelevantThings) {
		base[thing] = word()
	}
	digestOf := newReviewer(t, base)
	seen := map[string]string{digestOf(base): "nothing"}
	for _, thing := range slices.Concat(reviewedThings, irrelevantThings) {
		changed := maps.Clone(base)
		changed[thing] = word()
		digest := digestOf(changed)
		if slices.Contains(irrelevantThings, thing) {
			assert.Equal(t, "nothing", seen[digest], "%s changes the digest", thing)
			continue
		}
		assert.Empty(t, seen[digest], "%s gives the digest of an earlier plan", thing)
		seen[digest] = thing
	}
}

// newReviewer returns a function that plans with the given things, and returns the digest.
func newReviewer(t *testing.T, base map[string]string) func(things map[string]string) string {
	server, stateBackend := et.GitLab(t)
	mirror, outside, dirs := t.TempDir(), filepath.Join(t.TempDir(), "outside"), map[string]string{}
	programs, err := filepath.Glob(filepath.Join(testenv.Mirror(t), "*/hashicorp/tls/*/*"))
	require.NoError(t, err)
	var state *statefile.State

	return func(things map[string]string) string {
		differs := func(thing string) bool { return things[thing] != base[thing] }
		pairs := []string{"OUTSIDE_PATH", filepath.ToSlash(outside)}
		for thing, value := range things {
			pairs = append(pairs, thing, value)
		}
		files := maps.Clone(reviewed)
		for name, content := range files {
			files[name] = strings.NewReplacer(pairs...).Replace(content)
		}
		require.NoError(t, os.WriteFile(outside, []byte(things["OUTSIDE"]), 0o600))

		binary, version, machine := testenv.Terraform(t), "1.0.0", things["MACHINE"]+things["PROVIDER_VERSION"]
		if differs("BINARY") {
			binary = testenv.Find(t, "terraform", "1.15.5")
		} else if differs("PROVIDER_VERSION") {
			version = "2.0.0"
		}
		if dir := filepath.Join(mirror, version, "example.com/test/tls", version, filepath.Base(programs[0])); dirs[machine] == "" {
			_ = os.CopyFS(dir, os.DirFS(programs[0])) // it is there already for a second machine
			dirs[machine] = t.TempDir()
		}
		e := et.New(t, binary, func(c *tfsafe.Config) {
			c.Dir, c.Install.ProviderMirrors = dirs[machine], []string{filepath.Join(mirror, version)}
		})
		require.NoError(t, os.RemoveAll(filepath.Join(e.Config.Dir, "runs")))

		server.SetToken(things["BACKEND_TOKEN"])
		d := tfsafe.Deployment{
			ID: "app", Source: testenv.Dir(t, files), Diff: true, Secrets: []string{things["LISTED"]},
			Backend: stateBackend.With("password", things["BACKEND_TOKEN"]),
			Env:     map[string]string{"REGION": things["REGION"], "API_TOKEN": things["API_TOKEN"]},
			Vars: map[string]any{
				"plain": things["PLAIN"], "around": things["AROUND"], "listed": things["LISTED"], "declared": things["DECLARED"],
				"passed": things["PASSED"], "for_command": things["FOR_COMMAND"], "exists": state != nil,
			},
			Providers: map[string]map[string]any{"tls": {"proxy": map[string]any{
				"url": "http://" + things["PROXY"] + ".test", "username": "u", "password": things["PROVIDER_PASSWORD"],
			}}},
		}
		if state == nil {
			e.MustDeploy(t, d)
			d.Vars["exists"] = true
			state, err = statefile.Parse(server.State(et.StateName))
			require.NoError(t, err)
		}
		document := bytes.ReplaceAll(state.Raw, []byte(base["PASSED"]), []byte("the-old-secret"))
		if differs("LINEAGE") {
			document = bytes.Replace(document, []byte(state.Lineage), []byte(things["LINEAGE"]), 1)
		} else if differs("SERIAL") {
			document = bytes.Replace(document, []byte(`"serial": `), []byte(`"serial": 1`), 1)
		} else if address, _ := d.Backend.Settings["address"].(string); differs("ADDRESS") {
			d.Backend = d.Backend.With("address", strings.Replace(address, "127.0.0.1", "localhost", 1))
		}
		server.SetState(et.StateName, document)
		server.SetState(et.StateName+".tfsafe", nil) // or another lineage would be a lost state
		d.Upgrade = true                             // or the state would keep the provider's version
		require.NoError(t, os.RemoveAll(filepath.Join(e.Config.Dir, "runs")))
		return e.MustObserve(t, d).Plan.Digest
	}
}

func TestAnApprovalCannotBeReplayed(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(`
		variable "n" {}
		resource "terraform_data" "a" { count = var.n }
		resource "terraform_data" "b" { count = 1 - var.n }`)
	deploy := func(n int, approve tfsafe.Approver) (tfsafe.Result, error) {
		d.Vars, d.Approve = map[string]any{"n": n}, approve
		return e.Deploy(t.Context(), d)
	}
	refused, err := deploy(1, tfsafe.AcceptDigest(""))
	et.RequireReason(t, tfsafe.ErrRefused, err)
	approved := tfsafe.AcceptDigest(refused.Plan.Digest)
	_, err = deploy(1, approved)
	require.NoError(t, err)

	e.MustDestroy(t, tfsafe.Deployment{ID: d.ID, Backend: d.Backend, Vars: d.Vars})
	again, err := deploy(1, approved)
	et.RequireReason(t, tfsafe.ErrRefused, err)
	assert.Equal(t, refused.Plan.Changes, again.Plan.Changes, "it is the same work")
}

func TestAPlanThatDiffersEachTimeSaysSo(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	testenv.Unix(t)
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(`
		data "external" "now" { program = ["sh", "-c", "echo \"{\\\"pid\\\": \\\"$$\\\"}\""] }
		resource "terraform_data" "a" { input = [plantimestamp(), data.external.now.result] }`)
	d.Diff = true
	d.Approve = tfsafe.AcceptDigest(e.MustObserve(t, d).Plan.Digest)
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrRefused, err)
	assert.ErrorContains(t, err, "differs each time, as with plantimestamp()")
}

func TestAnActionIsPartOfWhatIsReviewed(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	outside := t.TempDir()
	d := et.Inline(`
		variable "outside" {}
		variable "password" { sensitive = true }
		data "local_file" "target" { filename = "${var.outside}/target" }
		data "local_file" "id" { filename = "${var.outside}/id" }
		action "local_command" "reset" {
		  config {
		    command   = "echo"
		    arguments = [data.local_file.target.content, abspath(path.module), base64encode("admin:${var.password}")]
		  }
		}
		resource "terraform_data" "a" {
		  lifecycle {
		    action_trigger {
		      events  = [after_create]
		      actions = [action.local_command.reset]
		    }
		  }
		}
		resource "terraform_data" "imported" {}
		import {
		  to = terraform_data.imported
		  id = data.local_file.id.content
		}`)
	d.PlanJSON = true
	d.Diff = true
	plan := func(target, id, password string) *tfsafe.Plan {
		testenv.WriteFiles(t, outside, map[string]string{"target": target, "id": id})
		d.Vars = map[string]any{"outside": outside, "password": password}
		return et.New(t, testenv.Terraform(t)).MustObserve(t, d).Plan
	}
	approved := plan("staging", "one", "first-password")
	assert.Contains(t, approved.Text(), `"staging"`)
	assert.NotContains(t, approved.Text()+string(approved.JSON), base64.StdEncoding.EncodeToString([]byte("admin:first-password")))
	assert.Equal(t, approved.Digest, plan("staging", "one", "other-password").Digest)
	assert.NotEqual(t, approved.Digest, plan("production", "one", "first-password").Digest)
	assert.NotEqual(t, approved.Digest, plan("staging", "two", "first-password").Digest)
}
