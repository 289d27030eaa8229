package workcopy_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// files maps each file that a module at the copy's root can reach to its content.
func files(t *testing.T, c workcopy.Copy) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(filepath.Join(string(c), "work", "_"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, _ := filepath.Rel(c.Root(), path)
		data, err := os.ReadFile(path)
		found[filepath.ToSlash(name)] = string(data)
		return err
	}))
	return found
}

func TestRefreshFollowsTheSourceAndRestoreUndoesIt(t *testing.T) {
	c := workcopy.Copy(t.TempDir())
	first := map[string]string{"main.tf": "# one", "becomes-dir": "file", "becomes-file/a": "a", "gone/b": "b"}
	require.NoError(t, c.Refresh(workcopy.Source{Dir: testenv.Dir(t, first)}))
	require.NoError(t, c.Keep())
	testenv.WriteFiles(t, c.Root(), map[string]string{"gone/made": "by a run"})

	second := map[string]string{"main.tf": "# two", "becomes-dir/c": "c", "becomes-file": "file"}
	require.NoError(t, c.Refresh(workcopy.Source{Dir: testenv.Dir(t, second)}))
	first["gone/made"], second["gone/made"] = "by a run", "by a run"
	assert.Equal(t, second, files(t, c))

	restored, err := c.Restore()
	require.NoError(t, err)
	assert.True(t, restored)
	assert.Equal(t, first, files(t, c))
}

func TestModesAreKeptAndTerraformsOwnFilesAreNot(t *testing.T) {
	testenv.Unix(t)
	dir := testenv.Dir(t, map[string]string{
		"run.sh": "#!/bin/sh", ".git/HEAD": "", ".terraform/x": "", "errored.tfstate": "", ".terraform.lock.hcl": "lock", "data/runs/x": "",
	})
	c := workcopy.Copy(t.TempDir())
	overlay := fstest.MapFS{"embedded.sh": {Data: []byte("#!/bin/sh"), Mode: 0o444}}
	require.NoError(t, c.Refresh(workcopy.Source{Dir: dir, Files: overlay, Skip: filepath.Join(dir, "data")}))
	assert.Equal(t, map[string]string{"run.sh": "#!/bin/sh", "embedded.sh": "#!/bin/sh"}, files(t, c))
	assert.FileExists(t, c.LockFile())
	for name, want := range map[string]fs.FileMode{"run.sh": 0o755, "embedded.sh": 0o700} {
		info, err := os.Stat(filepath.Join(c.Root(), name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode(), name)
	}
}

func TestADownloadCannotReachOutOfItsPackage(t *testing.T) {
	testenv.Unix(t)
	const config = `locals { a = [file("../inside.txt"), file("${path.module}/../../outside.txt")] }`
	dir := testenv.Dir(t, map[string]string{"package/app/main.tf": config, "package/inside.txt": "in", "outside.txt": "out"})
	app := filepath.Join(dir, "package", "app")
	for name, target := range map[string]string{"escapes": "../../outside.txt", "stays": "../inside.txt", "loops": ".", "dangles": "absent"} {
		require.NoError(t, os.Symlink(target, filepath.Join(app, name)))
	}
	c := workcopy.Copy(t.TempDir())
	require.NoError(t, c.Refresh(workcopy.Source{Dir: app, Package: filepath.Dir(app)}))
	assert.Equal(t, map[string]string{"main.tf": config, "stays": "in", "../inside.txt": "in"}, files(t, c))
}

func TestAModuleTooFarUpIsRefused(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"main.tf": `module "a" { source = "../../../../../../a" }`})
	err := workcopy.Copy(t.TempDir()).Refresh(workcopy.Source{Dir: dir})
	require.ErrorIs(t, err, fault.Invalid)
	assert.ErrorContains(t, err, "more than 5 directories up")
}

func TestEveryWayOfNamingAFileOutsideIsFollowed(t *testing.T) {
	for expression, want := range map[string]string{
		`fileset(path.module, "../policies/*.json")`:       "../policies/a.json",
		`fileset("${path.module}/..", "policies/*")`:       "../policies/a.json",
		`file("${path.module}/../${var.kind}/a.json")`:     "../policies/a.json",
		`file("${dirname(abspath(path.module))}/x")`:       "../policies/a.json",
		`fileexists("${path.module}/../my files/x.txt")`:   "../my files/x.txt",
		`fileexists("${path.module}/sub/../../.config/y")`: "../.config/y",
		`"cd ../.config && make"`:                          "../.config/y",
		`file(var.key)`:                                    "../keys/id.pub",
		`module.child.a`:                                   "../common/c.txt",
	} {
		dir := testenv.Dir(t, map[string]string{
			"app/main.tf":               `module "child" { source = "./modules/child" }` + "\nlocals { a = " + expression + " }",
			"app/modules/child/main.tf": `locals { a = [file("${path.root}/../common/c.txt"), split("../", "")] }`,
			"policies/a.json":           "", "my files/x.txt": "", ".config/y": "", "common/c.txt": "", "keys/id.pub": "", "unrelated": "",
		})
		c := workcopy.Copy(t.TempDir())
		require.NoError(t, c.Refresh(workcopy.Source{Dir: filepath.Join(dir, "app"), Inputs: []string{"../keys/id.pub", "text"}}))
		assert.Contains(t, files(t, c), want, expression)
		if want != "../policies/a.json" {
			assert.NotContains(t, files(t, c), "../unrelated", expression)
		}
	}
}

func TestALinkedModuleReachesFromWhereItReallyIs(t *testing.T) {
	testenv.Unix(t)
	dir := testenv.Dir(t, map[string]string{
		"root/main.tf": `module "a" { source = "./app" }`, "lib/app/main.tf": `module "b" { source = "../base" }`, "lib/base/main.tf": "# base",
	})
	require.NoError(t, os.Symlink("../lib/app", filepath.Join(dir, "root", "app")))
	c, source := workcopy.Copy(t.TempDir()), workcopy.Source{Dir: filepath.Join(dir, "root")}
	require.NoError(t, c.Refresh(source))
	assert.Equal(t, "# base", files(t, c)["base/main.tf"])

	testenv.WriteFiles(t, dir, map[string]string{"root/base/main.tf": "# another"})
	assert.ErrorContains(t, c.Refresh(source), "because of a link")
}
