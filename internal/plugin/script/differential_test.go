//go:build linux

package script_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func healthyModule(t *testing.T, config string) string {
	return testenv.Dir(t, map[string]string{
		"main.tf": config,
		"report.sh": `#!/bin/sh
			echo chatter >&2
			encode() { base64 -w0; }
			printf '{"stdin": "%s", "args": "%s", "dir": "%s", "null": null}' "$(encode)" "$(printf '<%s>' "$0" "$@" | encode)" "${PWD##*/}"`,
		"sub/here.sh": "#!/bin/sh\necho '{}'\n",
	})
}

const healthyConfig = `
data "external" "plain" { program = ["${path.module}/report.sh"] }
data "external" "full" {
  program     = ["sh", null, "../report.sh", "", "a b", "it's \"é\"", "*"]
  query       = { text = "<a&b>\n☃", empty = "", absent = null, number = 1 }
  working_dir = "sub"
}
data "external" "null" { program = ["echo", "null"] }
data "external" "late" {
  program = ["./report.sh", terraform_data.a.output]
}
resource "terraform_data" "a" {
  input = "known late"
  provisioner "local-exec" {
    command     = "echo \"$0 $A $${B-unset} $${PWD##*/}\"; echo two >&2; env | grep -c PLUGIN; printf 'crlf\\r\\n\\nunended'"
    environment = { A = "a b", B = null }
    working_dir = "sub"
  }
  provisioner "local-exec" {
    command     = "an argument"
    interpreter = ["printf", "%s|%s|%s", "", null]
    quiet       = true
  }
  provisioner "local-exec" {
    command    = "exit 1"
    on_failure = continue
  }
}`

// side is an engine for one of the two implementations.
type side struct {
	*enginetest.Engine
	deployment tfsafe.Deployment
	stateFile  string
}

func sides(t *testing.T, binary testenv.Binary, source string) (stock, ours side) {
	newSide := func(mode tfsafe.Mode) side {
		s := side{enginetest.New(t, binary, withLauncher, withMode(mode)), deployment(source), filepath.Join(t.TempDir(), "state")}
		s.deployment.Backend = backend.Local(s.stateFile)
		return s
	}
	return newSide(tfsafe.Auto), newSide(tfsafe.Always)
}

// apply returns what the provisioners printed, and the resources in the state.
func (s side) apply(t *testing.T) (printed []string, resources any) {
	var log strings.Builder
	_, err := s.WithTerraform(t.Context(), s.deployment, func(tf *tfexec.Terraform, _ string) error {
		tf.SetStdout(&log)
		return tf.Apply(t.Context())
	})
	require.NoError(t, err)
	data, err := os.ReadFile(s.stateFile)
	require.NoError(t, err)
	var state struct{ Resources any }
	require.NoError(t, json.Unmarshal(regexp.MustCompile(`"id": ?"[0-9a-f-]{36}"`).ReplaceAll(data, []byte(`"id": ""`)), &state))
	return regexp.MustCompile(`\(local-exec\):.*`).FindAllString(log.String(), -1), state.Resources
}

func TestHealthyScriptsGiveTheSameAsStock(t *testing.T) {
	testenv.Mirror(t)
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		stock, ours := sides(t, binary, healthyModule(t, healthyConfig))
		wantPrinted, wantState := stock.apply(t)
		require.NotContains(t, stock.Notices(), "serving")
		require.Contains(t, wantPrinted, "(local-exec): /bin/sh a b unset sub")
		printed, state := ours.apply(t)
		require.Equal(t, 2, strings.Count(ours.Notices(), "serving"))
		require.Equal(t, wantPrinted, printed)
		require.Equal(t, wantState, state)

		for _, switched := range [][2]side{{stock, ours}, {ours, stock}} {
			plan := enginetest.New(t, binary, withLauncher, withMode(switched[0].Config.Scripts)).MustObserve(t, switched[1].deployment).Plan
			require.False(t, plan.HasChanges())
			require.Empty(t, plan.Drift)
		}
	})
}

// failures lists each error's place, summary and facts. The external provider's
// facts start at "Platform:" or "Program:", after an explanation in other words.
func (s side) failures(t *testing.T) (failures []string) {
	_, err := s.Deploy(t.Context(), s.deployment)
	failed, ok := errors.AsType[*exec.Error](err)
	require.True(t, ok, "%v", err)
	for _, d := range failed.Diagnostics {
		facts := d.Detail
		if !strings.Contains(d.Summary, "local-exec") {
			facts = regexp.MustCompile(`(?s)\n(Platform|Program): .*`).FindString(d.Detail)
		}
		failures = append(failures, fmt.Sprintf("%s:%d %s %s: %s", d.File, d.Line, d.Address, d.Summary, facts))
	}
	slices.Sort(failures)
	return failures
}

func TestFailuresAreTheSameAsStock(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	var externals, provisioners string
	for i, arguments := range []string{
		`program = ["sh", "-c", "echo 'it broke' >&2; exit 4"]`, `program = ["false"]`, `program = ["sh", "-c", "kill -9 $$"]`,
		`program = ["echo", "{\"n\": 1}"]`, `program = ["echo", "[]"]`, `program = ["true"]`, `program = ["", null]`,
		`program = ["no-such-program"]`, `program = ["./absent.sh"]`,
	} {
		externals += fmt.Sprintf("data \"external\" \"e%d\" {\n%s\n}\n", i, arguments)
	}
	for i, arguments := range []string{`command = "echo out; echo err >&2; exit 3"`, `command = ""`, `command = "seq 5000; no-such-program"`} {
		provisioners += fmt.Sprintf("resource \"terraform_data\" \"r%d\" {\nprovisioner \"local-exec\" {\n%s\n}\n}\n", i, arguments)
	}
	for config, count := range map[string]int{externals: 9, provisioners: 3, `data "external" "e" { program = [] }`: 1} {
		stock, ours := sides(t, testenv.Terraform(t), healthyModule(t, config))
		stock.Engine = enginetest.New(t, testenv.Terraform(t), withMode(tfsafe.Never))
		want := stock.failures(t)
		require.Len(t, want, count)
		require.Equal(t, want, ours.failures(t))
	}
}
