//go:build windows

package platform_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/platform"
)

func TestRunsTheScriptThatWindowsRefuses(t *testing.T) {
	const notAValidWin32Application = syscall.Errno(193)
	script := filepath.Join(testenv.Dir(t, map[string]string{"check_env.sh": "#!/bin/bash\necho '{}'\n"}), "check_env.sh")
	require.ErrorIs(t, exec.Command(script).Run(), notAValidWin32Application)

	out, err := platform.Command(script).Output(t.Context())
	require.NoError(t, err)
	require.Equal(t, "{}\n", string(out))
}

func TestFindsGitsBashAndNoStub(t *testing.T) {
	root := testenv.Dir(t, map[string]string{
		"Windows/System32/bash.exe": "MZ", "Microsoft/WindowsApps/bash.exe": "", "Microsoft/WindowsApps/python3.exe": "",
		"Git/cmd/git.exe": "MZ", "Git/bin/bash.exe": "MZ", "Launcher/py.exe": "MZ", "Git/usr/bin/awk.exe": "MZ",
		"x.sh": "#!/bin/bash\nawk 1 | kubectl\n", "x.py": "#!/usr/bin/env python3\n",
	})
	explain := func(script string, dirs ...string) (platform.Choice, error) {
		path := "PATH="
		for _, dir := range append([]string{"Windows/System32", "Microsoft/WindowsApps"}, dirs...) {
			path += filepath.Join(root, dir) + ";"
		}
		return (&platform.Cmd{Args: []string{script}, Dir: root, Env: []string{path}}).Explain()
	}
	choice, err := explain("./x.sh", "Git/cmd")
	require.NoError(t, err)
	require.Equal(t, filepath.Join(root, "Git/bin/bash.exe"), choice.Program)
	require.Equal(t, []string{"kubectl"}, choice.Missing)

	choice, err = explain("./x.sh")
	require.NoError(t, err)
	require.NotContains(t, choice.Program, root)

	_, err = explain("./x.py")
	require.ErrorIs(t, err, platform.ErrNoInterpreter)
	choice, err = explain("./x.py", "Launcher")
	require.NoError(t, err)
	require.Equal(t, filepath.Join(root, "Launcher/py.exe"), choice.Program)
}

func TestBatchFilesGetArgumentsExactlyOrNotAtAll(t *testing.T) {
	batch := filepath.Join(testenv.Dir(t, map[string]string{"a b/x.cmd": `@"` + self(t) + "\" %*\r\n"}), "a b", "x")
	args := []string{"plain", "two words", "a&b", "c|d", "<e>", "", "f,g=h"}
	require.Equal(t, args, printedArguments(t, platform.Command(batch, args...)))
	for _, arg := range []string{"%OS%", "!x!", "a^b", `a"b`, "a\nb"} {
		require.ErrorIs(t, platform.Command(batch, arg).Run(t.Context()), platform.ErrInvalid)
	}
}

// cloudProgram lays a program out as gcloud is. Like gcloud's, the script for sh takes
// any path that does not start with a slash for a relative one.
func cloudProgram(t *testing.T, script string) (bin string) {
	root := filepath.Join(testenv.Dir(t, map[string]string{
		"Cloud SDK/bin/cloud.cmd": `@"%~dp0..\platform\bundledpython\python.exe" batch %*` + "\r\n",
		"Cloud SDK/bin/cloud":     "#!/bin/sh\ncase $0 in /*) self=$0;; *) self=$PWD/$0;; esac\n[ -f \"$self\" ] || exit 9\n" + script,
	}), "Cloud SDK")
	program, err := os.ReadFile(self(t))
	require.NoError(t, err)
	testenv.WriteFiles(t, root, map[string]string{"platform/bundledpython/python.exe": string(program)})
	return filepath.Join(root, "bin")
}

func TestWhatABatchFileCannotTakeGoesThroughItsTwin(t *testing.T) {
	bin := cloudProgram(t, `"$CLOUDSDK_PYTHON" twin "$@"`)
	arguments := func(args ...string) []string {
		return printedArguments(t, &platform.Cmd{Args: args, Env: []string{"PATH=" + bin}})
	}
	require.Equal(t, []string{"batch", "plain", `a b\`, "c"}, arguments("cloud", "plain", `a b\`, "c"))
	awkward := append([]string{`--filter=state.name!="Not Installed"`, `{"a": "%OS% & $(b)"}`, "^"}, awkwardArguments...)
	want := append([]string{"twin"}, awkward...)
	require.Equal(t, want, arguments(append([]string{"cloud"}, awkward...)...))
	require.Equal(t, want, arguments(append([]string{"sh", "-c", `cloud "$@"`, "sh"}, awkward...)...))

	circular := filepath.Join(cloudProgram(t, `exec "$0.cmd" "$@"`), "cloud")
	require.ErrorIs(t, platform.Command(circular, "%OS%").Run(t.Context()), platform.ErrInvalid)
}

func TestProgramsFindWhatAScriptMadeInTmp(t *testing.T) {
	temp := filepath.ToSlash(t.TempDir())
	t.Setenv("TMP", temp)
	for _, program := range []string{self(t), filepath.Join(cloudProgram(t, ""), "cloud")} {
		cmd := platform.Command("sh", "-c", `mkdir -p /tmp/made; "$0" --a=/tmp/made/new --b=/tmp/remote/x @/tmp/made --c=/tmp/ "cat /tmp/made"`, program)
		cmd.EmbeddedShell = true
		got := printedArguments(t, cmd)
		require.Equal(t, []string{"--a=" + temp + "/made/new", "--b=/tmp/remote/x", "@" + temp + "/made", "--c=/tmp/", "cat /tmp/made"}, got[len(got)-5:])
	}
	cmd := bare(t, `export KUBE_A=/tmp/made/config KUBE_B=/tmp/remote; "$0" /c set KUBE_; echo $KUBE_A`)
	cmd.Args = append(cmd.Args, os.Getenv("ComSpec"))
	out, err := cmd.Output(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"KUBE_A=" + temp + "/made/config", "KUBE_B=/tmp/remote", "/tmp/made/config"}, strings.Fields(string(out)))
}

func TestCmdGetsItsQuotes(t *testing.T) {
	stock, err := exec.Command("cmd", "/C", `echo "a b"`).Output()
	require.NoError(t, err)
	require.Contains(t, string(stock), `\"`)
	require.Equal(t, []string{"a b", "c"}, printedArguments(t, platform.Command("cmd", "/C", `"`+self(t)+`" "a b" c`)))
}

func TestChildrenGetAWindowsPath(t *testing.T) {
	cmd := bare(t, `PATH=C:/new:$PATH; "$0" /c set PATH`)
	cmd.Args, cmd.Env = append(cmd.Args, os.Getenv("ComSpec")), []string{`Path=C:\a;D:\b`}
	out, err := cmd.Output(t.Context())
	require.NoError(t, err)
	require.Contains(t, strings.ToUpper(string(out)), `PATH=C:/NEW;C:\A;D:\B`)
}
