package faults_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

var faults = []struct {
	name   string
	strike func(job, host, *stateserver.Server)
}{
	{"cancel", func(_ job, h host, _ *stateserver.Server) { _ = h.Signal(syscall.SIGTERM) }},
	{"kill host", func(_ job, h host, _ *stateserver.Server) { _ = h.Kill() }},
	{"kill terraform", func(j job, _ host, _ *stateserver.Server) { j.kill(isTerraform) }},
	{"kill provider", func(j job, _ host, _ *stateserver.Server) { j.kill(isProvider) }},
	{"kill all", func(j job, h host, _ *stateserver.Server) {
		_ = h.Signal(syscall.SIGSTOP) // so that none sees another die
		j.kill(isTerraform)
		j.kill(anyProgram)
		_ = h.Kill()
	}},
	{"refuse writes", func(_ job, _ host, s *stateserver.Server) { s.SetFault(stateserver.RefuseWrites) }},
	{"drop backend", func(_ job, _ host, s *stateserver.Server) { s.SetFault(stateserver.Down) }},
}

// tally counts, for one kind of fault, the objects that were left outside the state.
type tally struct{ rounds, named, unnamed int }

func TestNoFaultLeavesAnObjectUnnamed(t *testing.T) {
	rounds := 2 * len(faults)
	if testenv.IsLong() {
		rounds = 30 * len(faults)
	}
	for fault, count := range runFaults(t, rounds, false) {
		assert.Zero(t, count.unnamed, fault)
	}
}

// This gives the figures to compare with, and shows that the faults do bite.
func TestPlainTerraformExecLosesObjects(t *testing.T) {
	testenv.Long(t)
	assert.Positive(t, runFaults(t, 30*len(faults), true)["kill host"].unnamed)
}

func runFaults(t *testing.T, rounds int, plain bool) map[string]tally {
	binary := testenv.Terraform(t)
	var mu sync.Mutex
	counts := map[string]tally{}
	t.Run("round", func(t *testing.T) {
		for i := range rounds {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				j, server := newJob(t, binary)
				j.Plain = plain
				named, unnamed := round(t, i, j, server)
				mu.Lock()
				defer mu.Unlock()
				name := faults[i%len(faults)].name
				counts[name] = tally{counts[name].rounds + 1, counts[name].named + named, counts[name].unnamed + unnamed}
			})
		}
	})
	for _, fault := range faults {
		t.Logf("%-15s %+v", fault.name, counts[fault.name])
	}
	return counts
}

// round strikes one apply, reconciles until all is well, and counts the strays.
func round(t *testing.T, i int, j job, server *stateserver.Server) (named, unnamed int) {
	random := rand.New(rand.NewPCG(7, uint64(i)))
	names := []string{"a", "b", "c", "d"}
	if replacing := random.IntN(3) == 0; replacing {
		require.NoError(t, j.run(t.Context()))
		j.Generation, names = "2", []string{"a", "b", "d"}
	}
	victim := names[random.IntN(len(names))]
	before := j.Cloud.IDs(victim)
	j.Cloud.Order(t, victim, "wait")
	h := j.start(t)

	// Most faults strike inside a create, and the rest somewhere on the way to it.
	early := time.Duration(random.IntN(1500)) * time.Millisecond
	if random.IntN(4) > 0 {
		early = patience
	}
	for deadline := time.Now().Add(early); time.Now().Before(deadline); time.Sleep(tick) {
		if slices.ContainsFunc(j.Cloud.IDs(victim), func(id string) bool { return !slices.Contains(before, id) }) {
			break
		}
	}
	faults[i%len(faults)].strike(j, h, server)
	time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
	j.Cloud.Order(t, victim, "")
	<-h.exited
	if emptyDisk := i/len(faults)%2 == 1; emptyDisk || j.Plain {
		require.Eventually(t, func() bool { return len(j.processes(isTerraform)) == 0 }, patience, tick)
		j.kill(anyProgram) // the old pod is gone
		if emptyDisk {
			j.Dir = et.Dir(t)
		}
	}
	server.SetFault(stateserver.Healthy)

	unknown := reconcile(t, j, server)
	for _, id := range j.untracked(server) {
		if name, _, _ := strings.Cut(id, "."); slices.Contains(unknown, addresses[name]) {
			named++
		} else {
			unnamed++
		}
	}
	assert.Len(t, j.Cloud.IDs("*"), len(addresses)+named+unnamed, "every resource exists once")
	return named, unnamed
}

// reconcile plays a person who clears a dead lock and accepts an unknown outcome,
// and looks for no object. It returns the addresses that were named.
func reconcile(t *testing.T, j job, server *stateserver.Server) (unknown []string) {
	for range 4 {
		err := j.run(t.Context())
		if err == nil {
			return unknown
		}
		if incident, ok := errors.AsType[*tfsafe.IncidentError](err); ok {
			et.RequireReason(t, tfsafe.ErrOutcomeUnknown, err)
			unknown, j.Accept = append(unknown, incident.Addresses...), []string{incident.Token}
			continue
		}
		if !j.Plain {
			et.RequireReason(t, tfsafe.ErrStateLocked, err)
		}
		require.Empty(t, j.processes(isTerraform))
		server.SetHolder(et.StateName, nil)
	}
	require.FailNow(t, "the deployment did not converge")
	return nil
}
