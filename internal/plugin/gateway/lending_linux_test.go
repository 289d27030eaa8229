package gateway_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// warm fills the schema cache, whose provider would count as a start.
func (s site) warm(t *testing.T, d tfsafe.Deployment) site {
	_, err := s.Install(t.Context(), d)
	require.NoError(t, err)
	s.starts()
	return s
}

func (s site) requireAllEnded(t *testing.T) {
	t.Helper()
	for _, started := range s.noted("start") {
		require.False(t, alive(started.pid), "provider %d is still running", started.pid)
	}
}

func TestOneProcessValidatesAndPlansAndAnotherApplies(t *testing.T) {
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		s := newSite(t, binary, "probe6", tfsafe.Always)
		d := s.module(`provider "probe" { region = "north" }` + "\n" + thing("thing", "a"))
		d.Diff = true
		d.Approve = func(context.Context, *tfsafe.Plan) error {
			assert.False(t, alive(s.noted("start")[0].pid), "the plan's process has ended")
			assert.Eventually(t, func() bool { return len(s.noted("start")) == 2 }, patience, tick, "the apply's has started")
			assert.Len(t, s.noted("configure"), 1, "and has not logged in")
			return nil
		}
		s.warm(t, d).MustDeploy(t, d)
		started := s.noted("start")
		require.Len(t, started, 2)
		assert.Equal(t, []note{{started[0].pid, "north"}, {started[1].pid, "north"}}, s.noted("configure"))
		assert.Equal(t, []note{{started[1].pid, "north"}}, s.noted("create"))
		s.requireAllEnded(t)
	})
}

func TestTwoConfigurationsNeverShareAProcess(t *testing.T) {
	s := forced(t)
	d := s.module(aliases)
	d.Vars = map[string]any{"text": "one"}
	s.warm(t, d).MustDeploy(t, d)
	configured := s.noted("configure")
	require.Len(t, configured, 4)
	processes := map[int]bool{}
	for _, n := range configured {
		processes[n.pid] = true
	}
	assert.Len(t, processes, 4)
	assert.ElementsMatch(t, configured[2:], s.noted("create"))
}

func TestAProcessThatFailsDuringTheApprovalIsReplaced(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			s := forced(t)
			d := s.module(`provider "probe" { region = "north" }` + "\n" + thing("thing", "a"))
			d.Approve = func(context.Context, *tfsafe.Plan) error {
				require.Eventually(t, func() bool { return len(s.noted("start")) == 2 }, patience, tick)
				return syscall.Kill(s.noted("start")[1].pid, signal)
			}
			s.warm(t, d).MustDeploy(t, d)
			started := s.noted("start")
			require.Len(t, started, 3)
			assert.Equal(t, []note{{started[2].pid, "north"}}, s.noted("create"))
			s.requireAllEnded(t)
		})
	}
}

const hostVariable = "GATEWAY_TEST_HOST"

// order is what a host process is to do with a pool: observe, and then deploy.
type order struct {
	Dir, State, Log string
	Deploys         bool
}

// TestAsHost is the body of the process that startHost starts.
func TestAsHost(t *testing.T) {
	var o order
	if json.Unmarshal([]byte(os.Getenv(hostVariable)), &o) != nil {
		t.Skip("it runs only for another test")
	}
	s := newSite(t, testenv.Terraform(t), "probe6", tfsafe.Always, func(c *tfsafe.Config) { c.Dir, c.Pool = o.Dir, tfsafe.NewPool(tfsafe.PoolConfig{}) })
	s.state, s.log = o.State, o.Log
	s.MustObserve(t, s.module(thing("thing", "a")))
	if fmt.Println("observed"); o.Deploys {
		s.MustDeploy(t, s.module(thing("thing", "a")))
	}
	time.Sleep(patience)
}

// startHost returns once that has observed.
func (s site) startHost(t *testing.T, deploys bool) (kill func()) {
	encoded, err := json.Marshal(order{s.Config.Dir, s.state, s.log, deploys})
	require.NoError(t, err)
	host := exec.Command(os.Args[0], "-test.run=^TestAsHost$")
	host.Env = append(os.Environ(), hostVariable+"="+string(encoded), "TMPDIR="+socketDir(t))
	output, err := host.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, host.Start())
	kill = func() { _, _ = host.Process.Kill(), host.Wait() }
	t.Cleanup(kill)
	line, _ := bufio.NewReader(output).ReadString('\n')
	require.Equal(t, "observed\n", line)
	return kill
}

func TestAKeptProviderDiesWithItsHost(t *testing.T) {
	s := forced(t)
	kill := s.startHost(t, false)
	kept := s.noted("configure")[0].pid
	require.True(t, alive(kept))
	require.NoError(t, syscall.Kill(kept, syscall.SIGSTOP)) // so that it cannot help
	kill()
	require.Eventually(t, func() bool { return !alive(kept) }, patience, tick)
}

func TestTheProviderOfAnApplyOutlivesItsHost(t *testing.T) {
	s := forced(t)
	require.NoError(t, os.WriteFile(s.log+".wait", nil, 0o600))
	kill := s.startHost(t, true)
	require.Eventually(t, func() bool { return len(s.noted("wait")) > 0 }, patience, tick)
	kill()
	creating := s.noted("wait")[0].pid
	assert.Never(t, func() bool { return !alive(creating) }, 300*time.Millisecond, tick)
	require.NoError(t, os.Remove(s.log+".wait"))
	require.Eventually(t, func() bool { return !alive(creating) }, patience, tick)

	result := s.MustObserve(t, s.module(thing("thing", "a")))
	assert.Len(t, result.Resources, 1)
	assert.Empty(t, et.Actions(result.Plan.Changes))
	s.requireAllEnded(t)
}
