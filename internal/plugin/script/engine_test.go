//go:build linux

package script_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// TestMain calls tfsafe.Main only in a plugin, so that an engine has no launcher
// unless a test gives it one.
func TestMain(m *testing.M) {
	if strings.HasPrefix(filepath.Base(os.Args[0]), "terraform-") {
		tfsafe.Main()
	}
	os.Exit(m.Run())
}

func withLauncher(config *tfsafe.Config) { config.Launcher, _ = os.Executable() }

func withMode(mode tfsafe.Mode) func(*tfsafe.Config) {
	return func(config *tfsafe.Config) { config.Scripts = mode }
}

func deployment(source string) tfsafe.Deployment {
	return tfsafe.Deployment{ID: "test", Source: source, Backend: backend.Local("")}
}

// dualScript is both an external program and, given arguments, a provisioner.
const dualScript = `set -euo pipefail
if [ $# -gt 0 ]; then
  echo "$1 $(basename "$0" .sh)" >> "$JOURNAL"
  exit
fi
eval "$(jq -r '@sh "TEXT=\(.text)"')"
jq -n --arg text "$TEXT" --arg name "$(basename "$0" .sh)" '{text: ($name + " " + $text)}'
`

// faultyModule has a script with each of the five faults, two modules down.
func faultyModule(t *testing.T) string {
	dir := testenv.Dir(t, map[string]string{
		"main.tf": `
			module "outer" { source = "./outer" }
			output "texts" { value = module.outer.texts }`,
		"outer/main.tf": `
			locals { names = ["crlf", "mark", "noshebang", "nobit", "nobash"] }
			module "inner" {
			  source = "./inner"
			  count  = length(local.names)
			  name   = local.names[count.index]
			}
			output "texts" { value = module.inner[*].text }`,
		"outer/inner/main.tf": `
			variable "name" {}
			locals { script = "${path.module}/scripts/${var.name}.sh" }
			data "external" "read" {
			  program = concat([local.script], [""])
			  query   = { text = "it's \"here\"" }
			}
			resource "terraform_data" "act" {
			  input = local.script
			  provisioner "local-exec" { command = "${local.script} create" }
			  provisioner "local-exec" {
			    when    = destroy
			    command = "${self.input} destroy"
			  }
			}
			output "text" { value = data.external.read.result.text }`,
		"outer/inner/scripts/crlf.sh":      strings.ReplaceAll("#!/bin/bash\n"+dualScript, "\n", "\r\n"),
		"outer/inner/scripts/mark.sh":      "\ufeff#!/bin/bash\n" + dualScript,
		"outer/inner/scripts/noshebang.sh": strings.Replace(dualScript, "o pipefail", "", 1), // sh may get to run it
		"outer/inner/scripts/nobit.sh":     "#!/usr/bin/env bash\n" + dualScript,
		"outer/inner/scripts/nobash.sh":    "#!/no/such/bin/bash\n" + dualScript,
	})
	for name, mode := range map[string]os.FileMode{"mark": 0o755, "noshebang": 0o755, "nobit": 0o644} {
		require.NoError(t, os.Chmod(filepath.Join(dir, "outer/inner/scripts", name+".sh"), mode))
	}
	return dir
}

func deployAndDestroyFaultyModule(t *testing.T, binary testenv.Binary) {
	engine, d := enginetest.New(t, binary, withLauncher), deployment(faultyModule(t))
	journal := filepath.Join(t.TempDir(), "journal")
	d.Env = map[string]string{"JOURNAL": journal}
	each := func(format string) (texts []string) {
		for _, name := range []string{"crlf", "mark", "noshebang", "nobit", "nobash"} {
			texts = append(texts, fmt.Sprintf(format, name))
		}
		return texts
	}

	result := engine.MustDeploy(t, d)
	require.Equal(t, each(`%s it's "here"`), enginetest.Output[[]string](t, result, "texts"))
	require.Empty(t, result.Warnings)
	notices := engine.Notices()
	require.Contains(t, notices, "serving external in place of the stock plugin: module.outer.module.inner.data.external.read (outer/inner/main.tf:5)")
	require.Contains(t, notices, "serving local-exec")

	engine.MustDestroy(t, d)
	lines, err := os.ReadFile(journal)
	require.NoError(t, err)
	require.ElementsMatch(t, append(each("create %s"), each("destroy %s")...), strings.Split(strings.TrimSpace(string(lines)), "\n"))
}

func TestFaultyScriptsDeploy(t *testing.T) {
	testenv.Mirror(t)
	testenv.EachProduct(t, deployAndDestroyFaultyModule)
}

// The test starts itself again in a namespace of its own, and there hides every
// directory of programs.
func TestFaultyScriptsDeployWithNoShell(t *testing.T) {
	binaries := []testenv.Binary{testenv.Terraform(t), testenv.OpenTofu(t)}
	if os.Getenv("IN_NAMESPACE") == "" {
		t.Parallel()
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		cmd.Env = append(os.Environ(), "IN_NAMESPACE=1", "PATH=/usr/bin:/bin")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if cmd.Process == nil {
			testenv.Missing(t, "user namespaces")
		}
		require.NoError(t, err, string(out))
		require.Contains(t, string(out), "--- PASS: "+t.Name())
		return
	}
	for _, dir := range []string{"/usr/bin", "/bin"} {
		require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, ""))
	}
	require.NoFileExists(t, "/bin/sh")
	for _, binary := range binaries {
		deployAndDestroyFaultyModule(t, binary)
	}
}

func TestWithoutALauncher(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	engine := enginetest.New(t, testenv.Terraform(t))
	d := deployment(testenv.Dir(t, map[string]string{
		"main.tf": `resource "terraform_data" "a" {
			  provisioner "local-exec" { command = "${path.module}/x.sh" }
			}`,
		"x.sh": "#!/bin/sh\r\n",
	}))
	result, err := engine.Deploy(t.Context(), d)
	enginetest.RequireReason(t, tfsafe.ErrNoInterpreter, err)
	require.EqualError(t, err, "Terraform cannot start terraform_data.a (main.tf:2), where ./x.sh has CRLF line ends: "+
		"call tfsafe.Main() first in main, or set Config.Launcher to the tfsafe command")
	require.Nil(t, result.Plan, "nothing should be created and then tainted")

	// Where the scan only suspects, Terraform gets its chance.
	_, err = engine.Deploy(t.Context(), deployment(faultyModule(t)))
	enginetest.RequireReason(t, tfsafe.ErrNoInterpreter, err)
	require.ErrorContains(t, err, "outer/inner/scripts/crlf.sh has CRLF line ends")
	require.ErrorContains(t, err, "tfsafe.Main()")

	engine.MustDeploy(t, deployment(testenv.Dir(t, map[string]string{
		"main.tf": `data "external" "a" { program = [lower(timestamp()) == "" ? "" : "echo", "{}"] }`, "unused.sh": "#!/bin/sh\r\n",
	})))
	require.Contains(t, engine.Notices(), "there is no launcher")
}

func TestWhatCannotRunIsTerminal(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	engine := enginetest.New(t, testenv.Terraform(t), withLauncher)
	_, err := engine.Deploy(t.Context(), deployment(testenv.Dir(t, map[string]string{
		"main.tf": `data "external" "a" { program = ["./x.sh"] }`, "x.sh": "#!/usr/bin/env no-such-language\n",
	})))
	enginetest.RequireReason(t, tfsafe.ErrNoInterpreter, err)
	require.ErrorContains(t, err, "no-such-language")
}

func TestMappedInterpreterIsUsed(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	engine := enginetest.New(t, testenv.Terraform(t), withLauncher, func(config *tfsafe.Config) {
		config.Interpreters = map[string][]string{".data": {"cat"}}
	})
	d := deployment(testenv.Dir(t, map[string]string{
		"main.tf": `
			data "external" "a" { program = ["${path.module}/x.data"] }
			output "k" { value = data.external.a.result.k }`,
		"x.data": `{"k": "v"}`,
	}))
	d.ModuleName = "child"
	require.Equal(t, "v", enginetest.Output[string](t, engine.MustDeploy(t, d), "k"))
}

func TestCancelingStopsAProvisioner(t *testing.T) {
	t.Parallel()
	pidFile := filepath.Join(t.TempDir(), "pid")
	engine := enginetest.New(t, testenv.Terraform(t), withLauncher, withMode(tfsafe.Always), func(c *tfsafe.Config) { c.Grace = time.Hour })
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := engine.Deploy(ctx, enginetest.Inline(`resource "terraform_data" "a" {
			provisioner "local-exec" { command = "echo $$ > `+pidFile+`; exec sleep 3000" }
		}`))
		done <- err
	}()
	var pid []byte
	require.Eventually(t, func() bool {
		pid, _ = os.ReadFile(pidFile)
		return len(pid) > 0
	}, 3*time.Minute, 20*time.Millisecond)
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	require.NoDirExists(t, "/proc/"+strings.TrimSpace(string(pid)))
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	dir := testenv.Dir(t, map[string]string{
		"main.tf": `module "child" { source = "./child" }
			variable "token" { sensitive = true }
			data "external" "secret" { program = ["./${var.token}"] }`,
		"child/main.tf": `data "external" "healthy" { program = ["${path.module}/ok.sh"] }
			data "external" "crlf" { program = ["${path.module}/crlf.sh"] }
			data "external" "computed" { program = [data.external.healthy.result.x] }`,
		"child/ok.sh": "#!/bin/sh\ntouch \"$MARK\"\n", "child/crlf.sh": "#!/bin/sh\r\n",
	})
	d, mark := deployment(dir), filepath.Join(t.TempDir(), "ran")
	d.Vars, d.Env = map[string]any{"token": "hunter2-hunter2"}, map[string]string{"MARK": mark}
	examine := func(engine *enginetest.Engine, goos string) (verdicts []string) {
		findings, err := engine.Doctor(t.Context(), d, tfsafe.DoctorOptions{OS: goos})
		require.NoError(t, err)
		require.NotContains(t, fmt.Sprint(findings), "hunter2")
		for _, f := range findings {
			verdicts = append(verdicts, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %d %s", f.Health, f.Subject, f.File, f.Line, f.Method)), " "))
		}
		return verdicts
	}
	engine := enginetest.New(t, testenv.Terraform(t), withLauncher)
	require.Equal(t, []string{
		"ok binary 0", "ok module 0", "ok provider 0", "ok backend 0", "fault external main.tf 3",
		"ok external child/main.tf 1 native", "handled external child/main.tf 2 interpreter", "unknown external child/main.tf 3",
	}, examine(engine, ""))
	require.Contains(t, examine(engine, "windows"), "handled external child/main.tf 1 embedded")
	require.NoFileExists(t, mark)

	broken := enginetest.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
		c.Dir, c.Install.From, c.Install.ProviderMirrors = t.TempDir(), "", nil
	})
	require.Subset(t, examine(broken, ""), []string{"fault binary 0", "fault provider 0", "unknown backend 0", "fault external child/main.tf 2 interpreter"})
}
