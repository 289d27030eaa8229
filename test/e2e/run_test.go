package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
	"github.com/tfsafe/tfsafe/outputs"
)

func fromFiles(t *testing.T, files map[string]string) tfsafe.Deployment {
	return tfsafe.Deployment{ID: "test", Source: testenv.Dir(t, files), Backend: backend.Local("")}
}

func TestAnEmptyPlanIsAppliedOnceTheConfigurationHasChanged(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		const b = "resource \"terraform_data\" \"b\" {}\n"
		state := filepath.Join(t.TempDir(), "state")
		d := et.Inline(b + `resource "terraform_data" "a" {}`)
		d.Backend = backend.Local(state)
		et.New(t, binary).MustDeploy(t, d)

		d.Files, d.Approve = et.MainTF(b+`resource "terraform_data" "a" { depends_on = [terraform_data.b] }`), tfsafe.AcceptDigest("none")
		assert.False(t, et.New(t, binary).MustDeploy(t, d).Plan.HasChanges())
		assert.Contains(t, reader(t, "/")(state), `"dependencies"`)
		e := et.New(t, binary)
		e.MustDeploy(t, d)
		assert.NotContains(t, e.Phases(), tfsafe.PhaseApply)
	})
}

func TestADataSourcesProcessLivesUntilTheCallEnds(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.Mirror(t)
	d := et.Inline(`
		data "external" "tunnel" { program = ["sh", "-c", "sleep 600 >/dev/null 2>&1 & printf '{\"pid\":\"%s\"}' $!"] }
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "ps -o stat= -p ${data.external.tunnel.result.pid} | grep -v Z" }
		}
		output "pid" { value = data.external.tunnel.result.pid }`)
	d.Diff = true
	pid, err := strconv.Atoi(et.Output[string](t, et.New(t, testenv.Terraform(t)).MustDeploy(t, d), "pid"))
	require.NoError(t, err)
	process, err := os.FindProcess(pid)
	require.NoError(t, err)
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	assert.True(t, process.Signal(syscall.Signal(0)) != nil || strings.Contains(string(stat), ") Z "), "it has outlived the call")
}

func TestAChildGetsTypedVariablesAndPlainAttributes(t *testing.T) {
	t.Parallel()
	d := et.Inline(`
		variable "tags" { type = map(string) }
		variable "text" {}
		resource "terraform_data" "a" { input = { type = "string", value = var.tags.team, text = var.text } }
		resource "terraform_data" "b" { input = { type = "string", value = "x" } }`)
	d.ModuleName, d.Env = "default", map[string]string{"TF_VAR_tags": `{team = "a"}`, "TF_VAR_text": "[1]"}
	resources := et.New(t, testenv.Terraform(t)).MustDeploy(t, d).Resources
	for i, want := range []map[string]string{{"type": "string", "value": "a", "text": "[1]"}, {"type": "string", "value": "x"}} {
		got, err := outputs.Get[map[string]string](resources[i].Attributes, "input")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestProviderSettingsReachAChildsOwnBlock(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	const read = "\ndata \"tls_certificate\" \"a\" { url = \"https://127.0.0.1:1\" }"
	for _, block := range []string{"provider \"tls\" {\n proxy { url = \"http://127.0.0.1:2\" }\n}", `provider "tls" {}`} {
		d := et.Inline(block + read)
		d.ModuleName, d.Providers = "default", map[string]map[string]any{"tls": {"proxy": map[string]any{"url": "http://127.0.0.1:3"}}}
		_, err := et.New(t, testenv.Terraform(t)).Observe(t.Context(), d)
		assert.ErrorContains(t, err, "127.0.0.1:3", block)
	}
}

func TestProviderSettingsServeWhatOnlyTheStateUses(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		e, d := et.New(t, binary), et.Inline(oneResource+"resource \"random_id\" \"a\" {\n provider = random.east\n byte_length = 1\n}")
		d.Providers = map[string]map[string]any{"random.east": {}}
		e.MustDeploy(t, d)
		d.Files = et.MainTF(oneResource)
		d.Approve = func(context.Context, *tfsafe.Plan) error { return nil }
		assert.Equal(t, []string{"delete random_id.a"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
	})
}

func TestWithTerraformGetsVariablesFromTheEnvironment(t *testing.T) {
	t.Parallel()
	d := fromFiles(t, map[string]string{"terraform.tfvars": `filed = "file"`, "main.tf": `
		variable "list" { type = list(number) }
		variable "filed" {}
		resource "terraform_data" "a" {}
		output "all" { value = "${var.list[0]} ${var.filed}" }`})
	d.Env = map[string]string{"TF_VAR_list": "[7]", "TF_VAR_filed": "environment"}
	result, err := et.New(t, testenv.Terraform(t)).WithTerraform(t.Context(), d, func(tf *tfexec.Terraform, varFile string) error {
		return tf.Apply(t.Context(), tfexec.VarFile(varFile))
	})
	require.NoError(t, err)
	assert.Equal(t, "7 file", et.Output[string](t, result, "all"))
}

func TestACallThatIsMadeFromALocalFollowsEveryEdit(t *testing.T) {
	t.Parallel()
	binary, repo := testenv.OpenTofu(t), t.TempDir()
	e, d := et.New(t, binary), fromFiles(t, map[string]string{"main.tf": `
		module "m" { source = "git::file://` + repo + `?ref=${local.ref}" }
		output "a" { value = module.m.a }`})
	for _, step := range []struct{ answer, ref string }{{"1", ""}, {"2", ""}, {"3", "main"}, {"4", "main"}} {
		ref := testgit.Commit(t, repo, map[string]string{"main.tf": `output "a" { value = "` + step.answer + `" }`})
		if step.ref != "" {
			ref = step.ref
		}
		testenv.WriteFiles(t, d.Source, map[string]string{"ref.tf": `locals { ref = "` + ref + `" }`})
		assert.Equal(t, step.answer, et.Output[string](t, e.MustDeploy(t, d), "a"))
	}
}

func TestADownloadedChildThatIsCutShortIsDownloadedAgain(t *testing.T) {
	t.Parallel()
	e, repo := et.New(t, testenv.Terraform(t)), t.TempDir()
	testgit.Commit(t, repo, map[string]string{"main.tf": `module "part" { source = "./part" }`, "part/main.tf": oneResource})
	d := et.Inline(`module "m" { source = "git::file://` + repo + `" }`)
	e.MustDeploy(t, d)
	files, err := filepath.Glob(filepath.Join(e.Config.Dir, "runs/*/work/_/_/_/_/_/module/.terraform/modules/m/part/main.tf"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.NoError(t, os.Truncate(files[0], 1))
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
	assert.Contains(t, e.Notices(), "downloading module m again")
}

func TestTestFilesDoNotAffectADeploy(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		et.New(t, binary).MustDeploy(t, fromFiles(t, map[string]string{
			"main.tf": oneResource, "a.tftest.hcl": "not { HCL", "tests/b.tftest.hcl": "run \"a\" {\n module { source = \"./absent\" }\n}",
		}))
	})
}

func TestErrorsAreInTheUsersTerms(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	for want, c := range map[string]struct{ config, child, last string }{
		`main.tf line 1: module "a" has the source "./absent"`: {config: `module "a" { source = "./absent" }`},
		"main.tf:1":                        {config: `locals {`},
		"(main.tf line 1)":                 {config: `locals { a = var.absent }`, child: "default"},
		"Use Vars (--var or --var-file)":   {config: `variable "a" {}`},
		`"pth"`:                            {config: "terraform {\n backend \"local\" { pth = \"a\" }\n}"},
		`SOURCE/absent.txt`:                {config: `locals { a = file(abspath("absent.txt")) }`},
		"Invalid value for input variable": {config: `variable "n" { type = number }`, child: "default"},
		"the deployment's settings":        {last: `data "terraform_remote_state" "tfsafe_mark" {}`},
		"output named tfsafe_owner":        {config: `output "tfsafe_owner" { value = 1 }`},
	} {
		d := fromFiles(t, map[string]string{"main.tf": c.config, "zzzz.tf": c.last})
		d.ID, d.ModuleName, d.Backend, d.Env = want, c.child, backend.Config{}, map[string]string{"TF_VAR_n": "x"}
		if !strings.Contains(c.config, "backend") {
			d.Backend = backend.Local("")
		}
		_, err := e.Deploy(t.Context(), d)
		require.ErrorContains(t, err, strings.Replace(want, "SOURCE", d.Source, 1))
		for _, private := range []string{e.Config.Dir, "zzz_tfsafe", ".terraform/", "backend.json"} {
			assert.NotContains(t, err.Error(), private)
		}
	}
}

func TestATemporaryDirectoryThatWillNotDoIsReplaced(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.Mirror(t)
	long := filepath.Join(t.TempDir(), strings.Repeat("x", 100))
	require.NoError(t, os.Mkdir(long, 0o700))
	for _, dir := range []string{long, "/proc"} {
		e, d := et.New(t, testenv.Terraform(t)), et.Inline(`resource "random_id" "a" { byte_length = 1 }`)
		d.Env = map[string]string{"TMPDIR": dir}
		e.MustDeploy(t, d)
		assert.Contains(t, e.Notices(), "as the temporary directory")
		findings, err := e.Doctor(t.Context(), d, tfsafe.DoctorOptions{})
		require.NoError(t, err)
		assert.Equal(t, []any{"temporary directory", tfsafe.HealthHandled}, []any{findings[1].Name, findings[1].Health})
	}
}
