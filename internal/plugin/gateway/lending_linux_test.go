package gateway_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

func TestOneProcessValidatesPlansAndApplies(t *testing.T) {
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		s := newSite(t, binary, "probe6", tfsafe.Always)
		d := s.module(`provider "probe" { region = "north" }` + "\n" + thing("thing", "a"))
		d.Diff = true
		s.warm(t, d).MustDeploy(t, d)
		require.Len(t, s.noted("start"), 1)
		assert.Equal(t, []note{{s.noted("start")[0].pid, "north"}}, s.noted("configure"))
		assert.Equal(t, s.noted("configure"), s.noted("create"))
		s.requireAllEnded(t)
	})
}

func TestTwoConfigurationsNeverShareAProcess(t *testing.T) {
	s := forced(t)
	d := s.module(aliases)
	d.Vars = map[string]any{"text": "one"}
	s.warm(t, d).MustDeploy(t, d)
	configured := s.noted("configure")
	require.Len(t, configured, 2)
	assert.NotEqual(t, configured[0].pid, configured[1].pid)
	assert.ElementsMatch(t, configured, s.noted("create"))
	assert.Equal(t, 2, s.starts())
}

func TestAnApplyGetsANewProcessWhereThatCouldDiffer(t *testing.T) {
	for name, c := range map[string]struct {
		config  string
		approve func(s site, login string) error
		region  string
	}{
		"its settings were unknown": {config: `
			resource "terraform_data" "place" { input = "late" }
			provider "probe" { region = terraform_data.place.output }`, region: "late"},
		"its settings come from an object that changes": {config: `
			resource "terraform_data" "place" { input = "known" }
			locals { place = terraform_data.place.input }
			provider "probe" { region = local.place }`, region: "known"},
		"the file that it logs in with has changed": {
			config: `provider "probe" { login_file = var.login }`, region: "rotated",
			approve: func(_ site, login string) error { return os.WriteFile(login, []byte("rotated"), 0o600) },
		},
		"it has died": {config: `provider "probe" { region = "north" }`, region: "north", approve: signalling(syscall.SIGKILL)},
		"it has hung": {config: `provider "probe" { region = "north" }`, region: "north", approve: signalling(syscall.SIGSTOP)},
	} {
		t.Run(name, func(t *testing.T) {
			s, login := forced(t), filepath.Join(testenv.Dir(t, map[string]string{"login": "initial"}), "login")
			d := s.module(c.config + "\nvariable \"login\" {}\n" + thing("thing", "a"))
			if d.Vars = map[string]any{"login": login}; c.approve != nil {
				d.Approve = func(context.Context, *tfsafe.Plan) error { return c.approve(s, login) }
			}
			s.warm(t, d).MustDeploy(t, d)
			started := s.noted("start")
			require.Len(t, started, 2)
			assert.Equal(t, []note{{started[1].pid, c.region}}, s.noted("create"))
			assert.NotContains(t, s.Notices(), "again")
			s.requireAllEnded(t)
		})
	}
}

func signalling(signal syscall.Signal) func(site, string) error {
	return func(s site, _ string) error { return syscall.Kill(s.noted("start")[0].pid, signal) }
}

func TestAProviderDoesNotWaitOutALongApproval(t *testing.T) {
	testenv.Long(t)
	s := forced(t)
	d := s.module(thing("thing", "a"))
	d.Approve = func(context.Context, *tfsafe.Plan) error {
		require.Eventually(t, func() bool { return !alive(s.noted("start")[0].pid) }, patience, tick)
		return nil
	}
	s.warm(t, d).MustDeploy(t, d)
	assert.Equal(t, 2, s.starts())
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
