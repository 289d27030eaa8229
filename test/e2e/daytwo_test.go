package e2e_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// The command line's tests have the rest of day two.

type writerFunc func(line string)

func (f writerFunc) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

func TestFilesOfVariablesAndCredentialsAndALiveLog(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		dir := testenv.Dir(t, map[string]string{"a.tfvars": "a = 1\nb = 1\nc = 1", "b.json": `{"b": 2, "c": 2}`})
		e, d := et.New(t, binary), et.Inline(`
			variable "a" {}
			variable "b" {}
			variable "c" {}
			resource "terraform_data" "a" {
			  provisioner "local-exec" { command = "echo key $(cut -d' ' -f3 $LOGIN); until [ -e '`+dir+`/seen' ]; do sleep 0.1; done" }
			}
			output "all" { value = "${var.a}${var.b}${var.c}" }`)
		d.VarFiles, d.Vars = []string{filepath.Join(dir, "a.tfvars"), filepath.Join(dir, "b.json")}, map[string]any{"c": 3}
		d.CredentialFiles = map[string][]byte{"LOGIN": []byte("secret_key = hunter-two\n")}
		d.Log = writerFunc(func(line string) {
			if assert.NotContains(t, line, "hunter"); strings.HasSuffix(line, "key (sensitive)\n") {
				testenv.WriteFiles(t, dir, map[string]string{"seen": ""}) // which the apply waits for
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		result, err := e.Deploy(ctx, d)
		require.NoError(t, err)
		assert.Equal(t, "123", et.Output[string](t, result, "all"))
		require.NoError(t, filepath.WalkDir(filepath.Join(e.Config.Dir, "runs"), func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			assert.NotContains(t, string(content), "hunter", path)
			return err
		}))
	})
}

func TestOneDeploymentCanWaitForALockOrLookWithoutIt(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		d, server := onGitLab(t)
		server.SetHolder(et.StateName, &stateserver.Lock{ID: "other", Created: "2026-01-02T03:04:05Z"})
		d.NoLock = true
		assert.True(t, e.MustObserve(t, d).Plan.HasChanges())
		_, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrStateLocked, err)

		d.LockTimeout, d.Log = 5*time.Minute, writerFunc(func(line string) {
			if strings.Contains(line, "Acquiring state lock") { // which Terraform says once it has had to wait
				server.SetHolder(et.StateName, nil)
			}
		})
		e.MustDeploy(t, d)
	})
}

func TestAnImportBlockSettlesAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	const dies = "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"kill -9 $PPID\" }\n}\n"
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(dies)
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrOutcomeUnknown, err)
	d.Files = et.MainTF(dies + "import {\n to = terraform_data.a\n id = \"found\"\n}\noutput \"word\" { value = \"hunter22\" }")
	d.Secrets = []string{"hunter22"}
	assert.Equal(t, []string{"import terraform_data.a"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
	d.Secrets = nil
	shown, err := e.Show(t.Context(), d)
	require.NoError(t, err)
	word, err := shown.Outputs.Lookup("word")
	require.NoError(t, err)
	assert.True(t, word.Sensitive(), "also for a reader who is not given the secret")
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
}

func TestAResultNamesItsCommitAndWhatAFailedApplyLeft(t *testing.T) {
	t.Parallel()
	repo := t.TempDir()
	commit := testgit.Commit(t, repo, map[string]string{"main.tf": `
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "exit 1" }
		}`})
	testgit.Run(t, repo, "tag", "--annotate", "--message=One", "v1")
	result, err := et.New(t, testenv.Terraform(t)).Deploy(t.Context(), tfsafe.Deployment{ID: "a", Source: "git::file://" + repo + "?ref=v1", Backend: backend.Local("")})
	et.RequireReason(t, tfsafe.ErrFailed, err)
	assert.Equal(t, commit, result.Revision)
	require.Len(t, result.Resources, 1)
	assert.True(t, result.Resources[0].Tainted)
}

func TestAFailedDestroyLeavesTheModuleWhereItWas(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), fromFiles(t, map[string]string{"main.tf": `
		resource "terraform_data" "a" {
		  provisioner "local-exec" {
		    when    = destroy
		    command = "exit 1"
		  }
		}
		output "path" { value = path.cwd }`})
	path := et.Output[string](t, e.MustDeploy(t, d), "path")
	_, err := e.Destroy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrFailed, err)
	require.NoError(t, os.Remove(filepath.Join(e.Config.Dir, "runs", backend.Name(d.ID), "record.json")))
	assert.Equal(t, path, et.Output[string](t, e.MustDeploy(t, d), "path"))
}

func TestDescribeGivesDefaultsAndAliases(t *testing.T) {
	engine, err := tfsafe.New(tfsafe.Config{Dir: t.TempDir(), Install: install.Config{Version: "1.14.9"}})
	require.NoError(t, err)
	module, err := engine.Describe(t.Context(), et.Inline(`
		terraform {
		  required_providers {
		    aws = { configuration_aliases = [aws.west] }
		  }
		}
		provider "aws" { alias = "east" }
		variable "tags" { default = { size = 12345678901234567890 } }
		variable "nothing" { default = null }
		variable "pin" {
		  default   = "1234"
		  sensitive = true
		}`))
	require.NoError(t, err)
	assert.Equal(t, []string{"aws.east", "aws.west"}, module.ProviderAliases)
	for name, want := range map[string]string{"tags": `{"size":12345678901234567890}`, "nothing": "null", "pin": ""} {
		assert.Equal(t, want, module.Variables[name].Default)
	}
}
