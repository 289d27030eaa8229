package faults_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// cancelAt returns a context that ends once the named object exists.
func (j job) cancelAt(t *testing.T, name string) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for ctx.Err() == nil && len(j.Cloud.IDs(name)) == 0 {
			time.Sleep(tick)
		}
	}()
	return ctx
}

func TestACleanCancelSavesUnlocksAndReconciles(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		j.Grace = 0
		j.Cloud.Order(t, "b", "wait")
		err := j.run(j.cancelAt(t, "b"))
		et.RequireReason(t, tfsafe.ErrCanceled, err)
		assert.ErrorIs(t, err, context.Canceled)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "Stopped while waiting", "the diagnostics survive the cancel")
		failed, _ := errors.AsType[*exec.Error](err)
		assert.Equal(t, exec.Interrupted, failed.Stop)
		assert.Nil(t, server.Holder(et.StateName))
		assert.Empty(t, j.processes(anyProgram))

		j.Cloud.Order(t, "b", "")
		j.Dir = et.Dir(t)
		require.NoError(t, j.run(t.Context()))
		assert.Empty(t, j.untracked(server))
	})
}

func TestTheHostsDeathStopsTerraformInOrder(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		j.Grace = 0
		j.Cloud.Order(t, "b", "wait")
		h := j.start(t)
		j.awaitObject(t, "b")
		require.NoError(t, h.Kill())

		engine, err := j.engine(patience)
		require.NoError(t, err)
		observed, err := engine.Observe(t.Context(), j.deployment()) // which waits for that Terraform
		require.NoError(t, err)
		assert.Empty(t, j.processes(anyProgram))
		assert.Empty(t, j.untracked(server))
		assert.Equal(t, []string{"create tally_object.d", "replace tally_object.b"},
			withoutC(et.Actions(observed.Plan.Changes)), "a is in the state, and b is tainted")
	})
}

// withoutC drops the object whose create races with the others.
func withoutC(actions []string) (rest []string) {
	for _, action := range actions {
		if !strings.Contains(action, "tally_object.c") {
			rest = append(rest, action)
		}
	}
	return rest
}

func TestAProviderCrashIsNamedUntilItIsResolved(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		j.Cloud.Order(t, "d", "panic")
		for range 2 {
			incident := et.Incident(t, tfsafe.ErrOutcomeUnknown, j.run(t.Context()))
			assert.Equal(t, []string{"tally_object.d"}, incident.Addresses)
			assert.Contains(t, incident.StackTrace, "tally was told to crash")
			assert.ErrorContains(t, incident, "tally was told to crash")
		}
		require.Len(t, j.Cloud.IDs("d"), 1)

		engine, err := j.engine(patience)
		require.NoError(t, err)
		result, err := engine.WithTerraform(t.Context(), j.deployment(), func(tf *tfexec.Terraform, varFile string) error {
			return tf.Import(t.Context(), "tally_object.d", j.Cloud.IDs("d")[0], tfexec.VarFile(varFile))
		})
		require.NoError(t, err, "an import resolves it, with nothing to accept")
		assert.Len(t, result.Resources, 4)
		assert.Empty(t, j.untracked(server))
	})
}

func TestAProviderThatIgnoresTheStopIsOutlasted(t *testing.T) {
	j, server := newJob(t, testenv.Terraform(t))
	engine, err := j.engine(3 * time.Second)
	require.NoError(t, err)
	j.Cloud.Order(t, "d", "wait")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	context.AfterFunc(j.cancelAt(t, "d"), func() {
		for _, pid := range j.processes(isProvider) {
			_ = syscall.Kill(pid, syscall.SIGSTOP)
		}
		cancel()
	})
	_, err = engine.Deploy(ctx, j.deployment())
	assert.Equal(t, []string{"tally_object.d"}, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses)
	failed, _ := errors.AsType[*exec.Error](err)
	assert.Contains(t, []exec.Stop{exec.InterruptedTwice, exec.Killed}, failed.Stop)
	assert.Equal(t, j.Cloud.IDs("d"), j.untracked(server), "what had finished was saved at the first interrupt")
	assert.Empty(t, j.processes(anyProgram))
}

func TestCancelAtAnyMomentLeavesNothing(t *testing.T) {
	j, server := newJob(t, testenv.Terraform(t))
	engine, err := j.engine(patience)
	require.NoError(t, err)
	start := time.Now()
	require.NoError(t, j.run(t.Context()))
	whole, random := time.Since(start), rand.New(rand.NewPCG(3, 4))
	descriptors := openFiles(t)

	for i := range 200 {
		// Most moments are early, where a process is just starting and rounds are cheap.
		window := time.Duration(i) * 100 * time.Microsecond
		if i%20 == 19 || testenv.IsLong() && i%2 == 1 {
			window = whole
		}
		d := j.deployment()
		d.Vars["generation"] = i
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(window)+1)))
		result, err := engine.Deploy(ctx, d)
		cancel()
		if err != nil {
			et.RequireReason(t, tfsafe.ErrCanceled, err)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		require.NoError(t, j.store(t.Context(), result.Receipt))
		require.Empty(t, j.untracked(server))
		require.Empty(t, j.processes(anyProgram))
		_, err = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		require.ErrorIs(t, err, syscall.ECHILD, "no child is left, not even a zombie")
	}
	assert.Eventually(t, func() bool { return openFiles(t) <= descriptors }, patience, tick)
	assert.NoError(t, j.run(t.Context()))
}

func openFiles(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(entries)
}
