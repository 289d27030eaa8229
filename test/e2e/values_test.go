package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestValuesComeBackExact(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		want := map[string]any{
			"template": `${file("x")} $${y} %{ if a } %%{`, "${key}": []any{"\"quoted\" \\ \n\r\n\t<&>", nil, true},
			"number": json.Number("9007199254740993"), "fraction": json.Number("0.1"),
		}
		large := strings.Repeat("0123456789", 500_000)
		for _, name := range []string{"", "child"} {
			d := et.Inline(`
				variable "v" {}
				variable "large" { type = string }
				output "v" { value = var.v }
				output "large" { value = var.large }
				output "nothing" { value = null }`)
			d.ModuleName, d.Vars = name, map[string]any{"v": want, "large": large}
			result := et.New(t, binary).MustDeploy(t, d)
			assert.Equal(t, want, et.Output[map[string]any](t, result, "v"))
			assert.True(t, large == et.Output[string](t, result, "large"), "the large string differs")
			assert.Equal(t, int64(9007199254740993), et.Output[int64](t, result, "v.number"))
			assert.Equal(t, []string{"large", "v"}, result.Outputs.Names())
			large = "once is enough"
		}
	})
}

func TestBadVariablesAreNamedAndNotQuoted(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		e, d := et.New(t, binary), et.Inline(`
			variable "size" { type = number }
			variable "pin" {
			  default   = "long enough"
			  sensitive = true
			  validation {
			    condition     = length(var.pin) > 8
			    error_message = "Too short."
			  }
			}`)
		for _, c := range []struct {
			named string
			vars  map[string]any
		}{
			{"sise", map[string]any{"size": 1, "sise": "s3cr"}},
			{"size", map[string]any{"pin": "s3cr s3cr"}},
			{"size", map[string]any{"size": "s3cr"}},
			{"pin", map[string]any{"size": 1, "pin": "s3cr"}},
			{"pin", map[string]any{"size": 1, "pin": "s3cr\xff"}},
			{"size", map[string]any{"size": math.Inf(1)}},
		} {
			d.Vars = c.vars
			_, err := e.Deploy(t.Context(), d)
			et.RequireReason(t, tfsafe.ErrInvalid, err)
			assert.ErrorContains(t, err, c.named)
			assert.NotContains(t, fmt.Sprintf("%v %+v", err, e.Events())+e.Log(), "s3cr")
		}
	})
}

func TestAFailedValidationQuotesOnlyWhatIsNoSecret(t *testing.T) {
	t.Parallel()
	const rule = "\n validation {\n condition = var.NAME[0] == 1\n error_message = \"No.\"\n}\n}\n"
	_, err := et.New(t, testenv.Terraform(t)).Deploy(t.Context(), fromFiles(t, map[string]string{
		"main.tf": "module \"c\" {\n source = \"./c\"\n pin = [4242]\n pins = [7]\n}",
		"c/main.tf": "variable \"pin\" {\n sensitive = true" + strings.ReplaceAll(rule, "NAME", "pin") +
			"variable \"pins\" {" + strings.ReplaceAll(rule, "NAME", "pins"),
	}))
	require.ErrorContains(t, err, "var.pins[0] is 7")
	assert.NotContains(t, err.Error(), "is 4242")
}

func TestEphemeralVariablesReachTheApply(t *testing.T) {
	t.Parallel()
	for _, binary := range []testenv.Binary{testenv.Terraform(t), testenv.OpenTofu(t)} {
		file := filepath.Join(t.TempDir(), "seen")
		d := et.Inline(`
			variable "file" {}
			variable "once" { ephemeral = true }
			resource "terraform_data" "a" {
			  provisioner "local-exec" { command = "printf %s ${var.once} > '${var.file}'" }
			}`)
		d.Vars = map[string]any{"once": "one-time", "file": file}
		et.New(t, binary).MustDeploy(t, d)
		assertFile(t, file, "one-time")
	}
}

// Not parallel: it sets this process's environment.
func TestTheEnvironmentCannotSteerARun(t *testing.T) {
	binary := testenv.Terraform(t)
	for name, value := range map[string]string{
		"TF_CLI_ARGS_apply": "-destroy", "TF_CLI_ARGS_plan": "-destroy", "TF_WORKSPACE": "other", "TF_DATA_DIR": "/nowhere",
		"TF_LOG": "trace", "WANTED_A": "inherited", "UNWANTED": "leaked",
	} {
		t.Setenv(name, value)
	}
	file := filepath.Join(t.TempDir(), "env")
	d := et.Inline(`
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "echo $WANTED_A,$UNWANTED,$SET,$HOME > $FILE" }
		}
		output "workspace" { value = terraform.workspace }`)
	d.Env = map[string]string{"SET": "set", "FILE": file}
	e := et.New(t, binary, func(c *tfsafe.Config) { c.InheritEnv = []string{"WANTED_*", "TF_*"} })
	result := e.MustDeploy(t, d)
	assert.Len(t, result.Resources, 1)
	assert.Equal(t, "default", et.Output[string](t, result, "workspace"))
	assertFile(t, file, "inherited,,set,"+os.Getenv("HOME")+"\n")

	d.Env["TF_CLI_ARGS_apply"] = "-destroy"
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
}

func TestSecretsStayOutOfSight(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		const mark = "hunter2" // each secret holds it
		d := et.Inline(`
			variable "marked" {}
			variable "declared" { sensitive = true }
			variable "fail" { default = false }
			resource "tls_private_key" "k" { algorithm = "ED25519" }
			resource "terraform_data" "a" {
			  for_each         = toset([var.marked])
			  input            = var.declared
			  triggers_replace = var.fail
			  provisioner "local-exec" {
			    command = "cat /proc/$PPID/cmdline > \"$ARGV\"; echo $API_TOKEN ${var.marked}; exit ${var.fail ? 1 : 0}"
			  }
			}
			output "url" { value = "postgres://app:${var.marked}@db/app" }
			output "plain" { value = "fine" }
			output "declared" {
			  value     = var.declared
			  sensitive = true
			}`)
		argv, state := filepath.Join(t.TempDir(), "argv"), filepath.Join(t.TempDir(), "new", "app.tfstate")
		d.Vars, d.Secrets = map[string]any{"marked": mark + "-marked", "declared": mark + "-declared"}, []string{mark + "-marked"}
		d.Env = map[string]string{"API_TOKEN": mark + "-env", "ARGV": argv}
		d.Providers = map[string]map[string]any{"tls": {"proxy": map[string]any{"url": "http://127.0.0.1:1", "username": "u", "password": mark + "-provider"}}}
		d.Backend, d.Diff = backend.Local(state), true
		e := et.New(t, binary)
		d.Approve = func(context.Context, *tfsafe.Plan) error {
			assert.GreaterOrEqual(t, countPrivateFiles(t, e.Config.Dir, mark), 2, "the variables and the provider's settings")
			return nil
		}

		result := e.MustDeploy(t, d)
		assert.Equal(t, "postgres://app:hunter2-marked@db/app", et.Output[string](t, result, "url"))
		public, _ := result.Outputs.Split()
		assert.Equal(t, []string{"plain"}, public.Names())

		d.Vars["fail"] = true
		failed, err := e.Deploy(t.Context(), d)
		require.ErrorContains(t, err, "(sensitive) (sensitive)")
		seen, _ := os.ReadFile(argv)
		asJSON, jsonErr := json.Marshal(result)
		require.NoError(t, jsonErr)
		assert.NotContains(t, fmt.Sprintf("%v %+v %+v %+v %+v %#v %s %s %s", err, result, result.Plan, failed.Plan, e.Events(), d, e.Log(), seen, asJSON), mark)
		assert.Zero(t, countPrivateFiles(t, e.Config.Dir, mark), "nothing but the state outlasts the run")
		assert.Equal(t, 2, countPrivateFiles(t, filepath.Dir(state), mark), "the state and its backup")
	})
}

// countPrivateFiles counts the files that hold text, each of which must be private.
func countPrivateFiles(t *testing.T, dir, text string) (count int) {
	t.Helper()
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if strings.Contains(string(data), text) || info.Name() == "plan" {
			count++
			assert.Zero(t, info.Mode().Perm()&0o077, "%s can be read by others", path)
		}
		return err
	}))
	return count
}

func TestSensitiveVariablesAreHiddenHoweverTheyAreSet(t *testing.T) {
	t.Parallel()
	d := fromSource(testenv.Dir(t, map[string]string{"terraform.tfvars": `file = "hunter2-file"`, "main.tf": `
		variable "file" { sensitive = true }
		variable "fallback" {
		  sensitive = true
		  default   = "hunter2-default"
		}
		variable "db" {
		  sensitive = true
		  type      = map(string)
		}
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = nonsensitive("echo ${var.file} ${var.fallback} ${var.db.password}; false") }
		}`}))
	d.Env = map[string]string{"TF_VAR_db": `{password = "hunter2-env"}`}
	_, err := et.New(t, testenv.Terraform(t)).Deploy(t.Context(), d)
	require.ErrorContains(t, err, "(sensitive) (sensitive) (sensitive)")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestHiddenKeysAreStillToldApart(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(`
		variable "users" { sensitive = true }
		resource "terraform_data" "postgres" {
		  for_each = toset(nonsensitive(var.users))
		  provisioner "local-exec" { command = each.key == "secret-three" ? "kill -9 $PPID" : "true" }
		}`)
	d.Secrets = []string{"secret-one", "secret-two", "secret-three"}
	d.Vars = map[string]any{"users": []string{"postgres", "secret-one", "secret-two"}}
	actions := et.Actions(e.MustDeploy(t, d).Plan.Changes)
	assert.Len(t, slices.Compact(actions), 3)
	assert.Equal(t, `create terraform_data.postgres["postgres"]`, actions[2])

	d.Vars["users"] = []string{"postgres", "secret-one", "secret-two", "secret-three"}
	for range 5 {
		_, err := e.Deploy(t.Context(), d)
		unknown := et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses
		require.Len(t, unknown, 1)
		assert.NotContains(t, actions, "create "+unknown[0])
		assert.NotContains(t, unknown[0], "secret-")
	}
}
