package faults_test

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

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

const database = testprovider.Require + `
variable "generation" {}
resource "tally_object" "db" { name = "db" }
resource "tally_object" "app" {
  name       = "app"
  depends_on = [tally_object.db]
}
`

// newDatabaseJob returns one whose first create waits.
func newDatabaseJob(t *testing.T, binary testenv.Binary) job {
	j, _ := newJob(t, binary)
	j.Module = database
	j.Cloud.Order(t, "db", "wait")
	return j
}

func (j job) applyLog() supervise.Log {
	return journal.Files(filepath.Join(j.Dir, "runs", backend.Name("faults"))).Log()
}

func (j job) applyHasSaid(text string) bool {
	output, _ := os.ReadFile(j.applyLog().Stdout())
	return strings.Contains(string(output), text)
}

// awaitStopping gives Terraform's order to stop the time to reach a provider, if nothing holds it back.
func (j job) awaitStopping(t *testing.T) {
	require.Eventually(t, func() bool { return j.applyHasSaid("Stopping operation") }, patience, tick)
	time.Sleep(500 * time.Millisecond)
}

func (j job) pendingChanges(t *testing.T) []string {
	return et.Actions(j.recording(t, patience).MustObserve(t, j.deployment()).Plan.Changes)
}

func inBackground(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

func TestACancelLetsACreateFinishAndBeginsNoOther(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j := newDatabaseJob(t, binary)
		done := inBackground(func() error { return j.run(j.cancelAt(t, "db")) })
		j.awaitStopping(t)
		j.Cloud.Order(t, "db", "")
		et.RequireReason(t, tfsafe.ErrCanceled, <-done)
		assert.Equal(t, []string{"create tally_object.app"}, j.pendingChanges(t))
	})
}

func TestACreateThatAnActionFollowsIsNotLeftWithoutIt(t *testing.T) {
	t.Parallel()
	j := newDatabaseJob(t, testenv.Terraform(t))
	j.Mirrors = append(j.Mirrors, testenv.Mirror(t))
	j.Module = withOtherProviders + `
action "local_command" "set_up" {
  config { command = "true" }
}
resource "tally_object" "db" {
  name = "db"
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.set_up]
    }
  }
}`
	assert.ErrorContains(t, j.run(j.cancelAt(t, "db")), "Stopped while waiting")
	assert.ElementsMatch(t, []string{"invoke action.local_command.set_up", "replace tally_object.db"}, j.pendingChanges(t))
}

func TestTheHostsDeathLetsACreateFinish(t *testing.T) {
	t.Parallel()
	j := newDatabaseJob(t, testenv.Terraform(t))
	h := j.start(t)
	j.awaitObject(t, "db")
	require.NoError(t, h.Kill())
	j.awaitStopping(t)
	j.Cloud.Order(t, "db", "")
	assert.Equal(t, []string{"create tally_object.app"}, j.pendingChanges(t))
}

func TestACreateOutlivesATerraformThatIsKilledInTheDrain(t *testing.T) {
	t.Parallel()
	j := newDatabaseJob(t, testenv.Terraform(t))
	done := inBackground(func() error { return j.run(j.cancelAt(t, "db")) })
	j.awaitStopping(t)
	require.True(t, j.kill(isTerraform))
	time.Sleep(300 * time.Millisecond) // in which a host that does not wait would end the provider
	j.Cloud.Order(t, "db", "")
	et.RequireReason(t, tfsafe.ErrCanceled, <-done)
	assert.Equal(t, []string{"create tally_object.app"}, j.pendingChanges(t))
}

// This apply has no create, and no lock that a kill would leave.
func TestACancelLetsADeleteFinishAndBeginsNoOther(t *testing.T) {
	t.Parallel()
	j, _ := newJob(t, testenv.Terraform(t))
	j.Module = database
	j.Backend = backend.Local(filepath.Join(t.TempDir(), "state"))
	require.NoError(t, j.run(t.Context()))
	j.Cloud.Order(t, "delete-app", "wait")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	e := j.recording(t, patience)
	done := inBackground(func() error {
		_, err := e.Destroy(ctx, j.deployment())
		return err
	})
	require.Eventually(t, func() bool { return len(j.Cloud.IDs("app")) == 0 }, patience, tick)
	cancel()
	j.awaitStopping(t)
	j.Cloud.Order(t, "delete-app", "")
	err := <-done
	et.RequireReason(t, tfsafe.ErrCanceled, err)
	assert.NotContains(t, err.Error(), "Stopped while waiting")
	assert.Len(t, j.Cloud.IDs("db"), 1)
}

func TestTheDrainEndsInTimeToSave(t *testing.T) {
	for name, grace := range map[string]time.Duration{"by itself": 7 * time.Second, "in a hurry": time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newDatabaseJob(t, testenv.Terraform(t))
			j.Grace = grace
			ctx, hurry := supervise.WithHurry(j.cancelAt(t, "db"))
			done := inBackground(func() error { return j.run(ctx) })
			if grace == time.Hour {
				j.awaitStopping(t)
				hurry()
			}
			err := <-done
			et.RequireReason(t, tfsafe.ErrCanceled, err)
			assert.ErrorContains(t, err, "Stopped while waiting")
			failed, _ := errors.AsType[*exec.Error](err)
			assert.Equal(t, exec.Interrupted, failed.Stop)
			assert.Equal(t, []string{"create tally_object.app", "replace tally_object.db"}, j.pendingChanges(t))
		})
	}
}

// watchedStash calls a function before each write.
type watchedStash struct {
	tfsafe.Stash
	beforePut func()
}

func (s watchedStash) Put(ctx context.Context, id, name string, data []byte) error {
	s.beforePut()
	return s.Stash.Put(ctx, id, name, data)
}

// At the cancel, one create is being noted and the others wait for their turn.
func TestNoCreateThatWaitsInTheGatewayBeginsAfterACancel(t *testing.T) {
	t.Parallel()
	j, _ := newJob(t, testenv.Terraform(t))
	j.Module = twins
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	d := j.deployment()
	d.Stash = watchedStash{tfsafe.DirStash(t.TempDir()), func() {
		if ctx.Err() == nil && j.applyHasSaid("Creating...") {
			cancel()
			assert.Eventually(t, j.applyLog().Interrupted, patience, tick)
		}
	}}
	_, err := j.recording(t, patience).Deploy(ctx, d)
	et.RequireReason(t, tfsafe.ErrCanceled, err)
	assert.ErrorContains(t, err, "The change was not begun")
	assert.Empty(t, j.Cloud.IDs("*"))
	assert.Len(t, j.pendingChanges(t), 8)
}
