package workcopy_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

type tree = map[string]string

// begin starts a call in the private directory, at the source's real place unless one is given.
func begin(t testing.TB, private string, source workcopy.Source, place ...workcopy.Place) *workcopy.Copy {
	t.Helper()
	c := workcopy.Open(private)
	require.NoError(t, c.Refresh(source, append(place, source.RealPlace())[0]))
	require.NoError(t, c.Link(source.Skip))
	return c
}

func end(t testing.TB, c *workcopy.Copy) {
	t.Helper()
	require.NoError(t, c.Unlink())
	require.NoError(t, c.AcceptRewrites())
}

func reach(t *testing.T, c *workcopy.Copy, inputs ...string) (workcopy.Reach, error) {
	top, err := tfconfig.Load(c.Root(), false)
	require.NoError(t, err)
	modules, err := tfconfig.LoadChildren(top, "", c.Root(), c.Locate)
	require.NoError(t, err)
	return c.Reach(modules, inputs)
}

// files maps each file in the tree to its content, and each link to "-> target".
func files(t *testing.T, c *workcopy.Copy) tree {
	found, levels := tree{}, c.Levels()
	require.NoError(t, filepath.WalkDir(levels[len(levels)-1], func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, _ := filepath.Rel(c.Root(), path)
		if target, err := os.Readlink(path); err == nil {
			if filepath.Dir(target) != filepath.Clean(os.TempDir()) { // whose links last if it is crowded
				found[filepath.ToSlash(name)] = "-> " + target
			}
			return nil
		}
		data, err := os.ReadFile(path)
		found[filepath.ToSlash(name)] = string(data)
		return err
	}))
	return found
}

func read(dir, name string) string {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return "absent"
	}
	return string(data)
}

func modeOf(t *testing.T, dir, name string) fs.FileMode {
	info, err := os.Stat(filepath.Join(dir, name))
	require.NoError(t, err)
	return info.Mode().Perm()
}

func TestRefreshFollowsTheSourceAndRestoreUndoesIt(t *testing.T) {
	private := t.TempDir()
	first := tree{"main.tf": "# one", "becomes-dir": "file", "becomes-file/a": "a", "gone/b": "b"}
	c := begin(t, private, workcopy.Source{Dir: testenv.Dir(t, first)})
	_, err := c.Keep(nil)
	require.NoError(t, err)
	testenv.WriteFiles(t, c.Root(), tree{"gone/made": "by a run"})
	end(t, c)

	// This source has another name, and so another place.
	second := tree{"main.tf": "# two", "becomes-dir/c": "c", "becomes-file": "file"}
	c = begin(t, private, workcopy.Source{Dir: testenv.Dir(t, second)})
	end(t, c)
	first["gone/made"], second["gone/made"] = "by a run", "by a run"
	assert.Equal(t, second, files(t, c))

	restored, err := c.Restore()
	require.NoError(t, err)
	assert.True(t, restored)
	assert.Equal(t, first, files(t, c))
}

func TestAnUpgradeThatIsNotKeptIsUndone(t *testing.T) {
	private, source := t.TempDir(), workcopy.Source{Dir: testenv.Dir(t, tree{"main.tf": "#"})}
	const child = ".terraform/modules/a/main.tf"
	for _, step := range []struct {
		download, want string
		keep           bool
	}{{"one", "one", true}, {"two", "one", false}, {"three", "three", true}} {
		c := begin(t, private, source)
		c.Touch()
		require.NoError(t, c.BeginTrial())
		require.NoError(t, os.RemoveAll(filepath.Join(c.Root(), child)))
		if testenv.WriteFiles(t, c.Root(), tree{child: step.download}); step.keep {
			_, err := c.Keep(nil)
			require.NoError(t, err)
		}
		end(t, c)
		require.NoError(t, c.UndoTrial())
		assert.Equal(t, step.want, read(c.Root(), child))
	}
}

func TestTheCopyIsFaithfulAndLacksTerraformsOwnFiles(t *testing.T) {
	testenv.Unix(t)
	dir := testenv.Dir(t, tree{
		"run.sh": "#!/bin/sh", "site/frozen": "", ".terraform/x": "", "errored.tfstate": "", ".terraform.lock.hcl": "lock", "data/runs/x": "",
	})
	require.NoError(t, os.Symlink("site/frozen", filepath.Join(dir, "link")))
	require.NoError(t, os.Chmod(filepath.Join(dir, "site", "frozen"), 0o444))
	require.NoError(t, os.Chmod(filepath.Join(dir, "site"), 0o750))
	source := workcopy.Source{Dir: dir, Skip: filepath.Join(dir, "data"), Files: fstest.MapFS{
		"embedded.sh": {Data: []byte("#!/bin/sh"), Mode: 0o444}, "shared": {Mode: 0o664}, "plain": {},
		"alias": {Data: []byte("embedded.sh"), Mode: fs.ModeSymlink},
	}}
	for place, want := range map[workcopy.Place]map[string]fs.FileMode{
		source.RealPlace():    {"run.sh": 0o755, "site": 0o750, "site/frozen": 0o444, "embedded.sh": 0o755, "shared": 0o664, "plain": 0o644},
		workcopy.UnnamedPlace: {"run.sh": 0o755, "site": 0o700, "site/frozen": 0o644, "embedded.sh": 0o700, "shared": 0o600, "plain": 0o600},
	} {
		c := begin(t, t.TempDir(), source, place)
		end(t, c)
		content := tree{"run.sh": "#!/bin/sh", "embedded.sh": "#!/bin/sh", "site/frozen": "", "shared": "", "plain": "", "link": "-> site/frozen", "alias": "-> embedded.sh"}
		if place == workcopy.UnnamedPlace {
			content["link"], content["alias"] = "", "#!/bin/sh"
		}
		assert.Equal(t, content, files(t, c))
		assert.FileExists(t, c.LockFile())
		for name, mode := range want {
			assert.Equal(t, mode, modeOf(t, c.Root(), name), name)
		}
	}
}

func TestARewriteStaysUntilTheSourceChangesAndDamageDoesNot(t *testing.T) {
	private, dir := t.TempDir(), testenv.Dir(t, tree{"hosts": "old", "main.tf": "# whole"})
	source := workcopy.Source{Dir: dir}
	c := begin(t, private, source)
	before := c.Files(nil)
	testenv.WriteFiles(t, c.Root(), tree{"hosts": "run", "main.tf": ""})
	end(t, c)

	c = begin(t, private, source)
	end(t, c)
	assert.Equal(t, tree{"hosts": "run", "main.tf": "# whole"}, files(t, c))
	assert.Empty(t, before["hosts"].Original)
	assert.Equal(t, "cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4", c.Files(nil)["hosts"].Original)

	testenv.WriteFiles(t, c.Root(), tree{"main.tf": "# other"})
	testenv.WriteFiles(t, dir, tree{"hosts": "new"})
	c = begin(t, private, source)
	end(t, c)
	assert.Equal(t, tree{"hosts": "new", "main.tf": "# whole"}, files(t, c))
}

func TestAChangeIsNoticedWhateverItsSizeAndTime(t *testing.T) {
	private, dir, then := t.TempDir(), t.TempDir(), time.Unix(1e9, 0)
	for _, last := range "ab" {
		content := string(make([]byte, 2<<20)) + string(last)
		testenv.WriteFiles(t, dir, tree{"large": content})
		require.NoError(t, os.Chtimes(filepath.Join(dir, "large"), then, then))
		c := begin(t, private, workcopy.Source{Dir: dir})
		assert.Equal(t, string(last), read(c.Root(), "large")[2<<20:])
		end(t, c)
	}
}

func TestConfigurationThatHasGoneDoesNotOutliveTheManifest(t *testing.T) {
	private, dir := t.TempDir(), testenv.Dir(t, tree{"main.tf": "#", "old.tf": "#"})
	end(t, begin(t, private, workcopy.Source{Dir: dir}))
	require.NoError(t, os.Remove(filepath.Join(dir, "old.tf")))
	testenv.WriteFiles(t, private, tree{"work/files.json": "{"})
	assert.Equal(t, "absent", read(begin(t, private, workcopy.Source{Dir: dir}).Root(), "old.tf"))
}

func TestADownloadHasItsWholePackageAndNoMore(t *testing.T) {
	testenv.Unix(t)
	dir := testenv.Dir(t, tree{"package/envs/app/main.tf": "#", "package/inside": "in", "package/.git/HEAD": "ref", "outside": "out"})
	app := filepath.Join(dir, "package", "envs", "app")
	for name, target := range (tree{
		"escapes": "../../../outside", "returns": "../../../package/inside", "absolute": filepath.Join(app, "main.tf"), "stays": "../../inside", "dangles": "absent",
	}) {
		require.NoError(t, os.Symlink(target, filepath.Join(app, name)))
	}
	c := begin(t, t.TempDir(), workcopy.Source{Dir: app, Package: filepath.Join(dir, "package"), Subdir: "envs/app", Name: "infra"})
	assert.Equal(t, tree{"main.tf": "#", "stays": "-> ../../inside", "../../inside": "in", "../../.git/HEAD": "ref"}, files(t, c))
	assert.Equal(t, workcopy.Place("_/_/_/infra/envs/app"), c.Place())
}

func TestWhatARunWritesAroundTheModuleReachesTheRealDirectories(t *testing.T) {
	testenv.Unix(t)
	private, repo := t.TempDir(), testenv.Dir(t, tree{"app/main.tf": "#", "ansible/site.yml": "", "replaced": "old", "deleted": "the user's"})
	source := workcopy.Source{Dir: filepath.Join(repo, "app")}
	c := begin(t, private, source)
	require.NoError(t, os.Remove(filepath.Join(c.Root(), "../replaced")))
	require.NoError(t, os.Remove(filepath.Join(c.Root(), "../deleted")))
	testenv.WriteFiles(t, c.Root(), tree{"own": "x", "../ansible/hosts": "x", "../new": "x", "../build/out": "x", "../replaced": "x"})

	c = begin(t, private, source) // as after a crash
	for name, want := range (tree{"app/own": "absent", "ansible/hosts": "x", "new": "x", "build/out": "x", "replaced": "x", "deleted": "the user's"}) {
		assert.Equal(t, want, read(repo, name), name)
	}
	require.NoError(t, os.Remove(filepath.Join(c.Root(), "../new")))
	end(t, c)
	assert.Equal(t, "absent", read(repo, "new"))
	assert.Equal(t, tree{"main.tf": "#", "own": "x"}, files(t, c), "no link outlasts a call")

	// Losing the tree deletes nothing of the user's.
	c = begin(t, private, source)
	require.NoError(t, os.RemoveAll(c.Root()))
	require.NoError(t, os.Remove(filepath.Join(c.Root(), "../replaced")))
	end(t, c)
	assert.Equal(t, "x", read(repo, "replaced"))
}

func TestLinksThatLastFollowTheirDirectory(t *testing.T) {
	testenv.Unix(t)
	crowd := tree{"app/main.tf": "#"}
	for i := range 300 {
		crowd[fmt.Sprint("file", i)] = "first"
	}
	private, first := t.TempDir(), testenv.Dir(t, crowd)
	source := workcopy.Source{Dir: filepath.Join(first, "app")}
	c := begin(t, private, source)
	end(t, c)
	assert.Len(t, files(t, c), 301)

	require.NoError(t, os.Rename(filepath.Join(first, "file0"), filepath.Join(first, "renamed")))
	c = begin(t, private, source)
	end(t, c)
	assert.NotContains(t, files(t, c), "../file0")
	assert.Equal(t, "first", read(c.Root(), "../renamed"))

	second := testenv.Dir(t, tree{"app/main.tf": "#", "file1": "second"})
	c = begin(t, private, workcopy.Source{Dir: filepath.Join(second, "app")}, source.RealPlace())
	assert.Equal(t, []string{"second", "absent"}, []string{read(c.Root(), "../file1"), read(c.Root(), "../file2")})
	end(t, c)
	assert.Equal(t, tree{"main.tf": "#"}, files(t, c))
}

func TestAFileThatARunMadeInACopiedNeighbourStaysInSight(t *testing.T) {
	testenv.Unix(t)
	private, repo := t.TempDir(), testenv.Dir(t, tree{"app/main.tf": "#", "ansible/site.yml": "real"})
	testenv.WriteFiles(t, private, tree{
		"work/files.json":                 `{"module": "work/_/_/_/_/_/_", "paths": ["work/_/_/_/_/_/ansible", "work/_/_/_/_/_/ansible/site.yml"]}`,
		"work/_/_/_/_/_/ansible/site.yml": "stale", "work/_/_/_/_/_/ansible/hosts": "made",
	})
	c := begin(t, private, workcopy.Source{Dir: filepath.Join(repo, "app")}, workcopy.UnnamedPlace)
	for name, want := range (tree{"../ansible/hosts": "made", "../ansible/site.yml": "real", "../app/main.tf": "#"}) {
		assert.Equal(t, want, read(c.Root(), name), name)
	}
	end(t, c)
	assert.Equal(t, "absent", read(repo, "ansible/hosts"))
}

func TestAChildsNeighboursNeverBecomeTheRootModule(t *testing.T) {
	testenv.Unix(t)
	repo := testenv.Dir(t, tree{"main.tf": "#", "data": "3", "a/modules/x": "2", "a/plugins/y": "", "a/b/near": "1", "a/b/app/main.tf": "#"})
	c := begin(t, t.TempDir(), workcopy.Source{Dir: filepath.Join(repo, "a/b/app"), Child: "default"})
	module := filepath.Join(c.Root(), c.Module())
	for name, want := range (tree{"../near": "1", "../../modules/x": "2", "../../../data": "3", "../../../main.tf": "absent", "../../plugins/y": "absent"}) {
		assert.Equal(t, want, read(module, name), name)
	}
	testenv.WriteFiles(t, c.Root(), tree{"errored.tfstate": "x", ".terraform/modules/modules.json": "x"})
	end(t, c)
	assert.Equal(t, "absent", read(repo, "errored.tfstate"))
	assert.Equal(t, "absent", read(repo, "a/b/modules.json"))
}

func TestAPathThatThePlaceHasNoRoomForIsRefused(t *testing.T) {
	dir := testenv.Dir(t, tree{"1/2/3/4/5/6/main.tf": `locals { a = fileset("../../../../../../users", "*") }`, "users/ann": ""})
	source := workcopy.Source{Dir: filepath.Join(dir, "1/2/3/4/5/6")}
	_, err := reach(t, begin(t, t.TempDir(), source, workcopy.UnnamedPlace))
	require.ErrorIs(t, err, fault.Invalid)
	assert.ErrorContains(t, err, "Relocate")
	_, err = reach(t, begin(t, t.TempDir(), source))
	assert.NoError(t, err)
}

func TestWhatAModuleNamesOutsideIsKeptForWhenTheSourceIsGone(t *testing.T) {
	testenv.Unix(t)
	for expression, want := range (tree{
		`fileset(path.module, "../policies/*.json")`:       "../policies/a.json",
		`fileset("${path.module}/..", "policies/*")`:       "../policies/a.json",
		`file("${path.module}/../${var.kind}/a.json")`:     "../policies/a.json",
		`file("${dirname(abspath(path.module))}/x")`:       "../policies/a.json",
		`fileexists("${path.module}/../my files/x.txt")`:   "../my files/x.txt",
		`fileexists("${path.module}/sub/../../.config/y")`: "../.config/y",
		`"cd ../.config && make"`:                          "../.config/y",
		`file(var.key)`:                                    "../keys/id.pub",
		`module.child.a`:                                   "../common/c.txt",
		`file("linked")`:                                   "linked",
	}) {
		dir := testenv.Dir(t, tree{
			"app/main.tf":           `module "child" { source = "../modules/child" }` + "\nlocals { a = " + expression + " }",
			"modules/child/main.tf": `locals { a = [file("${path.root}/../common/c.txt"), split("../", "")] }`,
			"policies/a.json":       "", "my files/x.txt": "", ".config/y": "", "common/c.txt": "", "keys/id.pub": "", "unrelated": "", "target": "",
		})
		require.NoError(t, os.Symlink("../target", filepath.Join(dir, "app", "linked")))
		c := begin(t, t.TempDir(), workcopy.Source{Dir: filepath.Join(dir, "app")})
		reached, err := reach(t, c, "../keys/id.pub", "text")
		require.NoError(t, err)
		_, err = c.Keep(reached)
		require.NoError(t, err)
		end(t, c)

		require.NoError(t, os.RemoveAll(dir))
		_, err = c.Restore()
		require.NoError(t, err)
		assert.Empty(t, read(c.Root(), want), expression)
		assert.Contains(t, files(t, c), "../modules/child/main.tf")
		if want != "../policies/a.json" {
			assert.NotContains(t, files(t, c), "../unrelated", expression)
		}
	}
}

func TestALinkedModuleReachesFromWhereItReallyIs(t *testing.T) {
	testenv.Unix(t)
	dir := testenv.Dir(t, tree{"root/main.tf": "#", "lib/app/main.tf": "#", "lib/base/main.tf": "# base"})
	require.NoError(t, os.Symlink("../lib/app", filepath.Join(dir, "root", "app")))
	source := workcopy.Source{Dir: filepath.Join(dir, "root")}
	for place, want := range map[workcopy.Place]string{source.RealPlace(): "../lib/app", workcopy.UnnamedPlace: "app"} {
		c := begin(t, t.TempDir(), source, place)
		app := c.Locate(c.Root(), "./app")
		assert.Equal(t, filepath.Join(c.Root(), want), app)
		assert.Equal(t, "# base", read(c.Locate(app, "../base"), "main.tf"))
	}
}

// BenchmarkRepository is what the working tree costs a repeated call, for a module alone and
// for one among 100,000 files that are spread evenly over its neighbours.
func BenchmarkRepository(b *testing.B) {
	for _, neighbours := range []int{0, 100, 1000, 10_000} {
		b.Run(fmt.Sprint(neighbours, "-neighbours"), func(b *testing.B) {
			content := tree{"app/main.tf": "#"}
			for i := range min(neighbours, 1) * 100_000 {
				content[fmt.Sprintf("dir%d/file%d", i%neighbours, i)] = ""
			}
			private, source := b.TempDir(), workcopy.Source{Dir: filepath.Join(testenv.Dir(b, content), "app")}
			end(b, begin(b, private, source))
			for b.Loop() {
				end(b, begin(b, private, source))
			}
		})
	}
}
