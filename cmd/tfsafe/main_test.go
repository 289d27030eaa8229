package main

import (
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rogpeppe/go-internal/testscript"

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
func TestWithTerraform(t *testing.T) {
	terraform, mirror := testenv.Terraform(t), testenv.Mirror(t)
	examples, _ := filepath.Abs("../../examples")
	testscript.Run(t, testscript.Params{Dir: "testdata/real", Cmds: commands, Setup: func(env *testscript.Env) error {
		env.Setenv("PATH", filepath.Dir(terraform.Path)+string(filepath.ListSeparator)+env.Getenv("PATH"))
		env.Setenv("CHECKPOINT_DISABLE", "1")
		env.Setenv("TF_CLI_CONFIG_FILE", os.DevNull)
		env.Setenv("MIRROR", mirror)
		env.Setenv("EXAMPLES", examples)
		env.Setenv("XDG_DATA_HOME", env.WorkDir)
		return nil
	}})
}

var commands = map[string]func(*testscript.TestScript, bool, []string){
	// exits CODE COMMAND...
	"exits": func(ts *testscript.TestScript, _ bool, args []string) {
		code := 0
		if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
			code = exit.ExitCode()
		}
		if strconv.Itoa(code) != args[0] {
			ts.Fatalf("the exit code is %d", code)
		}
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
