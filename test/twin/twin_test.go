package twin

import (
	"cmp"
	"flag"
	"fmt"
	"runtime"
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
	playAll(t, defaultHistoryCount, generate)
}

func TestAKillLeavesWhatTerraformWouldHaveSaved(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc to find a run's processes")
	}
	playAll(t, defaultKillCount, generateKill)
}

func playAll(t *testing.T, usual uint64, generate func(seed uint64) history) {
	testenv.Terraform(t) // This skips the test without the tools.
	mirrors := testprovider.TwinMirrors(t, providerVersions)
	// Shrinking plays a history dozens of times, so only one gets that.
	var shrunk atomic.Bool
	first, count := seeds(usual)
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			h := generate(seed)
			difference := play(t, h, mirrors, tracer(t))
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

// tracer logs each step, and what plain Terraform has done in a run.
func tracer(t *testing.T) func(step, *world) {
	return func(s step, w *world) {
		t.Log(describe(s))
		switch s.(type) {
		case run:
			t.Logf("  took %q %s", w.last.log, w.last.errors())
		case kill:
			t.Log(" ", cmp.Or(w.kill, "the apply never came to that moment"))
		}
	}
}
