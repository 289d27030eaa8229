package faults_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

// Both calls have the default Machine, and so the same.
func TestACopyOfDirFreesNoLiveLock(t *testing.T) {
	t.Parallel()
	j, server := newJob(t, testenv.Terraform(t))
	j.Program = shortest
	j.Cloud.Order(t, "b", "wait")
	h := j.start(t)
	j.awaitObject(t, "b")
	held := server.Holder(et.StateName)

	onCopy := j
	onCopy.Dir = et.Dir(t)
	// The apply may replace a file as it is copied, which is no failure of a snapshot.
	_ = exec.Command("cp", "-a", filepath.Join(j.Dir, "runs"), onCopy.Dir).Run()
	require.NotEmpty(t, holding(t, held.ID, filepath.Join(onCopy.Dir, "runs")))
	et.RequireReason(t, tfsafe.ErrStateLocked, onCopy.run(t.Context()))
	assert.Equal(t, held, server.Holder(et.StateName))

	j.Cloud.Order(t, "b", "")
	<-h.exited
	require.NoError(t, onCopy.run(t.Context()))
	assert.Len(t, j.Cloud.IDs("*"), len(addresses))
}

const oneObject = testprovider.Require + `
variable "generation" {}
resource "tally_object" "old" { name = "old" }
`

const twoMore = `
resource "tally_object" "new" { name = "new" }
resource "tally_object" "last" {
  name       = "last"
  depends_on = [tally_object.new]
}`

func TestAKillThatTearsALocalStateNeedsNobody(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, _ := newJob(t, binary)
		j = j.withLocalState(t)
		j.Module = oneObject
		part := 0.0
		if binary.Product == "opentofu" {
			part = 0.5
			if testenv.IsLong() { // Each command then takes a while to derive the key.
				j.Module += encrypted
			}
		}
		require.NoError(t, j.run(t.Context()))
		j.Module += twoMore
		j.Cloud.Order(t, "last", "wait")
		context.AfterFunc(j.cancelAt(t, "last"), func() {
			for _, pid := range j.processes(isTerraform) {
				_ = syscall.Kill(pid, syscall.SIGSTOP)
			}
			assert.NoError(t, j.tear(part))
			j.kill(isTerraform)
			j.Cloud.Order(t, "last", "")
		})
		e := j.recording(t, patience)
		_, err := e.Deploy(t.Context(), j.deployment())
		et.RequireReason(t, tfsafe.ErrFailed, err)
		assert.Equal(t, []string{"tally_object.last", "tally_object.new"}, recovered(e))
		assert.Empty(t, e.MustObserve(t, j.deployment()).Plan.Changes)
		assert.Len(t, j.Cloud.IDs("*"), 3)
	})
}

// The data source keeps the plan waiting until its Terraform is killed.
const slowPlan = `
variable "generation" {}
data "terraform_remote_state" "slow" {
  backend = "http"
  config  = { address = "%s", retry_max = 0 }
}`

func TestTheCallThatSeesItsPlanKilledFreesOnlyThatPlansLock(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		var takenOver atomic.Pointer[stateserver.Lock]
		slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if theirs := takenOver.Load(); theirs != nil {
				server.SetHolder(et.StateName, theirs)
			}
			j.kill(isTerraform)
		}))
		defer slow.Close()
		j.Module = fmt.Sprintf(slowPlan, slow.URL)
		et.RequireReason(t, tfsafe.ErrFailed, j.run(t.Context()))
		assert.Nil(t, server.Holder(et.StateName))

		takenOver.Store(&stateserver.Lock{ID: "somebody-elses", Created: time.Now().Add(time.Hour).UTC().Format(time.RFC3339)})
		et.RequireReason(t, tfsafe.ErrFailed, j.run(t.Context()))
		assert.Equal(t, takenOver.Load(), server.Holder(et.StateName))
	})
}
