package recipe_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/examples/recipe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/outputs"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

func TestMain(m *testing.M) {
	tfsafe.Main()
	m.Run()
}

const redis = `
variable "context" {}
variable "size" { type = number }
resource "terraform_data" "cache" {
  triggers_replace = [path.module, var.size, var.context.resource.name]
}
output "result" {
  value     = { values = { id = terraform_data.cache.id }, secrets = { password = "hunter2" } }
  sensitive = true
}
output "undeclared" { value = { deep = [sensitive("x")] } }
`

func TestAStateFromTerraformExecIsAdoptedUnchanged(t *testing.T) {
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		repo, server := testenv.Dir(t, map[string]string{"recipes/redis/main.tf": redis}), tfsafetest.NewStateServer(t)
		for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Add"}} {
			output, err := exec.Command("git", append([]string{"-C", repo}, args...)...).CombinedOutput()
			require.NoError(t, err, "%s", output)
		}
		request := request
		request.Recipe.Source = "git::file://" + repo + "//recipes/redis"

		// The root module that such engines generate.
		root, err := json.Marshal(map[string]any{
			"terraform": map[string]any{"backend": map[string]any{"http": server.Backend("redis").Settings}},
			"module":    map[string]any{"default": map[string]any{"source": request.Recipe.Source, "size": 2, "context": request.Context}},
			"output":    map[string]any{"result": map[string]any{"value": "${module.default.result}", "sensitive": true}},
		})
		require.NoError(t, err)
		dir := testenv.Dir(t, map[string]string{"main.tf.json": string(root), "cli.tfrc": "disable_checkpoint = true"})
		tf, err := tfexec.NewTerraform(dir, binary.Path)
		require.NoError(t, err)
		require.NoError(t, tf.SetEnv(map[string]string{"PATH": os.Getenv("PATH"), "TF_CLI_CONFIG_FILE": filepath.Join(dir, "cli.tfrc"), "CHECKPOINT_DISABLE": "1"}))
		require.NoError(t, tf.Init(t.Context()))
		require.NoError(t, tf.Apply(t.Context()))
		written, err := outputs.Parse(server.State("redis"))
		require.NoError(t, err)

		terraform := et.New(t, binary)
		engine := recipe.Engine{Terraform: terraform, Backend: server.Backend("redis")}
		output, err := engine.Execute(t.Context(), request)
		require.NoError(t, err)
		for _, event := range terraform.Events() {
			assert.NotEqual(t, tfsafe.EventResource, event.Kind, "%v", event.Resource)
		}
		before, _ := outputs.Get[string](written, "result.values.id")
		after, err := outputs.Get[string](output.Values, "id")
		require.NoError(t, err)
		assert.Equal(t, before, after)
		_, sensitive := output.Others.Split()
		assert.Equal(t, []string{"undeclared"}, sensitive.Names())

		require.NoError(t, os.RemoveAll(repo))
		require.NoError(t, engine.Delete(t.Context(), request))
		assert.Empty(t, server.State("redis"))
	})
}
