package reach_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// of returns what the module envs/app names, with that file in it, in a repository that is always the same.
func of(t *testing.T, name, content string) (paths string, found reach.Reach) {
	repo, err := filepath.EvalSymlinks(testenv.Dir(t, map[string]string{
		"envs/app/" + name: content, "envs/app/site/page": "", "envs/common.yaml": "", "envs/my files/x": "", "src/a.py": "",
		"modules/db/main.tf": `module "base" { source = "../base" }`, "modules/base/main.tf": "", "bin/ask": `. "$(dirname "$0")/../src/a.py"`,
	}))
	require.NoError(t, err)
	found, err = reach.Of(t.Context(), filepath.Join(repo, "envs", "app"), nil, nil, "")
	require.NoError(t, err)
	var names []string
	for _, path := range found.Paths {
		relative, _ := filepath.Rel(repo, path)
		names = append(names, filepath.ToSlash(relative))
	}
	return strings.Join(names, ", "), found
}

func TestWhatAModuleNames(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"main.tf", `file("../common.yaml")`, "envs/common.yaml"},
		{"main.tf", `file("${path.module}/site/../../common.yaml")`, "envs/common.yaml"},
		{"main.tf", `file("..\\\\common.yaml")`, "envs/common.yaml"},
		{"main.tf", `file("../my files/x")`, "envs/my files"},
		{"main.tf", `file("../com${var.rest}")`, "envs/common.yaml"},
		{"main.tf", `file("../${var.name}")`, "envs"},
		{"main.tf", `fileset(format("%s/../../src", path.module), "*")`, "src"},
		{"main.tf", `join("/", [path.root, "..", "..", "src", "new.py"])`, "src"},
		{"main.tf", `dirname(dirname(abspath(path.root)))`, "."},
		{"main.tf", "here = abspath(path.module)\nup = dirname(local.here)", "envs"},
		{"main.tf", `module "db" { source = "../../modules/db" }`, "modules/base, modules/db"},
		{"main.tf", `program = ["../../bin/ask"]`, "bin, bin/ask, src/a.py"},
		{"main.tf.json", `{"module": {"db": {"source": "../../modules/base"}}}`, "modules/base"},
		{"paths.yaml", "motd: ../common.yaml", "envs/common.yaml"},
		{"run.ps1", "\xff\xfe.\x00.\x00\\\x00c\x00o\x00m\x00*\x00", "envs/common.yaml"},
		{"run.sh", "cd .. && cd .. && make", "., envs"},
		{"run.sh", `cd "$DIR/.."; cat ../src/a.py`, "envs, src/a.py"},
		{"scripts/run.sh", `TOP=$(dirname "$(dirname "$SCRIPT_DIR")")`, "., envs"},
		{"scripts/run.py", `top = Path(__file__).resolve().parents[2]`, "envs"},

		{"main.tf", "# see ../common.yaml\n/* ../../src */", ""},
		{"main.tf", `[fileexists("../absent"), "1..5", "wait...", "a/../b"]`, ""},
		{"main.tf", `[basename(dirname(abspath(path.root))), dirname(each.value)]`, ""},
		{"examples/a/main.tf", `module "it" { source = "../../" }`, ""},
		{"README.md", "cd ../../src", ""},
		{"run.sh", "# cd ..\ncd site && make && cd ..\ncd \"$(dirname \"$0\")\"", ""},
		{"lib/a/x.js", `require("..")`, ""},
		{"x.py", "from .. import a", ""},
	} {
		got, _ := of(t, c.file, c.content)
		assert.Equal(t, c.want, got, c.content)
	}
}

func TestGitCountsOnlyWhereItIsAskedAboutTheRepository(t *testing.T) {
	for content, want := range map[string]bool{
		`program = ["git", "rev-parse", "HEAD"]`: true, `command = "cd x && git -C . describe"`: true, `data "git_commit" "head" {}`: true,
		`source = "git::https://example.com/a.git"`: false, `command = "apt install git curl; git clone x"`: false, "# git log": false,
	} {
		_, found := of(t, "main.tf", content)
		assert.Equal(t, want, found.Git, content)
	}
}

func TestInputsOverlaysAndLinksCount(t *testing.T) {
	testenv.Unix(t)
	repo, err := filepath.EvalSymlinks(testenv.Dir(t, map[string]string{"app/main.tf": "", "a": "", "b": "", "c": ""}))
	require.NoError(t, err)
	require.NoError(t, os.Symlink("../c", filepath.Join(repo, "app", "link")))
	found, err := reach.Of(t.Context(), filepath.Join(repo, "app"), fstest.MapFS{"more.tf": {Data: []byte(`file("../b")`)}}, []string{"./../a"}, "")
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(repo, "a"), filepath.Join(repo, "b"), filepath.Join(repo, "c")}, found.Paths)
	assert.Equal(t, repo, found.Top(filepath.Join(repo, "app")))
}
