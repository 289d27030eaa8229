package exec_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestApplyGetsWhatItsVersionTakes(t *testing.T) {
	testenv.Unix(t)
	for _, test := range []struct {
		version         string
		tofu, ephemeral bool
		want            string
	}{
		{"1.14.9", false, false, ""},
		{"1.14.9", false, true, "-var-file=vars.json"},
		{"", true, false, "-var-file=vars.json"},
		{"1.10.7", true, false, ""},
		{"1.10.7", true, true, "autoloaded"},
		{"1.12.0-rc1", true, false, "-var-file=vars.json -suppress-forget-errors"},
	} {
		dir := testenv.Dir(t, map[string]string{
			"terraform": "#!/bin/sh\nshift 3; { echo \"$@\"; cat ./*.auto.tfvars.json; } >got; exit 0", "vars.json": "autoloaded",
		})
		workdir, err := exec.New(exec.Config{
			Binary: filepath.Join(dir, "terraform"), OpenTofu: test.tofu, Version: test.version, Dir: dir, PrivateDir: dir, VarFile: "vars.json",
		})
		require.NoError(t, err)
		_, err = workdir.Apply(t.Context(), exec.ApplyOptions{Ephemeral: test.ephemeral})
		require.NoError(t, err)
		got, err := os.ReadFile(filepath.Join(dir, "got"))
		require.NoError(t, err)
		assert.Equal(t, test.want, strings.TrimSpace(strings.Replace(string(got), filepath.Join(dir, "plan"), "", 1)), test)
		left, _ := filepath.Glob(filepath.Join(dir, "*.auto.*"))
		assert.Empty(t, left)
	}
}

func TestAChangeThatTerraformHasNoWordForIsKept(t *testing.T) {
	var lines string
	for _, change := range []string{
		`"a"},"action":"noop","reason":"cannot_update"`,
		`"b"},"action":"move","reason":"tainted","previous_resource":{"addr":"old"}`,
		`"c"},"action":"import","reason":"cannot_update","importing":{}`,
		`"d"},"action":"clone"`,
		`"e"},"action":"move"`,
		`"f"},"action":"move","reason":"delete_because_no_move_target"`,
		`"g"},"action":"import"`,
	} {
		lines += `{"type":"planned_change","change":{"resource":{"addr":` + change + "}}\n"
	}
	workdir, _ := printing(t, lines+`{"type":"change_summary"}`, "0")
	plan, err := workdir.Plan(t.Context(), exec.PlanOptions{})
	require.NoError(t, err)
	var actions []exec.Action
	for _, change := range plan.Changes {
		actions = append(actions, change.Action)
	}
	assert.Equal(t, []exec.Action{"unknown", "unknown", "unknown", "clone", exec.Move, exec.Move, exec.Import}, actions)

	cut, dir := printing(t, `{"type":"apply_start","hook":{"resource":{"addr":"a"},"action":"noop"}}
{"type":"apply_start","hook":{"resource":{"addr":"d"},"action":"clone"}}
{"type":"apply_start","hook":{"resource":{"addr":"forgotten"},"action":"remove"}}`, "1")
	_, err = cut.Apply(t.Context(), exec.ApplyOptions{})
	require.Error(t, err)
	account, err := journal.Files(dir).Read(false)
	require.NoError(t, err)
	assert.Equal(t, map[string]journal.Create{"a": {Outcome: journal.Unknown}, "d": {Outcome: journal.Unknown}}, account.Creates)
}
