package e2e_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestMaxAgeSparesAPlanUntilSomethingIsDue(t *testing.T) {
	t.Parallel()
	engine := et.New(t, testenv.Terraform(t))
	dir := testenv.Dir(t, map[string]string{"app/main.tf": `
variable "path" {}
variable "password" { sensitive = true }
resource "local_file" "this" {
  filename = var.path
  content  = "made"
}
check "always" {
  assert {
    condition     = length(file("${path.module}/../notes.txt")) + length(file("data.txt")) == 0
    error_message = "a warning"
  }
}
output "path" { value = local_file.this.filename }
`, "app/data.txt": "one", "notes.txt": "one", "vars.tfvars": `password = "first-password"`})
	made, state := filepath.Join(dir, "made"), filepath.Join(t.TempDir(), "state")
	d := tfsafe.Deployment{
		ID: "app", Source: filepath.Join(dir, "app"), Backend: backend.Local(state), MaxAge: time.Hour, Diff: true,
		Vars: map[string]any{"path": made}, VarFiles: []string{filepath.Join(dir, "vars.tfvars")},
	}
	plans := func(d tfsafe.Deployment) bool {
		engine.Events()
		engine.MustDeploy(t, d)
		return slices.Contains(engine.Phases(), tfsafe.PhasePlan)
	}
	engine.MustDeploy(t, d)
	checked := engine.MustDeploy(t, d)
	require.Contains(t, engine.Phases(), tfsafe.PhasePlan, "an apply is no clean check")
	require.NotEmpty(t, checked.Warnings)
	assert.WithinDuration(t, time.Now(), checked.CheckedAt, 10*time.Minute)
	checked.Check = tfsafe.CheckRepeated
	assert.Equal(t, checked, engine.MustDeploy(t, d))
	assert.NotContains(t, engine.Phases(), tfsafe.PhasePlan)

	stored := filepath.Join(engine.Config.Dir, "runs", backend.Name("app"), "last-check.json")
	info, err := os.Stat(stored)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())

	write := func(name, content string) func() {
		return func() { testenv.WriteFiles(t, dir, map[string]string{name: content}) }
	}
	for name, change := range map[string]func(){
		"a file":            write("app/data.txt", "two"),
		"a file outside":    write("notes.txt", "two"),
		"a secret's value":  write("vars.tfvars", `password = "other-password"`),
		"the environment":   func() { d.Env = map[string]string{"API_TOKEN": "a-new-token"} },
		"a credential file": func() { d.CredentialFiles = map[string][]byte{"LOGIN": []byte("a-new-login")} },
		"the state": func() {
			data, err := os.ReadFile(state)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(state, []byte(strings.Replace(string(data), `"serial": `, `"serial": 1`, 1)), 0o600))
		},
		"the note of the check": func() { require.NoError(t, os.Truncate(stored, info.Size()/2)) },
	} {
		change()
		assert.True(t, plans(d), name)
		assert.False(t, plans(d), name)
	}
	for name, ask := range map[string]func(*tfsafe.Deployment){
		"a younger check": func(d *tfsafe.Deployment) { d.MaxAge = time.Nanosecond },
		"no MaxAge":       func(d *tfsafe.Deployment) { d.MaxAge = 0 },
		"an upgrade":      func(d *tfsafe.Deployment) { d.Upgrade = true },
	} {
		asking := d
		ask(&asking)
		assert.True(t, plans(asking), name)
	}

	require.NoError(t, os.Remove(made))
	require.False(t, plans(d), "drift goes unseen")
	assert.True(t, engine.MustObserve(t, d).Plan.HasChanges())
	assert.True(t, engine.MustDeploy(t, d).Plan.HasChanges(), "once it has been seen, the check no longer stands")

	shallow := d
	shallow.NoRefresh = true
	require.True(t, plans(shallow))
	require.True(t, plans(d), "a plan that has read nothing is no check")
	require.NoError(t, os.Remove(state))
	_, err = engine.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLost, err)
}
