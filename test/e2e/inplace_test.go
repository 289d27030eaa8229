package e2e_test

import (
	"archive/zip"
	"bytes"
	"context"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

func TestInPlaceLeavesTheLockFileAndTheSelectionAlone(t *testing.T) {
	t.Parallel()
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		child := testenv.Dir(t, map[string]string{"main.tf": `output "at" { value = path.module }`})
		testgit.Commit(t, child, nil)
		dir := testenv.Dir(t, map[string]string{".gitignore": ".terraform/\n", "main.tf": `
			terraform {
			  required_providers {
			    random = { source = "registry.terraform.io/hashicorp/random" }
			  }
			}
			module "m" { source = "git::file://` + filepath.ToSlash(child) + `" }
			resource "random_id" "a" {
			  byte_length = 1
			  provisioner "local-exec" { command = "test -z \"$(git status --porcelain)\"" }
			}
			output "at" { value = "${module.m.at} ${terraform.workspace}" }`})
		plainly(t, binary, dir, nil, "init", "-plugin-dir="+testenv.Mirror(t))
		testgit.Commit(t, dir, nil)
		before := contents(t, dir, ".git", ".terraform/modules")

		e := et.New(t, binary)
		d := tfsafe.Deployment{ID: "db", Source: dir, InPlace: true, Backend: backend.Local(""), Workspace: "blue"}
		assert.Equal(t, ".terraform/modules/m blue", et.Output[string](t, e.MustDeploy(t, d), "at"))
		assert.Equal(t, before, contents(t, dir, ".git", ".terraform/modules"))

		require.NoError(t, os.RemoveAll(dir))
		require.NoError(t, os.RemoveAll(child))
		assert.Len(t, e.MustDestroy(t, d).Plan.Changes, 1)
	})
}

func TestWhatAKilledCallLeavesInPlaceStopsPlainTerraform(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		dir, left := testenv.Dir(t, map[string]string{"main.tf": oneResource}), filepath.Join(t.TempDir(), "left")
		d := tfsafe.Deployment{ID: "db", Source: dir, InPlace: true, Backend: backend.Local("")}
		d.Approve = func(context.Context, *tfsafe.Plan) error { return os.CopyFS(left, os.DirFS(dir)) }
		et.New(t, binary).MustDeploy(t, d)

		for _, args := range [][]string{{"init", "-reconfigure"}, {"apply", "-auto-approve"}, {"apply", "-auto-approve", "-target=terraform_data.a"}} {
			cmd := osexec.CommandContext(t.Context(), binary.Path, append(args, "-no-color")...)
			cmd.Dir, cmd.Env = left, []string{"CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + os.DevNull}
			output, err := cmd.CombinedOutput()
			require.Error(t, err, "%s", output)
			if args[0] == "init" {
				assert.Contains(t, string(output), "delete-the-zzz_tfsafe-files")
			}
		}
		assert.NoFileExists(t, filepath.Join(left, "terraform.tfstate"))
	})
}

func TestADeploymentKeepsItsPlaceAndItsState(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	dir, err := filepath.EvalSymlinks(testenv.Dir(t, map[string]string{"main.tf": `
		terraform {
		  backend "local" { path = "state/own.tfstate" }
		}
		resource "terraform_data" "a" { triggers_replace = path.cwd }
		output "cwd" { value = path.cwd }`}))
	require.NoError(t, err)
	own := filepath.Join(dir, "state", "own.tfstate")

	copied := tfsafe.Deployment{ID: "copied", Source: dir}
	e.MustDeploy(t, copied)
	copied.PreferInPlace = true
	assert.False(t, e.MustDeploy(t, copied).Plan.HasChanges(), "it stays in its copy")
	copied.Relocate = true
	assert.Equal(t, []string{"replace terraform_data.a"}, et.Actions(e.MustDeploy(t, copied).Plan.Changes))
	copied.Relocate = false
	assert.Equal(t, dir, et.Output[string](t, e.MustDeploy(t, copied), "cwd"))
	assert.NoFileExists(t, own, "its state stays under Dir")

	fresh := tfsafe.Deployment{ID: "fresh", Source: dir, PreferInPlace: true}
	assert.Equal(t, dir, et.Output[string](t, e.MustDeploy(t, fresh), "cwd"))
	assert.FileExists(t, own)
	assert.False(t, et.New(t, testenv.Terraform(t)).MustDeploy(t, fresh).Plan.HasChanges(), "another Dir finds that state")
}

func TestAnotherDirReplacesNothingUnasked(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	for _, resource := range []string{`triggers_replace = ["${path.cwd}/x"]`, `for_each = toset([abspath("x")])`} {
		d := tfsafe.Deployment{ID: "db", Files: et.MainTF(`resource "terraform_data" "a" { ` + resource + ` }`), Backend: backend.Local(filepath.Join(t.TempDir(), "state"))}
		et.New(t, binary).MustDeploy(t, d)
		other := et.New(t, binary)
		_, err := other.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrInvalid, err)
		require.ErrorContains(t, err, "Relocate")
		d.Relocate = true
		assert.True(t, other.MustDeploy(t, d).Plan.HasChanges())
	}
}

func TestAModuleThatWouldListTfsafesFilesIsRefused(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	for config, refused := range map[string]bool{
		`locals { a = fileset(path.module, "**") }`:                                                    true,
		"locals {\n here = abspath(path.root)\n a = fileset(dirname(local.here), \"*/*.{tf,py}\")\n}":  true,
		`resource "terraform_data" "a" { input = [for f in fileset(".", "*") : filemd5(f)] }`:          true,
		`resource "terraform_packer" "a" { source_dir = "${path.module}/" }`:                           true,
		"resource \"terraform_packer\" \"a\" {\n source_dir = \".\"\n excludes = [\"main.tf\"]\n}":     true,
		"resource \"terraform_packer\" \"a\" {\n source_dir = \".\"\n excludes = [\"zzz_tfsafe*\"]\n}": false,
		`resource "terraform_packer" "a" { source_dir = "${path.module}/src" }`:                        false,
		`locals { a = [fileset(path.module, "*.json"), fileset("site", "**")] }`:                       false,
	} {
		_, err := e.Observe(t.Context(), et.Inline(config))
		assert.Equal(t, refused, err != nil && strings.Contains(err.Error(), "exclude zzz_tfsafe*"), "%s: %v", config, err)
	}
}

func TestASpaceInDirSplitsNoCommand(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) { c.Dir = filepath.Join(t.TempDir(), "Application Support") })
	for command, refused := range map[string]bool{
		`ls ${path.cwd}/build`: true, `ls ${local.build}`: true, `ls $PWD/build`: true, `ls '${local.build}' \"$PWD\" ${path.module}`: false,
	} {
		_, err := e.Observe(t.Context(), et.Inline(`
			locals { build = abspath("build") }
			resource "terraform_data" "a" {
			  provisioner "local-exec" { command = "`+command+`" }
			}`))
		if refused {
			assert.ErrorContains(t, err, "would split", command)
		} else {
			assert.NoError(t, err, command)
		}
	}
}

func TestForgetKeepsWhatOnlyTheCopyHad(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, _ := onGitLab(t)
	d.Files = et.MainTF(`resource "terraform_data" "a" {
	  provisioner "local-exec" { command = "echo key > admin.pem" }
	}`)
	d.Receipt = e.MustDeploy(t, d).Receipt
	require.NoError(t, e.Forget(t.Context(), d))
	kept, err := filepath.Glob(filepath.Join(e.Config.Dir, "runs", ".forgotten", "*", "module", "*"))
	require.NoError(t, err)
	require.Len(t, kept, 1)
	assert.Equal(t, "admin.pem", filepath.Base(kept[0]))
	assert.Contains(t, e.Notices(), "module/admin.pem")
	assert.Empty(t, e.List())
}

func TestGitInACopyNeverFindsTheRepositoryAroundDir(t *testing.T) {
	t.Parallel()
	around := testenv.Dir(t, map[string]string{"file": ""})
	testgit.Commit(t, around, nil)
	e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) { c.Dir = filepath.Join(around, "data") })
	e.MustDeploy(t, et.Inline(`resource "terraform_data" "a" {
	  provisioner "local-exec" { command = "! git rev-parse HEAD" }
	}`))
}

func TestASubdirectoryThatIsALinkLeadsUpFromItsTarget(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	repo := testenv.Dir(t, map[string]string{"releases/size": "", "releases/v2/main.tf": `
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "cat ${path.module}/../size" }
		}
		output "a" { value = path.module }`})
	require.NoError(t, os.Symlink("releases/v2", filepath.Join(repo, "current")))
	testgit.Commit(t, repo, nil)
	e := et.New(t, testenv.Terraform(t))
	for name, want := range map[string]string{"": ".", "m": ".terraform/modules/m/current"} {
		d := tfsafe.Deployment{ID: "db" + name, Source: "git::file://" + repo + "//current", ModuleName: name, Backend: backend.Local("")}
		assert.Equal(t, want, et.Output[string](t, e.MustDeploy(t, d), "a"))
	}
}

func TestAChildThatPlainTerraformHasInstalledStaysUntilAnUpgrade(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	child := testenv.Dir(t, map[string]string{"main.tf": `output "v" { value = "first" }`})
	testgit.Commit(t, child, nil)
	dir := testenv.Dir(t, map[string]string{"main.tf": `
		module "m" { source = "git::file://` + filepath.ToSlash(child) + `" }
		output "v" { value = module.m.v }`})
	plainly(t, binary, dir, nil, "init")
	testenv.WriteFiles(t, dir, map[string]string{".terraform/modules/m/id_rsa": "the only copy"})

	e := et.New(t, binary)
	d := tfsafe.Deployment{ID: "db", Source: dir, InPlace: true, Backend: backend.Local("")}
	for _, version := range []string{"second", "third"} {
		testgit.Commit(t, child, map[string]string{"main.tf": `output "v" { value = "` + version + `" }`})
		assert.Equal(t, "first", et.Output[string](t, e.MustDeploy(t, d), "v"))
	}
	assert.FileExists(t, filepath.Join(dir, ".terraform/modules/m/id_rsa"))
	d.Upgrade = true
	assert.Equal(t, "third", et.Output[string](t, e.MustDeploy(t, d), "v"))
}

func TestADestroyInACopyLeavesNoFileOfTheCallers(t *testing.T) {
	t.Parallel()
	repo := testenv.Dir(t, map[string]string{"env/main.tf": `resource "local_file" "a" {
	  filename = "${path.module}/../kubeconfig"
	  content  = "key"
	}`})
	e := et.New(t, testenv.Terraform(t))
	d := tfsafe.Deployment{ID: "db", Source: filepath.Join(repo, "env"), InPlace: true, Backend: backend.Local("")}
	e.MustDeploy(t, d)
	require.NoError(t, os.RemoveAll(d.Source))
	_, err := e.Destroy(t.Context(), d)
	require.ErrorContains(t, err, "kubeconfig would stay")
	require.NoError(t, os.Remove(filepath.Join(repo, "kubeconfig")))
	e.MustDestroy(t, d)
}

func TestAStateSharedWithPlainTerraformServesOneDeployment(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	dir := testenv.Dir(t, map[string]string{"main.tf": oneResource})
	e := et.New(t, binary)
	d := tfsafe.Deployment{ID: "prod", Source: dir, InPlace: true, Backend: backend.Local("")}
	plainly(t, binary, dir, nil, "apply", "-auto-approve")
	e.MustDeploy(t, d)
	plainly(t, binary, dir, nil, "apply", "-auto-approve")
	d.ID = "preview"
	_, err := e.Destroy(t.Context(), d)
	assert.ErrorContains(t, err, `the state of the deployment "prod"`)
}

func TestACleanCheckoutIsCleanDuringThePlan(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	e := et.New(t, testenv.Terraform(t))
	for id, inPlace := range map[string]bool{"copy": false, "own": true} {
		dir := testenv.Dir(t, map[string]string{".gitignore": ".terraform/\n", "main.tf": `
			data "external" "a" { program = ["sh", "-c", "printf '{\"n\":\"%d\"}' $(git status --porcelain | wc -l)"] }
			output "changed" { value = data.external.a.result.n }`})
		testgit.Commit(t, dir, nil)
		d := tfsafe.Deployment{ID: id, Source: dir, InPlace: inPlace, Backend: backend.Local("")}
		for range 2 {
			assert.Equal(t, "0", et.Output[string](t, e.MustDeploy(t, d), "changed"), id)
		}
	}
}

func TestADownloadsGitPointerLeadsNoWriteOutOfTheCopy(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	require.NoError(t, writer.AddFS(fstest.MapFS{
		"main.tf":        {Data: []byte(oneResource), Mode: 0o644},
		".git/HEAD":      {Data: []byte("ref: refs/heads/main"), Mode: 0o644},
		".git/commondir": {Data: []byte(outside), Mode: 0o644},
	}))
	require.NoError(t, writer.Close())
	source := filepath.Join(testenv.Dir(t, map[string]string{"m.zip": packed.String()}), "m.zip")
	_, err := et.New(t, testenv.Terraform(t)).Observe(t.Context(), tfsafe.Deployment{ID: "db", Source: source, Backend: backend.Local("")})
	require.NoError(t, err)
	assert.NoDirExists(t, filepath.Join(outside, "info"))
}
