package exec_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// printing returns a Workdir whose binary prints a text and exits with that code.
func printing(t *testing.T, text, code string, secrets ...string) *exec.Workdir {
	testenv.Unix(t)
	dir := testenv.Dir(t, map[string]string{"terraform": "#!/bin/sh\ncat text; exit " + code, "text": text + "\n"})
	workdir, err := exec.New(exec.Config{Binary: filepath.Join(dir, "terraform"), Dir: dir, PrivateDir: dir, Secrets: secrets})
	require.NoError(t, err)
	return workdir
}

func TestASecretInsideTerraformsWordingChangesNoDecision(t *testing.T) {
	crashed := printing(t, `{"type":"apply_start","hook":{"resource":{"addr":"t.a"},"action":"create"}}
{"type":"apply_errored","hook":{"resource":{"addr":"t.a"},"action":"create"}}
{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Plugin did not respond","address":"t.a"}}`, "1", "not")
	_, err := crashed.Apply(t.Context(), exec.ApplyOptions{})
	assert.ErrorContains(t, err, "did (sensitive) respond")
	journal, err := crashed.Journal()
	require.NoError(t, err)
	assert.Equal(t, exec.Journal{Ended: true, Doubtful: []string{"t.a"}}, journal)

	locked := printing(t, `{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Error acquiring the state lock",`+
		`"detail":"Lock Info:\n  ID:  a1\n"}}`, "1", "1", "Lock")
	_, err = locked.Plan(t.Context(), exec.PlanOptions{})
	require.Equal(t, fault.StateLocked, fault.Of(err))
	lock, _ := errors.AsType[*exec.LockError](err)
	assert.Equal(t, "a1", lock.ID)
}
