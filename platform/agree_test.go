//go:build linux

package platform_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/platform"
)

type outcome struct {
	Stdout string
	Code   int
	Files  map[string]string
}

func fixture(t *testing.T) string {
	dir := testenv.Dir(t, map[string]string{
		"words":     "apple\nbanana\napple pie\nCherry\ncherry\napple\n",
		"table":     "b:10:x.y\na:9:z\nc:10:w\n",
		"unended":   "first\nlast",
		".hidden":   "",
		"sub/inner": "inner\n",
		"data.json": `{"name": "it's \"x\"", "list": [1, 2, 3], "inner": {"z": 1, "a": 2}}`,
	})
	require.NoError(t, os.Symlink("sub/inner", filepath.Join(dir, "link")))
	return dir
}

func snapshot(t require.TestingT, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			content, _ := os.ReadFile(path)
			files[path[len(dir):]] = fmt.Sprintf("%v %s", info.Mode(), content)
		}
		return err
	}))
	return files
}

func underBash(t require.TestingT, dir, script string, args ...string) outcome {
	cmd := exec.Command("bash", append([]string{"-c", script, "script"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	out, _ := cmd.Output()
	return outcome{string(out), cmd.ProcessState.ExitCode(), snapshot(t, dir)}
}

func underEmbedded(t *testing.T, dir, script string, args ...string) (outcome, error) {
	var stderr bytes.Buffer
	cmd := platform.Cmd{Args: append([]string{"bash", "-c", script, "script"}, args...), Dir: dir, Env: []string{}, Stderr: &stderr, EmbeddedShell: true}
	out, err := cmd.Output(t.Context())
	result := outcome{Stdout: string(out), Files: snapshot(t, dir)}
	if exit, ok := errors.AsType[*platform.ExitError](err); ok {
		result.Code, err = exit.Code, nil
	}
	return result, err
}

func TestEmbeddedShellAgreesWithBash(t *testing.T) {
	for _, corpus := range []string{"tools", "shell"} {
		data, err := os.ReadFile("testdata/" + corpus + ".txt")
		require.NoError(t, err)
		for i, script := range strings.Split(strings.TrimSpace(string(data)), "\n") {
			if strings.HasPrefix(script, "#") {
				continue
			}
			t.Run(fmt.Sprint(corpus, ":", i+1), func(t *testing.T) {
				if strings.Contains(script, "jq") {
					need(t, "jq")
				}
				got, err := underEmbedded(t, fixture(t), script)
				require.NoError(t, err, script)
				require.Equal(t, underBash(t, fixture(t), script), got, script)
				if corpus == "shell" { // eval must make no difference
					got, err := underEmbedded(t, fixture(t), "eval \"$1\"", "shift; "+script)
					require.NoError(t, err, script)
					require.Equal(t, underBash(t, fixture(t), "eval \"$1\"", "shift; "+script), got, script)
				}
			})
		}
	}
}

func TestLongScriptAgreesWithBash(t *testing.T) {
	need(t, "jq")
	file, err := filepath.Abs("testdata/long.sh")
	require.NoError(t, err)
	for _, script := range []string{`bash "$1"`, `source "$1"`} {
		got, err := underEmbedded(t, t.TempDir(), script, file)
		require.NoError(t, err)
		require.Equal(t, underBash(t, t.TempDir(), script, file), got)
		require.Zero(t, got.Code)
	}
}

func TestToolsAgreeOnGeneratedText(t *testing.T) {
	filters := []string{
		"sort", "sort -n", "sort -ru", "sort -t: -k2", "sort -k2,2n", "uniq -c", "head -n 2", "tail -n 2", "tail -c 3", "wc",
		"cut -d: -f2-", "cut -c2,4-", "tr -s ' a' _", "tr -d '\\n'", "grep -c 'a*b'", "grep -oE '[0-9]+|a b'", "grep -vw a",
		"sed 's/a*/<&>/g'", "sed -n '/a/,/b/p'", "sed '$d'", "base64 -w 7", "xargs -n 2",
	}
	script := `for filter in "${@:2}"; do echo "== $filter"; printf %s "$1" | eval "$filter"; echo " $?"; done`
	dir := t.TempDir()
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("aabB019.-:  \t\n\n")), 0, 40, -1)
	rounds := 30
	if testenv.IsLong() {
		rounds = 300
	}
	for seed := range rounds {
		args := append([]string{texts.Example(seed)}, filters...)
		got, err := underEmbedded(t, dir, script, args...)
		require.NoError(t, err)
		require.Equal(t, underBash(t, dir, script, args...), got, "%q", args[0])
	}
}
