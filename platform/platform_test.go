package platform_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/platform"
)

// TestMain lets the test binary stand for a program that prints its arguments.
func TestMain(m *testing.M) {
	if os.Getenv("PRINT_ARGS") != "" {
		_ = json.NewEncoder(os.Stdout).Encode(os.Args[1:])
		return
	}
	os.Exit(m.Run())
}

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		testenv.Missing(t, program)
	}
}

func self(t *testing.T) string {
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

func kinds(choice platform.Choice) (found []platform.FaultKind) {
	for _, f := range choice.Faults {
		found = append(found, f.Kind)
	}
	return found
}

// bare returns a line for the embedded shell, with no program to be found.
func bare(t *testing.T, line string) *platform.Cmd {
	return &platform.Cmd{Args: []string{"bash", "-c", line}, Dir: t.TempDir(), Env: []string{}, EmbeddedShell: true}
}

var awkwardArguments = []string{"", "two words", `it's "quoted"`, "*.json", `back\slash\`, "$HOME", "-x", "é☃", "a\nb", "/subscriptions/x"}

const echoScript = `printf '<%s>' "$@"
cat "$(dirname "${BASH_SOURCE[0]}")/neighbour" -
echo complaint >&2
exit 3
`

func utf16(text string) string {
	out := []byte{0xff, 0xfe}
	for _, c := range []byte(text) {
		out = append(out, c, 0)
	}
	return string(out)
}

type faultyScript struct {
	text  string
	mode  os.FileMode
	fault platform.FaultKind
}

var faultyScripts = map[string]faultyScript{
	"crlf":        {strings.ReplaceAll("#!/bin/bash\n"+echoScript, "\n", "\r\n"), 0o755, platform.CRLF},
	"crlf body":   {"#!/bin/bash\n" + strings.ReplaceAll(echoScript, "\n", "\r\n"), 0o755, platform.CRLF},
	"mark":        {"\ufeff#!/bin/bash\n" + echoScript, 0o755, platform.ByteOrderMark},
	"utf-16":      {utf16("#!/bin/bash\n" + echoScript), 0o755, platform.ByteOrderMark},
	"no shebang":  {"# caf\xe9\n" + echoScript, 0o755, platform.NoShebang},
	"no bit":      {"#!/usr/bin/env -S A='b c' bash -e\n" + echoScript, 0o644, platform.NoExecuteBit},
	"no bash":     {"#!/no/such/bin/bash\n" + echoScript, 0o755, platform.MissingProgram},
	"env options": {"#!/usr/bin/env bash -e\n" + echoScript, 0o644, platform.NoExecuteBit},
}

func (s faultyScript) write(t *testing.T) (dir string) {
	dir = testenv.Dir(t, map[string]string{"it's here/neighbour": "beside;"})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "it's here", "x.sh"), []byte(s.text), s.mode))
	return dir
}

func requireEchoes(t *testing.T, cmd *platform.Cmd) {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Args = append(cmd.Args, awkwardArguments...)
	cmd.Stdin, cmd.Stderr = strings.NewReader("in\r\n\x00put"), &stderr
	out, err := cmd.Output(t.Context())
	var exit *platform.ExitError
	require.ErrorAs(t, err, &exit)
	require.Equal(t, "complaint\n", stderr.String())
	require.Equal(t, 3, exit.Code)
	require.Equal(t, "<"+strings.Join(awkwardArguments, "><")+">beside;in\r\n\x00put", string(out))
}

func TestFaultyScriptsRunInTheEmbeddedShell(t *testing.T) {
	for name, script := range faultyScripts {
		t.Run(name, func(t *testing.T) {
			requireEchoes(t, &platform.Cmd{Args: []string{"it's here/x.sh"}, Dir: script.write(t), Env: []string{}, EmbeddedShell: true})
		})
	}
}

func TestAScriptThatCannotBeReadWholeIsNotRun(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{
		"damaged.sh": utf16("echo a") + "\x3d\xd8", "large.sh": "echo a\n" + strings.Repeat("\n", 16<<20),
	})
	for want, commands := range map[string][]string{
		"damaged UTF-16": {"bash damaged.sh", "bash <damaged.sh", ". ./damaged.sh"},
		"16 MiB":         {"bash <large.sh", ". ./large.sh"},
	} {
		for _, command := range commands {
			var stderr strings.Builder
			cmd := platform.Cmd{Args: []string{"bash", "-c", command}, Dir: dir, Env: []string{}, Stderr: &stderr, EmbeddedShell: true}
			out, err := cmd.Output(t.Context())
			require.Error(t, err, command)
			require.Contains(t, err.Error()+stderr.String(), want, command)
			require.Empty(t, out, command)
		}
	}
}

func TestEmbeddedShellFailsClosed(t *testing.T) {
	gaps := map[string]string{
		"frobnicate":                   "frobnicate",
		"grep -P x":                    "grep -P",
		`grep '\(a\)\1'`:               `\1`,
		"sed y/a/b/":                   "y/a/b/",
		"sort -V":                      "sort -V",
		"head -c 1K":                   "1K",
		"date -d yesterday":            "yesterday",
		"jq --stream .":                "--stream",
		"jq -n no_such_function":       "no_such_function",
		`jq -n '"a" | test("a(?=b)")'`: "pattern",
		"printf %q a":                  "%q",
		"read -t 1 x":                  "read -t",
		"cat /dev/fd/3 3</dev/null":    "descriptor above 2",
		"echo x >&4":                   ">&4",
		"declare -l n":                 "declare -l",
		"echo $BASHPID":                "BASHPID",
		"echo $((1/0))":                "1/0",
		"readonly r=1; r=2":            "read-only",
		"x=1; echo ${x@P}":             "@P",
		"alias a=b":                    "alias",
		"trap : DEBUG":                 "DEBUG",
		"{ trap : TERM; : >up; sleep 9; } & until [ -e up ]; do :; done; kill $!": "has set a trap",
		`sh -ec 'f() { trap "echo \$1" EXIT; false; }; f a'`:                      "$1 in an EXIT trap",
		"kill $$":                                   "kill",
		`sh -c 'echo "a\nb"'`:                       "echo with a backslash",
		"y=$(set -x; { :; } 2>&1)":                  "set -x",
		"LANG=de_DE.UTF-8; [[ a < B ]]":             "de_DE",
		`printf 'a\nB\n' | LANG=de_DE.UTF-8 sort`:   "de_DE",
		"echo é | LC_ALL=C grep -q '^.$'":           "not ASCII",
		"A=1 B=2 jq -n env":                         "order",
		"jq -n 'try (1 | keys) catch .'":            "wording",
		`jq -n 'try ("a" | test("(?=a)")) catch 1'`: "pattern",
		`jq -n '"a\n" | test("a$")'`:                "line break",
		"echo 007 | jq .":                           "007",
		`r='\d'; [[ 1 =~ $r ]]`:                     `\d`,
		"set -k":                                    "set -k",
		"shopt -s failglob":                         "failglob",
		"ulimit -n":                                 "ulimit",
		"umask 077":                                 "umask",
		"eval 'echo 5<>x'":                          "<>",
		"echo x | xargs frobnicate":                 "frobnicate",
		"sh -c frobnicate":                          "frobnicate",
	}
	forms := []string{"%s", "if %s; then :; fi", "x=$(%s)", "(%s) 2>/dev/null || true", "echo a | { %s; } | cat", "{ %s; } & wait"}
	for line, named := range gaps {
		for _, form := range forms {
			script := "trap 'echo trapped' EXIT; " + fmt.Sprintf(form, line) + "\necho went on"
			out, err := bare(t, script).Output(t.Context())
			require.ErrorIs(t, err, platform.ErrNoInterpreter, script)
			require.ErrorContains(t, err, named)
			require.Empty(t, string(out), script)
		}
	}
	require.ErrorContains(t, bare(t, "echo 'a").Run(t.Context()), "cannot parse")
	require.ErrorContains(t, bare(t, "echo 'sh x' > x; sh x").Run(t.Context()), "without end")
}

// These are ordinary on Unix, and each needs help on Windows.
func TestEmbeddedShellHidesTheSystem(t *testing.T) {
	for line, want := range map[string]string{
		`PATH=; path=a; Foo=1; FOO=2; read -r foo <<< 3; echo $path $Foo $FOO $((foo+Foo)) "[$PATH]"`:                             "a 1 2 4 []\n",
		`f=/tmp/tfsafe-$$; echo a > $f; [ -f $f ] && [[ -s $f ]] && cat $f; rm $f; [ ! -e $f ]`:                                   "a\n",
		`f=$(mktemp); echo b > "$f"; cd "$(dirname "$f")"; cat "$(basename "$f")"; rm "$f"`:                                       "b\n",
		`mkdir bin; echo 'echo c' > bin/t; chmod +x bin/t; PATH=$PWD/bin:$PATH; [ -x bin/t ] && t`:                                "c\n",
		`[ -x "$(command -v jq)" ] && [[ -f $(which sed) ]] && "$(type -P jq)" -n 1; [ -x "$(command -v aws)" ] || cat <(echo 2)`: "1\n2\n",
		`while read -r x; do echo "d$x"; done < <(seq 2); echo no 2>/dev/null >/dev/stderr`:                                       "d1\nd2\n",
		`printf 'e=1\r\n' > lib; . ./lib; eval "$(echo '{"a":"it'\''s"}' | jq -r '@sh "A=\(.a)"')"; echo "$e$A"`:                  "1it's\n",
	} {
		out, err := bare(t, line).Output(t.Context())
		require.NoError(t, err, line)
		require.Equal(t, want, string(out), line)
	}
}

func printedArguments(t *testing.T, cmd *platform.Cmd) (args []string) {
	t.Helper()
	cmd.Env = append(append(os.Environ(), cmd.Env...), "PRINT_ARGS=1")
	out, err := cmd.Output(t.Context())
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, &args), string(out))
	return args
}

func TestProgramsGetTheirArgumentsExactly(t *testing.T) {
	cmd := platform.Command(self(t), awkwardArguments...)
	require.Equal(t, awkwardArguments, printedArguments(t, cmd))
	choice, err := cmd.Explain()
	require.NoError(t, err)
	require.Equal(t, platform.Choice{Method: platform.Native, Program: self(t)}, choice)

	cmd = &platform.Cmd{Args: append([]string{"sh", "-c", `"$0" "$@"`, self(t)}, awkwardArguments...), EmbeddedShell: true}
	require.Equal(t, awkwardArguments, printedArguments(t, cmd))
}

func TestMappedInterpreters(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"x.rb": "puts 1\n", "it's a.ps1": "1\n"})
	mapped := map[string][]string{".rb": {self(t), "-w"}, "pwsh": {self(t)}}
	require.Equal(t, []string{"-w", "./x.rb", "a"}, printedArguments(t, &platform.Cmd{Args: []string{"./x.rb", "a"}, Dir: dir, Interpreters: mapped}))
	require.Equal(t, []string{"-NoProfile", "-NonInteractive", "-File", "./it's a.ps1"},
		printedArguments(t, &platform.Cmd{Args: []string{"./it's a.ps1"}, Dir: dir, Interpreters: mapped}))
}

func TestWhatCannotStartIsNamed(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"x.py": "print(1)\n", "loop": "#!./loop\n"})
	for program, named := range map[string]string{"./x.py": "python3", "./absent.sh": "absent.sh", "nowhere": "nowhere", "./loop": "loop"} {
		cmd := platform.Cmd{Args: []string{program}, Dir: dir, Env: []string{}}
		choice, explained := cmd.Explain()
		require.Empty(t, choice.Method)
		require.ErrorIs(t, explained, platform.ErrNoInterpreter)
		require.ErrorContains(t, explained, named)
		require.EqualError(t, cmd.Run(t.Context()), explained.Error())
	}
	require.ErrorIs(t, new(platform.Cmd).Run(t.Context()), platform.ErrInvalid)
}

// cancelOnWrite ends a context once the command has shown that it runs.
type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestContextEndsTheEmbeddedShell(t *testing.T) {
	for _, line := range []string{"sleep 1000", "while :; do :; done", "cat", "jq -n 'last(range(infinite))'"} {
		ctx, cancel := context.WithCancel(t.Context())
		stdin, feed := io.Pipe()
		cmd := bare(t, "echo started; "+line)
		cmd.Stdin, cmd.Stdout = stdin, cancelOnWrite(cancel)
		require.ErrorIs(t, cmd.Run(ctx), context.Canceled, line)
		require.NoError(t, feed.Close())
	}
}
