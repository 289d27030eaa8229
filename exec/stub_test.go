package exec_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// stub returns a Workdir whose binary is a shell script.
func stub(t *testing.T, script string) *exec.Workdir {
	testenv.Unix(t)
	dir := testenv.Dir(t, map[string]string{"terraform": "#!/bin/sh\n" + script})
	workdir, err := exec.New(exec.Config{Binary: filepath.Join(dir, "terraform"), Dir: dir, PrivateDir: dir})
	require.NoError(t, err)
	return workdir
}

func TestAVeryLongLineLosesNothing(t *testing.T) {
	err := stub(t, `{ printf 'Error: Cycle: '; head -c 300000 /dev/zero | tr '\0' x; printf '\n\nError: The last one\n'; } >&2; exit 1`).
		Init(t.Context(), exec.InitOptions{})
	failed, ok := errors.AsType[*exec.Error](err)
	require.True(t, ok)
	assert.Len(t, failed.Diagnostics[0].Summary, len("Cycle: ")+300000)
	assert.ErrorContains(t, err, "bytes cut]")
	assert.ErrorContains(t, err, "The last one")
	assert.Less(t, len(err.Error()), 4096)
}

func TestPlainErrorsLoseTheirSnippets(t *testing.T) {
	err := stub(t, `cat >&2 <<'END'

Error: Unsupported argument

  on main.tf line 3, in module "a":
   3:   password = "quoted-secret"
    ├────────────────
    │ var.p is "evaluated-secret"

A sentence in which a long
line gets wrapped.
END
exit 1`).Get(t.Context(), exec.InitOptions{})
	assert.EqualError(t, err, "get failed: Unsupported argument (main.tf line 3): A sentence in which a long line gets wrapped.")
}

func TestAChildThatKeepsTheOutputOpenDoesNotHang(t *testing.T) {
	state, err := stub(t, "sleep 3600 & echo state").PullState(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "state\n", string(state))
}

func TestAnAbsentSummaryIsNotAnEmptyPlan(t *testing.T) {
	_, err := stub(t, "").Plan(t.Context(), exec.PlanOptions{})
	assert.ErrorContains(t, err, "incomplete")
}

func TestWorkspacesAreToldFromWarnings(t *testing.T) {
	names, err := stub(t, `printf '\nWarning: Deprecated\n\n  on main.tf line 3:\n\nUse another\ninstead.\n  default\n* blue\r\n\n'`).Workspaces(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"default", "blue"}, names)
}

func TestListingAndUnlockingStopInOrder(t *testing.T) {
	for _, call := range []func(context.Context, *exec.Workdir) error{
		func(ctx context.Context, w *exec.Workdir) error { _, err := w.Workspaces(ctx); return err },
		func(ctx context.Context, w *exec.Workdir) error { return w.ForceUnlock(ctx, "id") },
	} {
		ready := filepath.Join(t.TempDir(), "ready")
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			assert.Eventually(t, func() bool { _, err := os.Stat(ready); return err == nil }, time.Minute, time.Millisecond)
		}()
		err := call(ctx, stub(t, "trap 'exit 1' INT; sleep 3600 & : >'"+ready+"'; wait"))
		assert.Equal(t, fault.Canceled, fault.Of(err))
		failed, ok := errors.AsType[*exec.Error](err)
		require.True(t, ok, err)
		assert.Equal(t, exec.Interrupted, failed.Stop)
	}
}

func TestEnvironmentKeepsTheBaseAndRefusesSteering(t *testing.T) {
	t.Setenv("TF_WORKSPACE", "other")
	env, err := exec.Environment([]string{"*"}, map[string]string{"ONE": "1"})
	require.NoError(t, err)
	assert.NotContains(t, env, "TF_WORKSPACE")

	env, err = exec.Environment(nil, map[string]string{"ONE": "1"})
	require.NoError(t, err)
	assert.Equal(t, "1", env["ONE"])
	assert.Equal(t, os.Getenv("PATH"), env["PATH"])

	for name, value := range map[string]string{"TF_CLI_ARGS": "hunter2", "A=hunter2": "", "B": "hunter2\x00"} {
		_, err := exec.Environment(nil, map[string]string{name: value})
		require.ErrorIs(t, err, fault.Invalid)
		assert.False(t, strings.Contains(err.Error(), "hunter2"), err)
	}
}
