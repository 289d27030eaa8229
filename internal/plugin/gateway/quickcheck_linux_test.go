package gateway_test

import (
	"io/fs"
	"os"
	"path/filepath"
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

func TestAQuickCheckGivesAFullPlansAnswer(t *testing.T) {
	t.Parallel()
	engine := et.New(t, testenv.Terraform(t))
	outside := testenv.Dir(t, map[string]string{"notes": "one"})
	made := filepath.Join(outside, "made")
	state := filepath.Join(outside, "state")
	d := et.Inline(`
variable "password" { sensitive = true }
resource "local_file" "this" {
  filename = "` + made + `"
  content  = var.password
}
resource "null_resource" "with_a_map" {
  triggers = { for i in range(20) : "key${i}" => file("` + outside + `/notes") }
}
check "always" {
  assert {
    condition     = local_file.this.id == ""
    error_message = "a warning"
  }
}
output "path" { value = local_file.this.filename }
`)
	d.Backend = backend.Local(state)
	d.Vars = map[string]any{"password": "a-long-password"}
	d.MaxAge = time.Hour
	d.Diff = true
	engine.MustDeploy(t, d)
	full := engine.MustObserve(t, d)
	require.Equal(t, tfsafe.CheckFull, full.Check)
	require.NotEmpty(t, full.Warnings)
	stored, err := os.ReadFile(state)
	require.NoError(t, err)

	engine.Events()
	quick := engine.MustObserve(t, d)
	assert.NotContains(t, engine.Phases(), tfsafe.PhasePlan)
	require.Equal(t, tfsafe.CheckQuick, quick.Check, engine.Log())
	assert.True(t, quick.CheckedAt.After(full.CheckedAt))
	full.Check = quick.Check
	full.CheckedAt = quick.CheckedAt
	assert.Equal(t, full, quick)
	assertFileHolds(t, state, string(stored))

	transcript := filepath.Join(engine.Config.Dir, "runs", backend.Name(d.ID), "transcript.sealed")
	info, err := os.Stat(transcript)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
	sealed, err := os.ReadFile(transcript)
	require.NoError(t, err)
	assert.NotContains(t, string(sealed), "ReadResource")

	for name, change := range map[string]func(*tfsafe.Deployment){
		"a younger plan":  func(d *tfsafe.Deployment) { d.MaxAge = time.Nanosecond },
		"fewer at a time": func(d *tfsafe.Deployment) { d.Parallelism = 1 },
		"damage":          func(*tfsafe.Deployment) { require.NoError(t, os.Truncate(transcript, info.Size()/2)) },
	} {
		changed := d
		change(&changed)
		assert.Equal(t, tfsafe.CheckFull, engine.MustObserve(t, changed).Check, name)
		changed.MaxAge = time.Hour
		require.Equal(t, tfsafe.CheckQuick, engine.MustObserve(t, changed).Check, name)
		engine.MustObserve(t, d)
	}

	testenv.WriteFiles(t, outside, map[string]string{"notes": "two"})
	assert.Equal(t, []string{"replace null_resource.with_a_map"}, et.Actions(engine.MustObserve(t, d).Plan.Changes))
	assert.NoFileExists(t, transcript)
	testenv.WriteFiles(t, outside, map[string]string{"notes": "one"})
	engine.MustObserve(t, d)
	require.FileExists(t, transcript)

	engine.Events()
	require.NoError(t, os.Remove(made))
	assert.Equal(t, []string{"create local_file.this"}, et.Actions(engine.MustObserve(t, d).Plan.Changes))
	assert.Contains(t, engine.Notices(), "terraform-provider-local has a new answer to the call ReadResource")
	assert.NoFileExists(t, made)
	assert.NotContains(t, engine.Log(), "a-long-password")
}

func TestNoCheckIsSparedOnceAPlanWouldWarnOrFail(t *testing.T) {
	t.Parallel()
	engine := et.New(t, testenv.Terraform(t))
	module := testenv.Dir(t, map[string]string{"main.tf": `output "one" { value = 1 }`})
	state := filepath.Join(t.TempDir(), "state")
	d := tfsafe.Deployment{ID: "test", Source: module, Backend: backend.Local(state), MaxAge: time.Hour}
	engine.MustDeploy(t, d)
	settle := func() {
		engine.MustDeploy(t, d)
		engine.MustObserve(t, d)
		require.Equal(t, tfsafe.CheckRepeated, engine.MustDeploy(t, d).Check)
		require.Equal(t, tfsafe.CheckQuick, engine.MustObserve(t, d).Check)
	}

	settle()
	mistyped := d
	mistyped.Vars = map[string]any{"unknown": 1}
	_, err := engine.Deploy(t.Context(), mistyped)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	_, err = engine.Observe(t.Context(), mistyped)
	et.RequireReason(t, tfsafe.ErrInvalid, err)

	settle()
	engine.Events()
	testenv.WriteFiles(t, module, map[string]string{"terraform.tfvars": "unknown = 1"})
	assert.NotEmpty(t, engine.MustObserve(t, d).Warnings)
	assert.Contains(t, engine.Notices(), "making a full plan, since the module, an input")

	settle()
	stored, err := os.ReadFile(state)
	require.NoError(t, err)
	edited := strings.Replace(string(stored), `"value": 1,`, `"value": 1, "sensitive": true,`, 1)
	require.NoError(t, os.WriteFile(state, []byte(edited), 0o600))
	assert.True(t, engine.MustObserve(t, d).Plan.HasChanges(), "the serial and the values are as before")
}

func assertFileHolds(t *testing.T, path, want string) {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(content))
}

func TestOneNoticeSaysWhyThereIsNoQuickCheck(t *testing.T) {
	t.Parallel()
	const script = `data "external" "this" { program = ["sh", "-c", "echo {}"] }`
	for reason, c := range map[string]struct {
		module string
		adjust func(*tfsafe.Config)
	}{
		"plantimestamp":               {`locals { now = plantimestamp() }`, func(*tfsafe.Config) {}},
		"the provider gateway is off": {`locals { one = 1 }`, func(c *tfsafe.Config) { c.Gateway = tfsafe.Never }},
		"tfsafe runs its scripts":     {script, func(c *tfsafe.Config) { c.Scripts = tfsafe.Always }},
	} {
		engine := et.New(t, testenv.Terraform(t), c.adjust)
		d := et.Inline(c.module)
		d.MaxAge = time.Hour
		for range 2 {
			assert.Equal(t, tfsafe.CheckFull, engine.MustObserve(t, d).Check, reason)
		}
		notices := engine.Notices()
		assert.Equal(t, 1, strings.Count(notices, "in place of a quick check"), notices)
		assert.Contains(t, notices, reason)
	}
}

func TestRepliesThatAlwaysDifferAreNotAskedForTwice(t *testing.T) {
	t.Parallel()
	engine := et.New(t, testenv.Terraform(t))
	runs := filepath.Join(t.TempDir(), "runs")
	d := et.Inline(`data "external" "token" { program = ["sh", "-c", "printf . >>$RUNS; printf '{\"token\": \"%s\"}' $(cat $RUNS)"] }`)
	d.Env = map[string]string{"RUNS": runs}
	d.MaxAge = time.Hour
	for _, total := range []int{1, 3, 5, 6} {
		assert.Equal(t, tfsafe.CheckFull, engine.MustObserve(t, d).Check)
		assertFileHolds(t, runs, strings.Repeat(".", total))
	}
	assert.Equal(t, 1, strings.Count(engine.Notices(), "keep finding differences"))
}

func TestAQuickCheckSeesAFileThatADataSourceHasRewritten(t *testing.T) {
	t.Parallel()
	engine := et.New(t, testenv.Terraform(t))
	outside := testenv.Dir(t, map[string]string{"source": "one", "copy": "one"})
	d := et.Inline(`
data "external" "copy" { program = ["sh", "-c", "cp ` + outside + `/source ` + outside + `/copy; echo {}"] }
output "copy" { value = "${data.external.copy.id}${file("` + outside + `/copy")}" }
`)
	d.MaxAge = time.Hour
	engine.MustDeploy(t, d)
	engine.MustObserve(t, d)
	require.Equal(t, tfsafe.CheckQuick, engine.MustObserve(t, d).Check, engine.Notices())
	testenv.WriteFiles(t, outside, map[string]string{"source": "two"})
	assert.Equal(t, tfsafe.CheckFull, engine.MustObserve(t, d).Check)
}
