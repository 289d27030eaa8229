package e2e_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestTheOldValueOfARotatedSecretIsHidden(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(`
		variable "password" {}
		resource "terraform_data" "db" { input = var.password }`)
	d.Vars, d.Secrets = map[string]any{"password": "old-hunter2"}, []string{"old-hunter2"}
	e.MustDeploy(t, d)

	d.Vars, d.Secrets, d.Diff = map[string]any{"password": "new-hunter2"}, []string{"new-hunter2"}, true
	attributes := e.MustObserve(t, d).Plan.Changes[0].Attributes
	assert.Contains(t, attributes, exec.Attribute{Path: "input", Before: "(sensitive)", After: "(sensitive)"})
	assert.NotContains(t, fmt.Sprint(attributes), "hunter2", "nor in the attribute that copies it")
}

func TestASecretThatTerraformsBufferHasCutIsHidden(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		d := et.Inline(`resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "echo $API_TOKEN; yes | head -c 8180; exit 1" }
		}`)
		d.Env = map[string]string{"API_TOKEN": "the-lost-start-hunter2"}
		_, err := et.New(t, binary).Deploy(t.Context(), d)
		failed, ok := errors.AsType[*exec.Error](err)
		require.True(t, ok, "%v", err)
		assert.Contains(t, failed.Diagnostics[0].Detail, "Output: (sensitive)\ny\n")
	})
}

func TestWhatACallerPassesBackIsNeverHidden(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, server := onGitLab(t)
	d.Receipt = e.MustDeploy(t, d).Receipt
	const lock = "a0f701e3-1-feaf"
	d.Secrets = append(strings.Split("0123456789", ""), "feaf", "start", "StateLost")

	server.SetHolder(et.StateName, &stateserver.Lock{ID: lock, Who: "ci@runner", Created: "2026-01-02T03:04:05Z"})
	_, err := e.Deploy(t.Context(), d)
	held, ok := errors.AsType[*exec.LockError](err)
	require.True(t, ok, "%v", err)
	assert.Equal(t, lock, held.ID)
	assert.ErrorContains(t, err, lock)
	require.NoError(t, e.Unlock(t.Context(), d, held.ID))

	server.SetState(et.StateName, nil)
	_, err = e.Deploy(t.Context(), d)
	token := et.Incident(t, tfsafe.ErrStateLost, err).Token
	assert.ErrorContains(t, err, token)
	d.Accept = []string{token}
	e.MustDeploy(t, d)
}

func TestASettingAboutASecretIsNone(t *testing.T) {
	t.Parallel()
	d := et.Inline(`
		resource "terraform_data" "ns" { for_each = toset(["default"]) }
		output "host" { value = "db.default.svc" }`)
	d.Env = map[string]string{"SECRET_NAMESPACE": "default"}
	result := et.New(t, testenv.Terraform(t)).MustDeploy(t, d)
	public, _ := result.Outputs.Split()
	assert.Equal(t, []string{"host"}, public.Names())
	assert.Equal(t, `terraform_data.ns["default"]`, result.Resources[0].Address)
}

func TestAnErrorOfAPlanQuotesNoSensitiveValue(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.Mirror(t)
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		d := et.Inline(`
			variable "pin" { sensitive = true }
			variable "password" { sensitive = true }
			variable "vault" {}
			variable "unused" {
			  sensitive = true
			  default   = "plain"
			}
			data "local_sensitive_file" "vault" { filename = var.vault }
			data "external" "login" {
			  program = ["sh", "-c", "echo rejected: $(cat) >&2; exit 1"]
			  query   = { pin = var.pin, basic = base64encode("u:${var.password}"), read = jsondecode(data.local_sensitive_file.vault.content).password, user = "plain" }
			}`)
		vault := filepath.Join(testenv.Dir(t, map[string]string{"vault": `{"password": "from-the-vault"}`}), "vault")
		d.Vars = map[string]any{"pin": "73914", "password": "made-up-password", "vault": vault}
		var log strings.Builder
		d.Log = &log
		_, err := et.New(t, binary).Observe(t.Context(), d)
		require.ErrorContains(t, err, `"pin":"(sensitive)","read":"(sensitive)","user":"plain"`)
		assert.Regexp(t, `"basic":"\w{0,3}\(sensitive\)\w{0,1}=*"`, err.Error())
		assert.NotRegexp(t, "73914|from-the-vault", log.String())

		d.Vars = nil
		d.Files = et.MainTF(`resource "random_string" "a" { length = 0 }`)
		_, err = et.New(t, binary).Observe(t.Context(), d)
		assert.ErrorContains(t, err, "must be at least 1", "nothing is withheld where nothing was read")
	})
}

func TestAResultTellsWhichPartOfAnOutputHoldsASecret(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	result := et.New(t, testenv.Terraform(t)).MustDeploy(t, et.Inline(`
		resource "random_password" "p" { length = 20 }
		output "all" {
		  value     = { url = "db://app:${random_password.p.result}@host", host = "a-long-host-name" }
		  sensitive = true
		}`))
	parts, err := result.Outputs.Sub("all")
	require.NoError(t, err)
	for name, value := range parts.All() {
		assert.Equal(t, name == "url", result.HoldsSecret(value), name)
	}
	password := et.Output[string](t, result, "all.url")[len("db://app:"):][:20]
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		assert.NotContains(t, fmt.Sprintf(verb, result), password)
	}
}
