package faults_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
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

var roundsFlag = flag.Int("rounds", 0, "play this many rounds of each fault, in place of the usual number")

type fault struct {
	name string
	// strike reports whether it found its target.
	strike func(job, host, *stateserver.Server) bool
	// killsProvider is set for the only ones that may leave an outcome unknown.
	killsProvider bool
}

var processFaults = []fault{
	{name: "cancel", strike: func(_ job, h host, _ *stateserver.Server) bool { return h.Signal(syscall.SIGTERM) == nil }},
	{name: "kill host", strike: func(_ job, h host, _ *stateserver.Server) bool { return h.Kill() == nil }},
	{name: "kill terraform", strike: func(j job, _ host, _ *stateserver.Server) bool { return j.kill(isTerraform) }},
	{name: "kill provider", strike: func(j job, _ host, _ *stateserver.Server) bool { return j.kill(isProvider) }, killsProvider: true},
	{name: "kill all", strike: func(j job, h host, _ *stateserver.Server) bool { return j.killAll(h) }, killsProvider: true},
}

var serverFaults = []fault{
	{name: "refuse writes", strike: failBackend(stateserver.RefuseWrites)},
	{name: "drop backend", strike: failBackend(stateserver.Down)},
}

// A real kill hits the write of so small a state too seldom, so these cut the file after the kill.
var fileFaults = []fault{
	{name: "empty state", strike: killInWrite(0), killsProvider: true},
	{name: "tear state", strike: killInWrite(0.5), killsProvider: true},
}

func faultsOf(caller program) []fault {
	if caller == local {
		return slices.Concat(processFaults, fileFaults)
	}
	return slices.Concat(processFaults, serverFaults)
}

// killInWrite cuts the state only if an apply was under way.
func killInWrite(part float64) func(job, host, *stateserver.Server) bool {
	return func(j job, h host, _ *stateserver.Server) bool {
		found := j.killAll(h)
		<-h.exited
		journals, _ := filepath.Glob(filepath.Join(j.Dir, "runs", "*", "apply.out"))
		return found && len(journals) > 0 && j.tear(part) == nil
	}
}

// roundsOfEach returns how often each fault is to strike.
func roundsOfEach(usual, long int) int {
	switch {
	case *roundsFlag > 0:
		return *roundsFlag
	case testenv.IsLong():
		return long
	default:
		return usual
	}
}

func failBackend(fault stateserver.Fault) func(job, host, *stateserver.Server) bool {
	return func(_ job, _ host, s *stateserver.Server) bool {
		s.SetFault(fault)
		return true
	}
}

// tally counts for one kind of fault.
type tally struct {
	// struck is the rounds in which it came during a create, and made the run fail.
	rounds, struck int
	// The objects that were left outside the state.
	named, unnamed int
	// unlocked is the rounds in which a person had to free a lock.
	unlocked int
}

func (a tally) plus(b tally) tally {
	return tally{a.rounds + b.rounds, a.struck + b.struck, a.named + b.named, a.unnamed + b.unnamed, a.unlocked + b.unlocked}
}

func TestNoFaultLeavesAnObjectUnnamed(t *testing.T) {
	for fault, count := range runFaults(t, roundsOfEach(2, 143), wired) {
		assert.Zero(t, count.unnamed, fault)
	}
}

// Each round loses the machine as well, so only what is beside the state is left.
func TestNoFaultLeavesAnObjectUnnamedInTheShortestProgram(t *testing.T) {
	for fault, count := range runFaults(t, roundsOfEach(1, 43), shortest) {
		assert.Zero(t, count.unnamed, fault)
	}
}

func TestNoFaultLeavesAnObjectUnnamedWithLocalState(t *testing.T) {
	for fault, count := range runFaults(t, roundsOfEach(1, 43), local) {
		assert.Zero(t, count.unnamed, fault)
		assert.Zero(t, count.unlocked, fault)
	}
}

// This gives the figures to compare with, and shows that the faults can lose objects.
func TestPlainTerraformExecLosesObjects(t *testing.T) {
	testenv.Long(t)
	assert.Positive(t, runFaults(t, roundsOfEach(30, 30), plain)["kill host"].unnamed)
}

func runFaults(t *testing.T, roundsOfEach int, caller program) map[string]tally {
	faults := faultsOf(caller)
	binary := testenv.Terraform(t)
	var mu sync.Mutex
	counts := map[string]tally{}
	t.Run("round", func(t *testing.T) {
		for i := range roundsOfEach * len(faults) {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				j, server := newJob(t, binary)
				j.Program = caller
				if caller == local {
					j = j.withLocalState(t)
				}
				count := round(t, i, j, server)
				mu.Lock()
				defer mu.Unlock()
				name := faults[i%len(faults)].name
				counts[name] = counts[name].plus(count)
			})
		}
	})
	for _, fault := range faults {
		t.Logf("%-15s %+v", fault.name, counts[fault.name])
		assert.Positive(t, counts[fault.name].struck, "%q never struck, so the run proves nothing about it", fault.name)
	}
	return counts
}

// round strikes one apply, reconciles until all is well, and counts the objects
// that the state does not have.
func round(t *testing.T, i int, j job, server *stateserver.Server) tally {
	faults := faultsOf(j.Program)
	fault := faults[i%len(faults)]
	isFirst := i < len(faults)
	count := tally{rounds: 1}
	random := rand.New(rand.NewPCG(7, uint64(i)))
	names := []string{"a", "b", "c", "d"}
	emptyDisk := i/len(faults)%2 == 1 && j.Program != local || j.Program == shortest
	if emptyDisk && j.Program == wired {
		j.Stash = t.TempDir()
	}
	if replacing := random.IntN(3) == 0; replacing {
		require.NoError(t, j.run(t.Context()))
		j.Generation, names = "2", []string{"a", "b", "d"}
	}
	old := j.Cloud.IDs("*")
	victim := names[random.IntN(len(names))]
	before := j.Cloud.IDs(victim)
	j.Cloud.Order(t, victim, "wait")
	if isFirst && fault.name == "cancel" { // which below keeps the create waiting until the host has exited
		j.Grace = 0
	}
	h := j.start(t)

	// Most faults strike inside a create, and the rest somewhere on the way to it.
	early := time.Duration(random.IntN(1500)) * time.Millisecond
	if random.IntN(4) > 0 || isFirst {
		early = patience
	}
	inCreate := false
	for deadline := time.Now().Add(early); !inCreate && time.Now().Before(deadline); time.Sleep(tick) {
		inCreate = slices.ContainsFunc(j.Cloud.IDs(victim), func(id string) bool { return !slices.Contains(before, id) })
	}
	found := fault.strike(j, h, server)
	if isFirst && fault.name == "cancel" { // else the apply may finish before the signal arrives
		select {
		case <-h.exited:
		case <-time.After(patience):
		}
	}
	time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
	j.Cloud.Order(t, victim, "")
	<-h.exited
	if inCreate && found && !h.cmd.ProcessState.Success() {
		count.struck++
	}
	if emptyDisk || j.Program == plain {
		require.Eventually(t, func() bool { return len(j.processes(isTerraform)) == 0 }, patience, tick)
		j.kill(anyProgram) // the old pod is gone
		if emptyDisk {
			j.Dir = et.Dir(t)
		}
	}
	server.SetFault(stateserver.Healthy)

	made := slices.DeleteFunc(j.Cloud.IDs("*"), func(id string) bool { return slices.Contains(old, id) })
	unknown, unlocked := reconcile(t, j, server)
	if unlocked {
		count.unlocked++
	}
	if j.Program == wired || j.Program == local {
		assert.Subset(t, mayBeInFlight(made, fault.killsProvider), unknown, "made: %v", made)
		assert.False(t, unlocked && len(made) > 0, "the lock is noted before the first create")
	}
	for _, id := range j.untracked(server) {
		if name, _, _ := strings.Cut(id, "."); slices.Contains(unknown, addresses[name]) {
			count.named++
		} else {
			count.unnamed++
		}
	}
	assert.Len(t, j.Cloud.IDs("*"), len(addresses)+count.named+count.unnamed, "every resource exists once")
	return count
}

// mayBeInFlight returns the creates that a provider can have had in hand when it died: c, and
// of the others the last that has made its object, or the next.
func mayBeInFlight(made []string, providerDied bool) []string {
	if !providerDied {
		return nil
	}
	chain := []string{"a", "b", "d"}
	for len(chain) > 1 && slices.ContainsFunc(made, func(id string) bool { return strings.HasPrefix(id, chain[1]+".") }) {
		chain = chain[1:]
	}
	if chain[0] == "d" {
		return []string{addresses["d"]}
	}
	return []string{addresses["c"], addresses[chain[0]], addresses[chain[1]]}
}

// reconcile plays a person who clears a dead lock and accepts an unknown outcome,
// and looks for no object. It returns the addresses that were named.
func reconcile(t *testing.T, j job, server *stateserver.Server) (unknown []string, unlocked bool) {
	for range 4 {
		err := j.run(t.Context())
		if err == nil {
			return unknown, unlocked
		}
		if incident, ok := errors.AsType[*tfsafe.IncidentError](err); ok {
			et.RequireReason(t, tfsafe.ErrOutcomeUnknown, err)
			unknown, j.Accept = append(unknown, incident.Addresses...), []string{incident.Token}
			continue
		}
		if j.Program != plain {
			et.RequireReason(t, tfsafe.ErrStateLocked, err)
		}
		require.Empty(t, j.processes(isTerraform))
		server.SetHolder(et.StateName, nil)
		unlocked = true
	}
	require.FailNow(t, "the deployment did not converge")
	return nil, false
}
