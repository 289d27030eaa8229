//go:build linux && wine

package script_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/plugin/script"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// throughWine places the Windows build as a plugin, and returns a script that
// Terraform for Linux can start in its place.
func throughWine(t *testing.T, name string, role launcher.Role) string {
	build := os.Getenv("TFSAFE_WINDOWS_BUILD")
	require.FileExists(t, build, "run scripts/wine.sh")
	placed, err := launcher.Place(build, t.TempDir(), name, role, script.Settings{})
	require.NoError(t, err)
	require.NoError(t, os.Remove(placed))
	data, err := os.ReadFile(build)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(placed+".exe", data, 0o755))
	return fmt.Sprintf("#!/bin/sh\nPLUGIN_MIN_PORT=10000 PLUGIN_MAX_PORT=25000 exec wine '%s.exe'\n", placed)
}

func TestTerraformDrivesTheWindowsPluginsThroughWine(t *testing.T) {
	provider := testenv.Dir(t, map[string]string{
		"terraform-provider-external": throughWine(t, "terraform-provider-external", script.ExternalRole),
	})
	dir := testenv.Dir(t, map[string]string{
		".terraform/plugins/linux_" + runtime.GOARCH + "/terraform-provisioner-local-exec": throughWine(t, "terraform-provisioner-local-exec", script.LocalExecRole),

		"cli.tfrc": fmt.Sprintf(`provider_installation {
			  dev_overrides { "hashicorp/external" = %q }
			}`, provider),
		"main.tf": `
			data "external" "env" {
			  program = ["${path.module}/scripts/check_env.sh"]
			  query   = { text = "it's here" }
			}
			resource "terraform_data" "a" {
			  provisioner "local-exec" { command = "${path.module}/scripts/note.sh 'a b'" }
			  provisioner "local-exec" { command = "bash ${path.module}/scripts/count.sh" }
			  provisioner "local-exec" { command = "sh scripts\\count.sh" }
			  provisioner "local-exec" { command = "/bin/bash scripts/count.sh" }
			  provisioner "local-exec" { command = "echo \"%OS%\">cmd.txt" }
			  provisioner "local-exec" {
			    when        = destroy
			    interpreter = ["/bin/bash", "-c"]
			    command     = "rm note.txt"
			  }
			}
			output "result" { value = data.external.env.result }`,
		"scripts/check_env.sh": "#!/bin/bash\r\njq --arg os \"$OSTYPE\" '{text, $os}'\r\n",
		"scripts/count.sh":     "printf x >> count.txt\n",
		"scripts/note.sh":      "#!/bin/bash\necho \"$1\" > note.txt\n",
	})
	terraform := func(args ...string) []byte {
		cmd := exec.Command(testenv.Terraform(t).Path, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "cli.tfrc"), "CHECKPOINT_DISABLE=1")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, string(out))
		return out
	}

	terraform("apply", "-auto-approve", "-no-color")
	var result map[string]string
	require.NoError(t, json.Unmarshal(terraform("output", "-json", "result"), &result))
	require.Equal(t, map[string]string{"text": "it's here", "os": "msys"}, result)
	for name, want := range map[string]string{"note.txt": "a b\n", "count.txt": "xxx", "cmd.txt": "\"Windows_NT\"\r\n"} {
		got, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
	terraform("destroy", "-auto-approve", "-no-color")
	require.NoFileExists(t, filepath.Join(dir, "note.txt"))
}
