package main

import (
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	tfsafe.Main()
	testscript.Main(m, map[string]func(){"tfsafe": main})
}

func TestWithoutTerraform(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/plain", Cmds: commands})
}

// These scripts find Terraform on PATH, and the providers in $MIRROR.
func TestWithTerraform(t *testing.T) { runScripts(t, "testdata/real", testenv.Terraform(t)) }

func TestWithEachProduct(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) { runScripts(t, "testdata/both", binary) })
}

func runScripts(t *testing.T, dir string, binary testenv.Binary) {
	mirror := testenv.Mirror(t)
	examples, _ := filepath.Abs("../../examples")
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: commands, Setup: func(env *testscript.Env) error {
		env.Setenv("PATH", filepath.Dir(binary.Path)+string(filepath.ListSeparator)+env.Getenv("PATH"))
		env.Setenv("CHECKPOINT_DISABLE", "1")
		env.Setenv("TF_CLI_CONFIG_FILE", os.DevNull)
		env.Setenv("MIRROR", mirror)
		env.Setenv("PRODUCT", binary.Product)
		env.Setenv("VERSION", binary.Version)
		env.Setenv("BINARY", binary.Path)
		env.Setenv("EXAMPLES", examples)
		env.Setenv("XDG_DATA_HOME", env.WorkDir)
		return nil
	}})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
}

var commands = map[string]func(*testscript.TestScript, bool, []string){
	// exits CODE COMMAND...
	"exits": exits,
	// tf CODE ARGS... runs tfsafe with the binary under test.
	"tf": func(ts *testscript.TestScript, _ bool, args []string) {
		exits(ts, false, slices.Concat(args[:1], []string{"tfsafe"}, args[1:], []string{
			"--product", ts.Getenv("PRODUCT"), "--version", ts.Getenv("VERSION"), "--from", ts.Getenv("BINARY"), "--provider-mirror", ts.Getenv("MIRROR"),
		}))
	},
	// capture NAME PATTERN sets a variable to the pattern's group in standard output.
	"capture": func(ts *testscript.TestScript, _ bool, args []string) {
		match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
		if match == nil {
			ts.Fatalf("no match for %s", args[1])
		}
		ts.Setenv(args[0], match[1])
	},
	// powershell FILE saves it again as Windows PowerShell's > would.
	"powershell": func(ts *testscript.TestScript, _ bool, args []string) {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n"))) {
			data = binary.LittleEndian.AppendUint16(data, unit)
		}
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
	},
}

func TestColourFollowsTheSigns(t *testing.T) {
	assert.Equal(t, "Changes:\n\x1b[35m  -/+ a\x1b[0m\n\x1b[31m            - x\x1b[0m\n              - y\n", inColour("Changes:\n  -/+ a\n            - x\n              - y\n"))
}
