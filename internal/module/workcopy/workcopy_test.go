package workcopy_test

import (
	"context"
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
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

type tree = map[string]string

// begin starts a call in the private directory, at the source's real place unless one is given.
func begin(t testing.TB, private string, source workcopy.Source, place ...workcopy.Place) *workcopy.Copy {
	t.Helper()
	c := workcopy.Open(private)
	require.NoError(t, c.Refresh(t.Context(), source, append(place, source.RealPlace())[0]))
	return c
}

func end(t testing.TB, c *workcopy.Copy) {
	t.Helper()
	require.NoError(t, c.AcceptRewrites())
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
			found[filepath.ToSlash(name)] = "-> " + target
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
	_, err := c.Keep()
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
			_, err := c.Keep()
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
	before := c.Files()
	testenv.WriteFiles(t, c.Root(), tree{"hosts": "run", "main.tf": ""})
	assert.Empty(t, c.Files()["main.tf"].Checksum)
	end(t, c)

	c = begin(t, private, source)
	end(t, c)
	assert.Equal(t, tree{"hosts": "run", "main.tf": "# whole"}, files(t, c))
	assert.Empty(t, before["hosts"].Original)
	assert.Equal(t, "cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4", c.Files()["hosts"].Original)
	assert.Equal(t, c.Files()["hosts"].Original, before["hosts"].Checksum)
	assert.Empty(t, workcopy.Open(private).Files()["hosts"].Checksum, "a copy that has not been refreshed may be damaged")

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

func TestThePackageIsAsLargeAsTheModuleReaches(t *testing.T) {
	repo := testenv.Dir(t, tree{
		"envs/alone/main.tf": "#", "envs/near/main.tf": `locals { a = file("../common.yaml") }`, "envs/common.yaml": "", "README": "",
		"envs/far/main.tf": `locals { a = [for _ in range(2) : ".."] }`, "envs/out/main.tf": `locals { a = file("../../README") }`,
	})
	has := func(source workcopy.Source) (names []string) {
		c := begin(t, t.TempDir(), source)
		for _, name := range []string{"../common.yaml", "../../README", "../../.git/HEAD"} {
			if read(c.Root(), name) != "absent" {
				names = append(names, filepath.Base(name))
			}
		}
		return names
	}
	refusal := func(source workcopy.Source) error {
		return workcopy.Open(t.TempDir()).Refresh(t.Context(), source, source.RealPlace())
	}
	envs := filepath.Join(repo, "envs")
	near := workcopy.Source{Dir: filepath.Join(envs, "near")}
	assert.Equal(t, []string{"common.yaml"}, has(near))
	assert.Equal(t, []string{"common.yaml", "README"}, has(workcopy.Source{Dir: near.Dir, Bound: repo}))
	assert.ErrorContains(t, refusal(workcopy.Source{Dir: filepath.Join(envs, "far")}), "REPO//MODULE, or set InPlace")
	assert.ErrorContains(t, refusal(workcopy.Source{Dir: filepath.Join(envs, "out"), Bound: envs}), "REPO//MODULE, or set InPlace")

	testenv.WriteFiles(t, repo, tree{".git/HEAD": "ref"})
	assert.Empty(t, has(workcopy.Source{Dir: filepath.Join(envs, "alone")}))
	assert.Equal(t, []string{"common.yaml", "README", "HEAD"}, has(near))
	assert.Equal(t, []string{"common.yaml", "README", "HEAD"}, has(workcopy.Source{Dir: filepath.Join(envs, "far")}))
	assert.Equal(t, []string{"common.yaml"}, has(workcopy.Source{Dir: near.Dir, Bound: envs}))
}

func TestNothingInTheCopyLeadsToTheCallersFiles(t *testing.T) {
	testenv.Unix(t)
	outside := testenv.Dir(t, tree{
		"cache/blob": "large", "key": "key", "repo/app/main.tf": `locals { a = [fileset("../src", "*"), "git describe"] }`, "repo/src/a": "a",
		"repo/app/state/own.tfstate": "secret", "repo/.git": "gitdir: ../main/worktrees/w",
		"main/config": "[core]\n\tworktree = /elsewhere\n", "main/HEAD": "main's", "main/worktrees/w/HEAD": "own", "main/worktrees/w/commondir": "../..",
	})
	repo := filepath.Join(outside, "repo")
	for name, target := range (tree{"app/src": filepath.Join(repo, "src"), "src/key": "../../key", "build": filepath.Join(outside, "cache"), "src/b": "a"}) {
		require.NoError(t, os.Symlink(target, filepath.Join(repo, name)))
	}
	private, source := t.TempDir(), workcopy.Source{Dir: filepath.Join(repo, "app")}
	require.NoError(t, begin(t, private, source).LeaveOut(filepath.Join(repo, "app/state/own.tfstate")))
	c := begin(t, private, source)
	got := files(t, c)
	assert.NotContains(t, got["../.git/config"], "elsewhere")
	delete(got, "../.git/config")
	delete(got, "main.tf")
	assert.Equal(t, tree{
		"src/a": "a", "src/b": "-> a", "src/key": "key", "../src/a": "a", "../src/b": "-> a", "../src/key": "key", "../.git/HEAD": "own",
	}, got)
	testenv.WriteFiles(t, c.Root(), tree{"../src/a": "changed"})
	assert.Equal(t, "a", read(repo, "src/a"))
}

func TestTheLinksOfAnEarlierReleaseAreRemoved(t *testing.T) {
	testenv.Unix(t)
	private, repo := t.TempDir(), testenv.Dir(t, tree{"app/main.tf": "#", "src/a": "a"})
	testenv.WriteFiles(t, private, tree{"work/files.json": `{"module": "work/_/_/_/_/_/_"}`, "work/_/_/_/_/_/_/made": "by a run"})
	require.NoError(t, os.Symlink(filepath.Join(repo, "src"), filepath.Join(private, "work/_/_/_/_/_/src")))
	c := begin(t, private, workcopy.Source{Dir: filepath.Join(repo, "app")}, workcopy.UnnamedPlace)
	assert.Equal(t, tree{"main.tf": "#", "made": "by a run"}, files(t, c))
	assert.Equal(t, "a", read(repo, "src/a"))
}

func TestOnlyWhatRunsHaveMadeIsMovedAside(t *testing.T) {
	private, aside := t.TempDir(), filepath.Join(t.TempDir(), "aside")
	c := begin(t, private, workcopy.Source{Name: "app", Files: fstest.MapFS{"main.tf": {Data: []byte("#")}, "hosts": {Data: []byte("old")}}})
	testenv.WriteFiles(t, c.Root(), tree{
		"key.pem": "key", "hosts": "new", "../out": "out", ".terraform/environment": "prod",
		".terraform/modules/m/main.tf": "#", ".terraform/modules/m/made": "later", ".terraform/modules/tfsafe.json": "{}",
	})
	for age, name := range []string{"m/made", "tfsafe.json", "m/main.tf"} {
		then := time.Now().Add(-time.Duration(age) * time.Hour)
		require.NoError(t, os.Chtimes(filepath.Join(c.Root(), ".terraform/modules", name), then, then))
	}
	moved, err := c.MoveMadeFiles(aside)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"app/key.pem", "app/hosts", "out", "app/.terraform/modules/m/made"}, moved)
	assert.Equal(t, "key", read(aside, "app/key.pem"))
}

func TestAFileThatARunMadeInACopiedNeighbourStaysInSight(t *testing.T) {
	testenv.Unix(t)
	private, repo := t.TempDir(), testenv.Dir(t, tree{"app/main.tf": "#", "app/run.sh": "cat ../ansible/site.yml ../app/main.tf", "ansible/site.yml": "real"})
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
	c := begin(t, t.TempDir(), workcopy.Source{Dir: filepath.Join(repo, "a/b/app"), Child: "default", Inputs: []string{"../../../data"}})
	module := filepath.Join(c.Root(), c.Module())
	for name, want := range (tree{"../near": "1", "../../modules/x": "2", "../../../data": "3", "../../../main.tf": "absent", "../../plugins/y": "absent"}) {
		assert.Equal(t, want, read(module, name), name)
	}
}

func TestAPathThatThePlaceHasNoRoomForIsRefused(t *testing.T) {
	dir := testenv.Dir(t, tree{"1/2/3/4/5/6/main.tf": `locals { a = fileset("../../../../../../users", "*") }`, "users/ann": ""})
	source := workcopy.Source{Dir: filepath.Join(dir, "1/2/3/4/5/6")}
	err := workcopy.Open(t.TempDir()).Refresh(t.Context(), source, workcopy.UnnamedPlace)
	require.ErrorIs(t, err, fault.Invalid)
	assert.ErrorContains(t, err, "Relocate")
	assert.Empty(t, read(begin(t, t.TempDir(), source).Root(), "../../../../../../users/ann"))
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
			"modules/child/main.tf": `locals { a = [file("${path.root}/../common/c.txt")] }`,
			"policies/a.json":       "", "my files/x.txt": "", ".config/y": "", "common/c.txt": "", "keys/id.pub": "", "unrelated": "", "target": "",
		})
		require.NoError(t, os.Symlink("../target", filepath.Join(dir, "app", "linked")))
		c := begin(t, t.TempDir(), workcopy.Source{Dir: filepath.Join(dir, "app"), Inputs: []string{"../keys/id.pub"}, Sparse: true, InPlace: true})
		_, err := c.Keep()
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

// BenchmarkRepository is what the copy costs a repeated call in a git work tree of that many files.
func BenchmarkRepository(b *testing.B) {
	for _, c := range []struct {
		name, module string
		files        int
	}{
		{"alone", "#", 0},
		{"self-contained-among-100000", "#", 100_000},
		{"reaching-out-among-10000", `module "m" { source = "../dir0" }`, 10_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			content := tree{"app/main.tf": c.module, ".git/HEAD": ""}
			for i := range c.files {
				content[fmt.Sprintf("dir%d/file%d", i%(c.files/20), i)] = "content"
			}
			private, source := b.TempDir(), workcopy.Source{Dir: filepath.Join(testenv.Dir(b, content), "app")}
			call := func() {
				tree := begin(b, private, source)
				tree.Kept()
				_, err := tree.Keep()
				require.NoError(b, err)
				end(b, tree)
			}
			time.Sleep(3 * time.Second) // since a file that has just changed is read again
			call()
			for b.Loop() {
				call()
			}
		})
	}
}

func TestACancelEndsTheCopying(t *testing.T) {
	source := workcopy.Source{Dir: testenv.Dir(t, map[string]string{"main.tf": "# text"})}
	c := workcopy.Open(t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, fault.Canceled, fault.Of(c.Refresh(ctx, source, source.RealPlace())))
	assert.NoFileExists(t, filepath.Join(c.Root(), "main.tf"))
}
