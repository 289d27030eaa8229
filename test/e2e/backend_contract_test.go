//go:build unix

package e2e_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// contract is one case's view of a backend.
type contract struct {
	stateStore
	binary testenv.Binary
	e      *et.Engine
	d      tfsafe.Deployment
}

func newContract(t *testing.T, open newStateStore, binary testenv.Binary) contract {
	c := contract{stateStore: open(t, binary), binary: binary, e: et.New(t, binary), d: et.Inline(oneResource)}
	c.d.AllowUnlocked = c.noLocks
	c.d.Backend, c.d.Env = c.config, map[string]string{"AWS_EC2_METADATA_DISABLED": "true"}
	maps.Copy(c.d.Env, c.env)
	return c
}

func TestBackendContract(t *testing.T) {
	t.Parallel()
	cases := map[string]func(contract, *testing.T){
		"life": contract.life, "owners": contract.owners, "workspaces": contract.workspaces, "locks": contract.locks, "move": contract.move,
		"kill": contract.kill, "looks": contract.looks, "unwired": contract.unwired,
	}
	for name, start := range stateServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			t.Run("up", func(t *testing.T) {
				for name, run := range server.special {
					t.Run(name, func(t *testing.T) {
						t.Parallel()
						run(t)
					})
				}
				onContractBinaries(t, func(t *testing.T, binary testenv.Binary) {
					for name, run := range cases {
						t.Run(name, func(t *testing.T) {
							t.Parallel()
							run(newContract(t, server.open, binary), t)
						})
					}
				})
			})
			if server.stop != nil {
				newContract(t, server.open, testenv.Terraform(t)).outage(t, server.stop)
			}
		})
	}
}

func onContractBinaries(t *testing.T, test func(*testing.T, testenv.Binary)) {
	if testenv.IsLong() {
		testenv.EachBinary(t, test)
	} else {
		test(t, testenv.Terraform(t))
	}
}

const oneFile = `
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
variable "file" {}
resource "local_file" "a" {
  filename = var.file
  content  = "managed"
}
`

// life passes through the ordinary events, none of which may need a person.
func (c contract) life(t *testing.T) {
	ctx, e, d := t.Context(), c.e, c.d
	testenv.Mirror(t)
	file := filepath.Join(t.TempDir(), "managed")
	d.Files, d.Vars = et.MainTF(oneFile), map[string]any{"file": file}
	d.Receipt = e.MustDeploy(t, d).Receipt
	if c.renamed.Type != "" {
		d.Backend = c.renamed
	}
	require.NoError(t, os.Remove(file))
	assert.Equal(t, []string{"create local_file.a"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
	assert.Equal(t, c.renamed.Type != "", strings.Contains(e.Notices(), "lead to the same state"))

	if c.wrongLogin.Type != "" {
		d.Backend = c.wrongLogin
		_, err := e.Probe(ctx, d)
		et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
		assert.NotContains(t, err.Error(), "wrong-")
	}
	if d.Backend = c.config; c.rotated != nil {
		d.Backend = c.rotated()
	}
	e = et.New(t, c.binary) // with an empty Dir, and a receipt that is old
	et.RequireReason(t, tfsafe.ErrInvalid, e.Purge(ctx, d))
	destroyed := e.MustDestroy(t, d)
	assert.Equal(t, []string{"delete local_file.a"}, et.Actions(destroyed.Plan.Changes))

	d.Receipt = destroyed.Receipt
	require.NoError(t, e.Purge(ctx, d))
	assert.False(t, e.MustDestroy(t, d).Exists)
	d.Files, d.Source = nil, filepath.Join(t.TempDir(), "gone")
	require.NoError(t, e.Purge(ctx, d))
	assertNoRuns(t, e)
	if c.keepsDefault {
		assert.Len(t, c.stateRecords(), 1)
		c.requireNoReceipt(t)
		assert.Contains(t, e.Notices(), "the empty state stays")
	} else {
		assert.Empty(t, c.records())
	}
}

// owners aims two IDs at one state, at once and then in turn, and loses that state.
func (c contract) owners(t *testing.T) {
	ctx := t.Context()
	var (
		engines     = []*et.Engine{c.e, et.New(t, c.binary)}
		deployments = []tfsafe.Deployment{c.d, c.d}
		results     [2]tfsafe.Result
		errs        [2]error
		both        sync.WaitGroup
	)
	deployments[1].ID, deployments[1].Files = "other", et.MainTF(`resource "terraform_data" "b" {}`)
	if c.madeByInit != nil { // Two first inits on azurerm can leave a lease behind, also with plain Terraform.
		_, err := c.e.Probe(ctx, c.d)
		require.NoError(t, err)
	}
	deploy := func(i int) { results[i], errs[i] = engines[i].Deploy(ctx, deployments[i]) }
	both.Go(func() { deploy(0) })
	if c.noLocks { // where nothing can keep two runs apart
		both.Wait()
	}
	both.Go(func() { deploy(1) })
	both.Wait()
	if errs[0] != nil && errs[1] != nil { // each met the other's lock, as it planned or as it applied
		et.RequireReason(t, tfsafe.ErrStateLocked, errs[0])
		deploy(0)
	}
	winner := slices.Index(errs[:], nil)
	require.NotEqual(t, -1, winner, "%v", errs)
	loser := 1 - winner
	require.Contains(t, []string{"StateOwned", "StateLocked"}, tfsafe.Reason(errs[loser]), "%v", errs[loser])

	_, err := engines[loser].Destroy(ctx, deployments[loser])
	assert.Equal(t, deployments[winner].ID, et.Incident(t, tfsafe.ErrStateOwned, err).Owner)
	et.RequireReason(t, tfsafe.ErrStateOwned, engines[loser].Purge(ctx, deployments[loser]))
	e, d := engines[winner], deployments[winner]
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges(), "nothing was destroyed or added")

	c.lose()
	for _, call := range []func(context.Context, tfsafe.Deployment) (tfsafe.Result, error){e.Deploy, e.Observe, e.Destroy} {
		_, err := call(ctx, d)
		et.RequireReason(t, tfsafe.ErrStateLost, err)
	}
	et.RequireReason(t, tfsafe.ErrStateLost, e.Purge(ctx, d))
}

func (c contract) workspaces(t *testing.T) {
	ctx, e, d := t.Context(), c.e, c.d
	d.Workspace, d.Files = "blue", et.MainTF(oneResource+`output "workspace" { value = terraform.workspace }`)
	found, err := e.Probe(ctx, d)
	require.NoError(t, err)
	assert.True(t, found.Workspaces.Seen)
	assert.False(t, found.Locking.Seen)
	if c.noWorkspaces {
		assert.Equal(t, backend.No, found.Workspaces.Support)
		_, err := e.Deploy(ctx, d)
		et.RequireReason(t, tfsafe.ErrNoWorkspaces, err)
		assert.Empty(t, c.records())
		return
	}
	assert.Equal(t, backend.Yes, found.Workspaces.Support)
	isBlue := func(record string) bool { return strings.Contains(record, "blue") }
	assert.Equal(t, []string{"create terraform_data.a"}, et.Actions(e.MustObserve(t, d).Plan.Changes))
	assert.False(t, e.MustDestroy(t, d).Exists)
	require.NoError(t, e.Unlock(ctx, d, "some-lock"))
	assert.False(t, slices.ContainsFunc(c.stateRecords(), isBlue), "only a deploy creates the workspace: %v", c.records())

	assert.Equal(t, "blue", et.Output[string](t, e.MustDeploy(t, d), "workspace"))
	assert.True(t, slices.ContainsFunc(c.stateRecords(), isBlue))
	d.Receipt = e.MustDestroy(t, d).Receipt
	for range 2 {
		require.NoError(t, e.Purge(ctx, d))
		assert.Subset(t, c.madeByInit, c.stateRecords())
		c.requireNoReceipt(t)
	}
}

// blockedApply tells its Terraform's process ID, and waits until it is stopped.
const blockedApply = `
variable "pid_file" {}
resource "terraform_data" "slow" {
  provisioner "local-exec" {
    command     = "echo $PPID >\"$FILE.new\" && mv \"$FILE.new\" \"$FILE\" && exec sleep 3600"
    environment = { FILE = var.pid_file }
  }
}
`

// holdLock returns once an apply of d holds the lock. The function cancels it.
func (c contract) holdLock(t *testing.T, d tfsafe.Deployment) (end func()) {
	file := filepath.Join(t.TempDir(), "pid")
	d.Files, d.Vars = et.MainTF(blockedApply), map[string]any{"pid_file": file}
	ctx, cancel := context.WithCancel(t.Context())
	var err error
	e, ended := et.New(t, c.binary), make(chan struct{})
	go func() {
		defer close(ended)
		_, err = e.Deploy(ctx, d)
	}()
	t.Cleanup(func() { cancel(); <-ended })
	var pid []byte
	for ; len(pid) == 0; pid, _ = os.ReadFile(file) {
		select {
		case <-ended:
			t.Fatalf("the apply ended early: %v", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return func() {
		cancel()
		<-ended
		et.RequireReason(t, tfsafe.ErrCanceled, err)
	}
}

func (c contract) locks(t *testing.T) {
	ctx, e, d := t.Context(), c.e, c.d
	found, err := e.ProbeLocking(ctx, d)
	require.NoError(t, err)
	assert.True(t, found.Locking.Seen)
	if c.noLocks {
		assert.Equal(t, backend.No, found.Locking.Support)
		assert.Equal(t, "The state is not locked", e.MustDeploy(t, d).Warnings[0].Summary)
		return
	}
	assert.Equal(t, backend.Yes, found.Locking.Support)

	e.MustDeploy(t, d)
	e.MustDestroy(t, d) // so that only the lock stands in Purge's way
	end := c.holdLock(t, d)
	_, err = e.Deploy(ctx, d)
	held := lockIn(t, err)
	assert.Equal(t, c.hidesHolder, held.ID == "")
	assert.Equal(t, held.ID, lockIn(t, e.Unlock(ctx, d, "another-lock")).ID, "the ID is the holder's, not one made for the request")
	et.RequireReason(t, tfsafe.ErrStateLocked, e.Purge(ctx, d))
	if c.lockEnds {
		assert.ErrorContains(t, e.Unlock(ctx, d, held.ID), "is alive")
	}

	// A patient run outlasts the holder, whose clean cancel needs nobody either.
	checking := make(chan struct{})
	announce := sync.OnceFunc(func() { close(checking) })
	patient := et.New(t, c.binary, func(config *tfsafe.Config) {
		config.LockTimeout = 5 * time.Minute
		config.OnEvent = func(_ context.Context, event tfsafe.Event) {
			if event.Phase == tfsafe.PhaseState {
				announce()
			}
		}
	})
	waited := make(chan error, 1)
	go func() {
		defer announce()
		_, err := patient.Deploy(ctx, d)
		waited <- err
	}()
	<-checking
	time.Sleep(time.Second) // to let it meet the lock; it must pass either way
	end()
	require.NoError(t, <-waited)

	patient.MustDestroy(t, d) // or the kill could fall into the write of a local state that follows a delete
	// A host that lived on would free the lock itself.
	file := filepath.Join(t.TempDir(), "pid")
	killed := d
	killed.Files = et.MainTF(blockedApply)
	killed.Vars = map[string]any{"pid_file": file}
	loseMachineIn(t, c.binary, killed, file)
	if !c.lockEnds {
		// Consul may have dropped the dead holder's session already.
		if err := e.Unlock(ctx, d, ""); err != nil || d.Backend.Type != "consul" {
			dead := lockIn(t, err).ID
			assert.NotEqual(t, held.ID, dead)
			require.NoError(t, e.Unlock(ctx, d, dead))
			require.NoError(t, e.Unlock(ctx, d, dead), "it can be repeated")
		}
	}
	_, err = patient.Deploy(ctx, d) // On some backends, a look does not notice that a first apply was killed.
	assert.Equal(t, []string{"terraform_data.slow"}, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses, "only the killed provisioner is in the way")
	assert.NoError(t, e.Unlock(ctx, d, ""))
}

// move goes from a file into the backend, and out again.
func (c contract) move(t *testing.T) {
	ctx, e, there := t.Context(), c.e, c.d
	if !c.noWorkspaces && c.config.Type != "s3" { // which stands for those with no record at first
		there.Workspace = "blue"
	}
	here := c.d
	here.Backend = backend.Local("")
	deployed := e.MustDeploy(t, here)
	_, err := e.Deploy(ctx, there)
	et.RequireReason(t, tfsafe.ErrBackendChanged, err)

	moved, err := e.Move(ctx, here, tfsafe.Destination{Backend: there.Backend, Workspace: there.Workspace})
	require.NoError(t, err)
	assert.Equal(t, et.Output[string](t, deployed, "id"), et.Output[string](t, moved, "id"))
	there.Receipt = deployed.Receipt // a controller may not have stored the new one
	assert.False(t, et.New(t, c.binary).MustObserve(t, there).Plan.HasChanges())

	_, err = e.Move(ctx, there, tfsafe.Destination{Backend: here.Backend})
	require.NoError(t, err)
	assert.False(t, e.MustObserve(t, here).Plan.HasChanges())
	there.Receipt = ""
	_, err = et.New(t, c.binary).Deploy(ctx, there)
	et.RequireReason(t, tfsafe.ErrBackendChanged, err)
	assert.ErrorContains(t, err, "has been moved")
}

// outage is never mistaken for a missing state or a missing feature.
func (c contract) outage(t *testing.T, stop func()) {
	ctx := t.Context()
	c.d.Receipt = c.e.MustDeploy(t, c.d).Receipt
	stop()
	_, err := c.e.Destroy(ctx, c.d)
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, c.e.Unlock(ctx, c.d, "some-lock"))
	_, err = et.New(t, c.binary).Probe(ctx, c.d)
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
}
