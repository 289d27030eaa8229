package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

var (
	onlySeed  = flag.Int64("seed", -1, "play only the history of this seed")
	firstSeed = flag.Uint64("from", 0, "skip the seeds up to this one")
)

func historyCount() uint64 {
	switch {
	case testenv.IsLong():
		return 10_000_000
	case testing.Short():
		return 2_000
	default:
		return 100_000
	}
}

func TestHistoriesKeepEveryInvariant(t *testing.T) {
	if *onlySeed >= 0 {
		report(t, uint64(*onlySeed))
		return
	}
	var (
		next    atomic.Uint64
		workers sync.WaitGroup
		struck  sync.Map
		failure sync.Once
	)
	next.Store(*firstSeed)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1); seed <= historyCount() && !t.Failed(); seed = next.Add(1) {
				if play(generate(seed), func(at point, kind mishap) { struck.LoadOrStore(strike{at: at, kind: kind}, true) }, nil) != "" {
					failure.Do(func() { report(t, seed) })
				}
			}
		})
	}
	workers.Wait()
	for _, m := range slices.Concat(hazards, recordingHazards) {
		for _, kind := range m.kinds {
			_, ok := struck.Load(strike{at: m.at, kind: kind})
			assert.True(t, ok || t.Failed() || testing.Short(), "never at a %s: %s", m.at, kind)
		}
	}
}

// report prints the shortest form of a history that fails, and what each step led to.
func report(t *testing.T, seed uint64) {
	ignore := func(point, mishap) {}
	h := generate(seed)
	if play(h, ignore, nil) != "" {
		h = shrink(h, func(h history) bool { return play(h, ignore, nil) != "" })
	}
	if broken := play(h, ignore, t.Logf); broken != "" {
		t.Errorf("seed %d: %s\n%s", seed, broken, h)
	}
}

func TestAHistoryReplaysExactly(t *testing.T) {
	for seed := range uint64(200) {
		var traces [2][]string
		for i := range traces {
			play(generate(seed), func(point, mishap) {}, func(format string, args ...any) { traces[i] = append(traces[i], fmt.Sprintf(format, args...)) })
		}
		assert.NotEmpty(t, traces[0])
		assert.Equal(t, traces[0], traces[1], "seed %d", seed)
	}
}
