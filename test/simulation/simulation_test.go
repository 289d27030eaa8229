package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

var (
	seedFlag      = flag.Int64("seed", -1, "play only the history of this seed")
	fromFlag      = flag.Uint64("from", 0, "skip the seeds up to this one")
	historiesFlag = flag.Uint64("histories", 0, "play this many histories, in place of the usual number")
	withoutFlag   = flag.String("without", "", "switch off the exemption of this name")
	allFlag       = flag.Bool("all", false, "go on after a failure, and print each failing history without its trace")
	besideFlag    = flag.Bool("beside", false, "play for each seed only its history with the receipt beside the state")
)

const defaultHistoryCount = 30_000

// besideEvery says which seeds have a second history. Encoding a receipt at each write makes that a slow one.
const besideEvery = 20

// historiesOf returns what is played for a seed.
func historiesOf(seed uint64) []history {
	switch {
	case *besideFlag:
		return []history{generateBeside(seed)}
	case seed%besideEvery == 0:
		return []history{generate(seed), generateBeside(seed)}
	default:
		return []history{generate(seed)}
	}
}

func historyCount() uint64 {
	switch {
	case *historiesFlag > 0:
		return *historiesFlag
	case testenv.IsLong():
		return 10_000_000
	case testing.Short():
		return 2_000
	default:
		return defaultHistoryCount
	}
}

// forEachSeed spreads the seeds over all cores, and stops once the test has failed, unless all failures are wanted.
func forEachSeed(t *testing.T, do func(seed uint64)) {
	// The heap is tiny and all of it is short-lived, so the usual setting collects far too often.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var taken atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for *allFlag || !t.Failed() {
				nth := taken.Add(1)
				if nth > historyCount() {
					return
				}
				do(*fromFlag + nth)
			}
		})
	}
	workers.Wait()
}

func TestHistoriesKeepEveryInvariant(t *testing.T) {
	switchedOff := exemptionsNamed(t, *withoutFlag)
	traced := rules{switchedOff: switchedOff, trace: t.Logf}
	if *seedFlag >= 0 {
		for _, h := range historiesOf(uint64(*seedFlag)) {
			explain(t, uint64(*seedFlag), h, traced)
		}
		return
	}
	var reached sync.Map
	var firstFailure sync.Once
	var counts census
	forEachSeed(t, func(seed uint64) {
		for _, h := range historiesOf(seed) {
			broken, fired := play(h, rules{switchedOff: switchedOff, reached: func(what any) { reached.LoadOrStore(what, true) }})
			switch {
			case broken != "" && *allFlag:
				explain(t, seed, h, rules{switchedOff: switchedOff})
			case broken != "":
				firstFailure.Do(func() { explain(t, seed, h, traced) })
			case *exemptionsFlag:
				counts.add(seed, h, fired)
			}
		}
	})
	if *exemptionsFlag {
		t.Logf("in %d histories:\n%s", historyCount(), &counts)
	}
	if t.Failed() || historyCount() < defaultHistoryCount {
		return
	}
	for _, hazard := range slices.Concat(hazards, recordingHazards, tornHazards, besideHazards, moveHazards, repairHazards) {
		for _, kind := range hazard.kinds {
			_, ok := reached.Load(strike{at: hazard.at, kind: kind})
			assert.True(t, ok, "never at a %s: %s", hazard.at, kind)
		}
	}
}

func TestHistoriesReachEachMilestone(t *testing.T) {
	reached := map[any]bool{}
	isMissing := func(m milestone) bool { return !reached[m] }
	for seed := uint64(1); seed <= 10_000 && slices.ContainsFunc(milestones, isMissing); seed++ {
		for _, h := range historiesOf(seed) {
			play(h, rules{reached: func(what any) { reached[what] = true }})
		}
	}
	for _, m := range milestones {
		assert.True(t, reached[m], "never reached: %s", m)
	}
}

// explain plays a history by those rules. If that fails, it takes the shortest form that still does.
func explain(t *testing.T, seed uint64, h history, shown rules) {
	fails := func(h history) bool {
		broken, _ := play(h, rules{switchedOff: shown.switchedOff})
		return broken != ""
	}
	if fails(h) {
		h = shrink(h, fails)
	}
	broken, _ := play(h, shown)
	if broken != "" {
		t.Errorf("seed %d: %s\n%s", seed, broken, h)
	}
}

func TestAHistoryReplaysExactly(t *testing.T) {
	traceOf := func(seed uint64) (lines []string) {
		for _, h := range historiesOf(seed) {
			play(h, rules{trace: func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }})
		}
		return lines
	}
	for seed := range uint64(200) {
		first := traceOf(seed)
		assert.NotEmpty(t, first)
		assert.Equal(t, first, traceOf(seed), "seed %d", seed)
	}
}
