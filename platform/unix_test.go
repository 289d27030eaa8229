//go:build unix

package platform_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/platform"
)

func TestFaultyScriptsRunInTheRealShell(t *testing.T) {
	for name, script := range faultyScripts {
		t.Run(name, func(t *testing.T) {
			cmd := &platform.Cmd{Args: []string{"it's here/x.sh"}, Dir: script.write(t)}
			stock := exec.Command(cmd.Args[0])
			stock.Dir = cmd.Dir
			require.Error(t, stock.Run())
			require.NotEqual(t, 3, stock.ProcessState.ExitCode(), "os/exec should not have managed")

			choice, err := cmd.Explain()
			require.NoError(t, err)
			require.Equal(t, platform.Interpreter, choice.Method)
			require.Equal(t, "bash", filepath.Base(choice.Program))
			require.Contains(t, kinds(choice), script.fault)
			requireEchoes(t, cmd)
		})
	}
}

func TestNoInputIsTheNullDeviceAndNoPipe(t *testing.T) {
	cmd := &platform.Cmd{Args: []string{"/bin/sh", "-c", "test -c /dev/stdin"}}
	require.NoError(t, cmd.Run(t.Context()))
}

func TestHealthyScriptsStartNatively(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{
		"x.sh":     "#!/usr/bin/env bash\n. ./lib.sh; chmod +x later.sh; ./later.sh; ./plain; echo $0; kill -TERM $$\n",
		"lib.sh":   "cat <<EOF >/dev/null\ndata\r\nEOF\n",
		"later.sh": ":\n", "plain": "#!/bin/sh\n",
	})
	cmd := &platform.Cmd{Args: []string{"./x.sh"}, Dir: dir}
	choice, err := cmd.Explain()
	require.NoError(t, err)
	require.Equal(t, "starts natively", choice.String())
	out, err := cmd.Output(t.Context())
	require.Equal(t, "./x.sh\n", string(out))
	var exit *platform.ExitError
	require.ErrorAs(t, err, &exit)
	require.Equal(t, 143, exit.Code)
}

func TestFaultyScriptsStartedByOthers(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{
		"s/outer.sh":  "#!/bin/bash\nhere=$(dirname \"$0\")\n\"$here/middle.sh\"\n",
		"s/middle.sh": "#!/bin/bash\nsource \"$(dirname \"$0\")/lib.sh\"\ngreet\n",
		"s/lib.sh":    "greet() {\r\n echo hello\r\n}\r\n",
		"s/nobit.sh":  "echo hello\n",
	})
	for _, cmd := range []*platform.Cmd{platform.Command("s/outer.sh"), platform.Shell("s/outer.sh | cat"), platform.Shell("X=1 s/nobit.sh"), platform.Shell("echo \\\r\nhello\r\n")} {
		cmd.Dir = dir
		choice, err := cmd.Explain()
		require.NoError(t, err)
		require.Len(t, choice.Faults, 1, cmd.Args)
		out, err := cmd.Output(t.Context())
		require.NoError(t, err)
		require.Equal(t, "hello\n", string(out))
	}
}

func TestInstalledScriptsAreLeftToTheSystem(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"tool": "#!/bin/sh\nfalse && \"$HERE/plugin\"\n", "plugin": "#!/bin/sh\r\n"})
	choice, err := (&platform.Cmd{Args: []string{"./tool"}, Dir: dir}).Explain()
	require.NoError(t, err)
	require.Equal(t, platform.Interpreter, choice.Method)
	choice, err = (&platform.Cmd{Args: []string{"tool"}, Env: []string{"PATH=" + dir}}).Explain()
	require.NoError(t, err)
	require.Equal(t, platform.Native, choice.Method)
}

func TestOtherLanguages(t *testing.T) {
	for program, files := range map[string]map[string]string{
		"python3": {"a": "#!/usr/bin/env python3\r\nprint('ok')\r\n", "b.py": "\ufeffprint('ok')\n"},
		"perl":    {"c": "#!/opt/perl/bin/perl\nprint \"ok\\n\"\n", "d.pl": "print \"ok\\n\"\r\n"},
	} {
		need(t, program)
		dir := testenv.Dir(t, files)
		for name := range files {
			out, err := platform.Command(filepath.Join(dir, name)).Output(t.Context())
			require.NoError(t, err, name)
			require.Equal(t, "ok\n", string(out))
		}
	}
}

func TestContextKillsAProgram(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cmd := platform.Shell("echo started; exec sleep 1000")
	cmd.Stdout = cancelOnWrite(cancel)
	require.ErrorIs(t, cmd.Run(ctx), context.Canceled)
}

func TestExplainOnWindows(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"x.sh": "#!/bin/bash\nkubectl get ns | grep $BASHPID\n", "it's a.ps1": "1\n", "x.cmd": "@echo off\r\n"})
	for _, c := range []struct {
		args   []string
		method platform.Method
		fault  platform.FaultKind
		needs  []string
	}{
		{[]string{"./x.sh"}, platform.Embedded, platform.NotWindows, []string{"kubectl", "$BASHPID"}},
		{[]string{"/bin/bash", "-c", "true"}, platform.Embedded, platform.MissingProgram, nil},
		{[]string{"python3", "x.py"}, platform.Interpreter, platform.MissingProgram, []string{"py"}},
		{[]string{"cmd", "/C", `az x --name "a b"`}, platform.Interpreter, platform.Quoting, nil},
		{[]string{"powershell.exe", "it's a.ps1"}, platform.Interpreter, platform.Quoting, nil},
		{[]string{"bash", "-l", "-c", ":"}, "", platform.MissingProgram, nil},
		{[]string{"./x.cmd", "100%"}, "", platform.Quoting, nil},
	} {
		choice, err := (&platform.Cmd{Args: c.args, Dir: dir, Env: os.Environ()}).ExplainOn("windows")
		require.Equal(t, c.method == "", err != nil)
		require.Equal(t, c.method, choice.Method, c.args)
		require.Contains(t, kinds(choice), c.fault, c.args)
		require.Equal(t, c.needs, choice.Needs, c.args)
	}
}
