//go:build unix

package platform_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/platform"
)

// onlyBash returns a command for a machine that has bash and no tool.
func onlyBash(t *testing.T, files map[string]string, args ...string) *platform.Cmd {
	bash, err := exec.LookPath("bash")
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(bash, filepath.Join(bin, "bash")))
	return &platform.Cmd{Args: args, Dir: testenv.Dir(t, files), Env: []string{"PATH=" + bin}, Stderr: t.Output()}
}

// realOnly is code that the embedded shell would stop at.
const realOnly = "ulimit -n >/dev/null; "

func TestMissingToolIsSuppliedToTheRealBash(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	for script, want := range map[string]string{
		`jq -n 1+1 | tr 2 b`: "b\n",
		`if [ ! -x "$(command -v jq)" ]; then echo missing; exit 2; fi; jq -n 2`:        "2\n",
		`die() { exit 1; }; hash jq || die; echo a | xargs jq -n empty --arg a`:         "",
		`for t in jq; do command -v $t >/dev/null || exit; done; jq -ne false; echo $?`: "false\n1\n",
		`JQ=$(which jq); env -i "$JQ" -n 3`:                                             "3\n",
		`jq -c . <(echo '[ 4 ]'); jq -nr 'env.TFSAFE_STAND_IN // "clean"'`:              "[4]\nclean\n",
		`retry() { "$@"; }; retry jq -n 5`:                                              "5\n",
		`command jq -n 6`:                                                               "6\n",
		`echo 'echo noise' >rc; export BASH_ENV=$PWD/rc; jq -n 7`:                       "7\n",
		`PATH=$PATH:$PWD/later; jq -n 1`:                                                "the real one\n",
		`if command -v jq; then jq -n 1; else echo copes | cat; fi`:                     "copes\n",
	} {
		cmd := onlyBash(t, map[string]string{"later/jq": "#!/bin/sh\necho the real one\n"}, "bash", "-c", realOnly+script)
		choice, err := cmd.Explain()
		require.NoError(t, err)
		require.Equal(t, platform.Interpreter, choice.Method, script)
		out, err := cmd.Output(t.Context())
		require.NoError(t, err, script)
		require.Equal(t, want, string(out), script)
	}
	left, err := filepath.Glob(filepath.Join(temp, "tfsafe-*"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAScriptThatDoesWithoutAToolIsLeftAlone(t *testing.T) {
	for _, script := range []string{"if command -v jq; then jq -n 1; fi", "type jq && jq -n 1"} {
		choice, err := onlyBash(t, nil, "bash", "-c", script).Explain()
		require.NoError(t, err)
		require.Equal(t, platform.Native, choice.Method, script)
	}
}

func TestASuppliedToolThatRefusesEndsTheRealBash(t *testing.T) {
	for _, form := range []string{"%s", "if %s; then :; fi", "x=$(%s; : >harm)", "(%s || : >harm) 2>/dev/null", "%s | { read -r x; : >harm; }", "%s & wait"} {
		cmd := onlyBash(t, nil, "bash", "-c", "trap ': >harm' EXIT; "+fmt.Sprintf(form, "jq --stream .")+"; : >harm")
		err := cmd.Run(t.Context())
		require.ErrorIs(t, err, platform.ErrNoInterpreter, form)
		require.ErrorContains(t, err, "jq --stream is not supported; install the real tool")
		require.NoFileExists(t, filepath.Join(cmd.Dir, "harm"), form)
	}
}

func TestTheRealBashReachesFaultyScripts(t *testing.T) {
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	files := map[string]string{
		"s/inner.sh":   crlf("#!/bin/bash\n" + realOnly + "printf '<%s>' \"$0\" \"$@\"\nexit 3\n"),
		"s/lib.sh":     crlf("declare kept=$1\nwhere() { echo \"${BASH_SOURCE[0]}\"; }\nreturn 4\n"),
		"s/middle.sh":  "#!/bin/bash\n(return 0 2>/dev/null) && exit\n. \"${BASH_SOURCE%/*}/lib.sh\" a\necho \"$kept $LINENO\"\n",
		"s/moved.sh":   "#!/no/such/bash\nread -r line; echo \"$line\" | jq .\n",
		"s/writes.sh":  crlf("#!/bin/bash\ntrap 'echo $BASH_SOURCE' EXIT\nread -r x <<'E'\n${BASH_SOURCE[0]}\nE\necho \"$x\" `echo $BASH_SOURCE`\n"),
		"s/damaged.sh": utf16("echo a") + "\x3d\xd8",
	}
	for script, want := range map[string]string{
		`s/inner.sh "a b" '' "it's"; echo $?`:                              "<s/inner.sh><a b><><it's>3\n",
		`d=s; X=1 "$d/inner.sh" || exec s/inner.sh; :`:                     "<s/inner.sh><s/inner.sh>",
		`next=s/inner.sh; "$next" a; echo`:                                 "<s/inner.sh><a>\n",
		"echo `bash -e s/inner.sh a`":                                      "<s/inner.sh><a>\n",
		`source s/lib.sh a; echo $? $kept; where`:                          "4 a\ns/lib.sh\n",
		`s/middle.sh; ./absent 2>/dev/null; echo $?`:                       "a 4\n127\n",
		`command s/inner.sh`:                                               "<s/inner.sh>",
		`for s in s/inner.sh; do "$s"; done`:                               "<s/inner.sh>",
		`X=1; env -u X s/inner.sh`:                                         "<s/inner.sh>",
		`env DIR=$PWD/s s/inner.sh`:                                        "<s/inner.sh>",
		`exec -a x/y s/inner.sh`:                                           "<s/inner.sh>",
		`bash -eo pipefail s/inner.sh`:                                     "<s/inner.sh>",
		`. s/lib.sh a; . <(echo kept=b); echo $kept`:                       "b\n",
		`log/it() { echo a; }; sh() { echo b; }; log/it; sh c; s/inner.sh`: "a\nb\n<s/inner.sh>",
		`c=s/inner.sh; s/inner.sh; c=cd; $c s; echo "${PWD##*/}"`:          "<s/inner.sh>s\n",
		`s/writes.sh`:         "${BASH_SOURCE[0]} s/writes.sh\ns/writes.sh\n",
		`echo 5 | s/moved.sh`: "5\n",
	} {
		out, _ := onlyBash(t, files, "bash", "-c", realOnly+script).Output(t.Context())
		require.Equal(t, want, string(out), script)
	}
	for _, script := range []string{". s/damaged.sh; echo on", "bash s/damaged.sh; echo on"} {
		out, err := onlyBash(t, files, "bash", "-c", script).Output(t.Context())
		require.ErrorContains(t, err, "damaged UTF-16")
		require.Empty(t, out)
	}
}

func TestARefusalEndsAJobWhoseParentHasEnded(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("such a job is found through /proc")
	}
	cmd := onlyBash(t, nil, "bash", "-c", "( { for ((i = 0; i < 200; i++)); do [ -e go ] && break; sleep 0.05; done; : >harm; } >/dev/null 2>&1 & ); jq --stream .")
	_, err := cmd.Output(t.Context())
	require.ErrorIs(t, err, platform.ErrNoInterpreter)
	require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "go"), nil, 0o600))
	require.Never(t, func() bool {
		_, err := os.Stat(filepath.Join(cmd.Dir, "harm"))
		return err == nil
	}, time.Second, 20*time.Millisecond)
}

func TestNoCopyKeepsItsTextOnceItIsRead(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	files := map[string]string{"secret.env": "TOKEN=hunter2\r\n"}
	cmd := onlyBash(t, files, "bash", "-c", `. ./secret.env; echo "$TOKEN"; for f in "${PATH##*:}"/tfsafe-*.sh; do echo "<$(<"$f")>"; done`)
	out, err := cmd.Output(t.Context())
	require.NoError(t, err)
	require.Equal(t, "hunter2\n<>\n", string(out))
}

func TestAStrayStandInVariableFailsAtOnce(t *testing.T) {
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, "version")
	cmd.Env = []string{"TFSAFE_STAND_IN=" + dir}
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "TFSAFE_STAND_IN is set")
	require.NoFileExists(t, filepath.Join(dir, "stopped"))
}

func TestAJobThatOutlivesTheScriptKeepsItsTools(t *testing.T) {
	cmd := onlyBash(t, nil, "bash", "-c", "{ until [ -e go ]; do sleep 0.01; done; jq -n 1 >out; } >/dev/null 2>&1 &")
	require.NoError(t, cmd.Run(t.Context()))
	require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "go"), nil, 0o600))
	require.Eventually(t, func() bool {
		out, _ := os.ReadFile(filepath.Join(cmd.Dir, "out"))
		return string(out) == "1\n"
	}, time.Minute, 10*time.Millisecond)
}
