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

// printing returns a Workdir whose binary prints a text and exits with that code, and its directory.
func printing(t *testing.T, text, code string) (*exec.Workdir, string) {
	testenv.Unix(t)
	dir := testenv.Dir(t, map[string]string{"terraform": "#!/bin/sh\ncat text; exit " + code, "text": text + "\n"})
	workdir, err := exec.New(exec.Config{Binary: filepath.Join(dir, "terraform"), Dir: dir, PrivateDir: dir})
	require.NoError(t, err)
	return workdir, dir
}

func TestSourceIsQuotedOnlyOnRequest(t *testing.T) {
	workdir, _ := printing(t, `{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Invalid value","range":{"filename":"main.tf"},`+
		`"snippet":{"code":"size = var.size","values":[{"traversal":"var.size","statement":"is 1234"}]}}}`, "1")
	_, err := workdir.Plan(t.Context(), exec.PlanOptions{})
	require.ErrorContains(t, err, "var.size")
	assert.NotContains(t, err.Error(), "1234")
	assert.NotContains(t, err.Error(), "size = ")
}

func TestALockIsReportedWithItsID(t *testing.T) {
	locked, _ := printing(t, `{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Error acquiring the state lock",`+
		`"detail":"Lock Info:\n  ID:  a1\n"}}`, "1")
	_, err := locked.Plan(t.Context(), exec.PlanOptions{})
	require.Equal(t, fault.StateLocked, fault.Of(err))
	lock, _ := errors.AsType[*exec.LockError](err)
	assert.Equal(t, "a1", lock.ID)
}
