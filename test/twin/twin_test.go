package twin

import (
	"cmp"
	"flag"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

var (
	seedFlag      = flag.Int64("seed", -1, "play only the history of this seed, and trace it")
	fromFlag      = flag.Uint64("from", 0, "skip the seeds up to this one")
	historiesFlag = flag.Uint64("histories", 0, "play this many histories, in place of the usual number")
	shrinkFlag    = flag.Bool("shrink", true, "look for the shortest form of the first history that fails")
)

const (
	defaultHistoryCount = 40
	defaultKillCount    = 10
	defaultQuickCount   = 12
	// providerVersions is enough for an upgrade that leaves one out.
	providerVersions = 3
)

func TestMain(m *testing.M) {
	tfsafe.Main()
	m.Run()
}

func seeds(usual uint64) (first, count uint64) {
	switch {
	case *seedFlag >= 0:
		return uint64(*seedFlag), 1
	case *historiesFlag > 0:
		return *fromFlag + 1, *historiesFlag
	case testenv.IsLong():
		return *fromFlag + 1, 500
	case testing.Short():
		return *fromFlag + 1, 4
	default:
		return *fromFlag + 1, usual
	}
}

func TestTheTwinsAgree(t *testing.T) {
	testenv.Unix(t)
	playAll(t, defaultHistoryCount, generate, func(*world) {})
}

func TestAKillLeavesWhatTerraformWouldHaveSaved(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc to find a run's processes")
	}
	playAll(t, defaultKillCount, generateKill, func(*world) {})
}

func TestAQuickCheckAgreesWithAFullPlan(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a quick check needs Linux")
	}
	testenv.Terraform(t) // Without the tools, there is nothing to count.
	var mu sync.Mutex
	counts := map[verdict]int{}
	t.Cleanup(func() { // The histories end after this function.
		t.Logf("%d checks were quick, %d fell back on a difference, and %d had nothing to replay", counts[wasQuick], counts[fellBack], counts[wasFull])
		const manyChecks = 30
		if counts[wasQuick] == 0 && counts[fellBack]+counts[wasFull] >= manyChecks {
			t.Error("no check was quick")
		}
	})
	playAll(t, defaultQuickCount, generateQuick, func(w *world) {
		mu.Lock()
		defer mu.Unlock()
		counts[w.quick.verdict]++
	})
}

// playAll calls afterStep for each step of each history, but not while it shrinks one.
func playAll(t *testing.T, usual uint64, generate func(seed uint64) history, afterStep func(*world)) {
	testenv.Terraform(t) // This skips the test without the tools.
	mirrors := testprovider.TwinMirrors(t, providerVersions)
	// Shrinking plays a history dozens of times, so only one gets that.
	var shrunk atomic.Bool
	first, count := seeds(usual)
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			h := generate(seed)
			difference := play(t, h, mirrors, func(s step, w *world) {
				trace(t, s, w)
				afterStep(w)
			})
			if difference == "" {
				return
			}
			if *shrinkFlag && !shrunk.Swap(true) {
				h = shrink(h, func(shorter history) bool {
					found := play(t, shorter, mirrors, func(step, *world) {})
					difference = cmp.Or(found, difference)
					return found != ""
				})
			}
			t.Errorf("seed %d: %s\n%s", seed, difference, h)
		})
	}
}

// trace logs a step, what plain Terraform has done in a run, and how a check went.
func trace(t *testing.T, s step, w *world) {
	t.Log(describe(s))
	switch s.(type) {
	case run:
		t.Logf("  took %q %s", w.last.log, w.last.errors())
	case kill:
		t.Log(" ", cmp.Or(w.kill, "the apply never came to that moment"))
	}
	if w.quick != nil {
		t.Logf("  the check %s, and found %s %q", w.quick.verdict, w.quick.found, w.quick.notices)
	}
}
