package localexec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestWindowsKeepsCmdUnlessItCannotBeMeant(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"bin/tool": "\ufeff#!/bin/sh\n", "bin/x.cmd": "@echo off\r\n"})
	for command, want := range map[string]string{
		`dir C:\ & echo %OS%`: "cmd", "bin/x.cmd": "cmd", "echo x.sh": "cmd", "bash.exe x.sh": "cmd", "shutdown /r": "cmd", "": "cmd",
		"bash x.sh": "sh", "sh x.sh": "sh", "/bin/bash x.sh": "sh", "/usr/bin/env bash -e x": "sh",
		"./x.sh a": "sh", `cd a && "b c/x.sh"`: "sh", "bin/tool": "sh", "PATH=/a:$PATH\r\ngcloud info\r\n": "sh",
	} {
		args, switched := Provisioner{Command: command, Dir: dir}.Args("windows", false)
		require.Equal(t, want, args[0], command)
		require.Equal(t, want == "sh", switched)
		require.Equal(t, command, args[2])
	}

	args, _ := Provisioner{Command: `.\s\x.sh a\ b`}.Args("windows", false)
	require.Equal(t, []string{"sh", "-c", `./s/x.sh a\ b`}, args)
	args, _ = Provisioner{Command: "mkdir -p a"}.Args("windows", true)
	require.Equal(t, []string{"sh", "-c", "mkdir -p a"}, args)
	args, _ = Provisioner{Command: "x.sh", Interpreter: []string{"pwsh", "-c"}}.Args("windows", true)
	require.Equal(t, []string{"pwsh", "-c", "x.sh"}, args)
}
