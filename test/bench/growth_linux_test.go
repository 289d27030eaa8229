package bench_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// BenchmarkGrowthInDeployments deploys each of many IDs twice, all asking at once.
func BenchmarkGrowthInDeployments(b *testing.B) {
	for _, count := range []int{20, 200} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			ownCost(b, count, "deployment", func(engine *tfsafe.Engine) {
				var calls errgroup.Group
				for i := range count {
					calls.Go(func() error { return deployTwice(b, engine, fmt.Sprint("id", i), 1) })
				}
				require.NoError(b, calls.Wait())
			})
		})
	}
}

// BenchmarkGrowthInResources deploys one module twice. Each resource has a secret
// of its own, which the diff must look for in all the others.
func BenchmarkGrowthInResources(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			ownCost(b, count, "resource", func(engine *tfsafe.Engine) { require.NoError(b, deployTwice(b, engine, "id", count)) })
		})
	}
}

func deployTwice(b *testing.B, engine *tfsafe.Engine, id string, resources int) error {
	var module strings.Builder
	for i := range resources {
		fmt.Fprintf(&module, "resource \"terraform_data\" \"r%d\" { input = { name = \"r%[1]d\", password = sensitive(\"secret-%[1]d\") } }\n", i)
	}
	d := et.Inline(module.String())
	d.ID, d.Diff = id, true
	for _, want := range []int{resources, 0} {
		result, err := engine.Deploy(b.Context(), d)
		if err != nil {
			return err
		} else if got := len(result.Plan.Changes); got != want {
			return fmt.Errorf("%d changes, not %d", got, want)
		}
	}
	return nil
}

// ownCost reports what this process spends on each unit of work, and what it still
// holds afterwards. Terraform's processes do not count.
func ownCost(b *testing.B, units int, unit string, work func(*tfsafe.Engine)) {
	var cpu time.Duration
	var allocated, kept int64
	for b.Loop() {
		engine, err := tfsafe.New(et.Config(b, testenv.Terraform(b)))
		require.NoError(b, err)
		require.NoError(b, deployTwice(b, engine, "warm-up", 1))
		before, start := memory(), ownCPU(b)
		work(engine)
		cpu += ownCPU(b) - start
		after := memory()
		allocated += int64(after.TotalAlloc - before.TotalAlloc)
		kept += int64(after.HeapAlloc) - int64(before.HeapAlloc)
		runtime.KeepAlive(engine)
	}
	all := float64(b.N * units)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cpu.Seconds()*1e3/all, "CPU-ms/"+unit)
	b.ReportMetric(float64(allocated)/1e3/all, "allocated-kB/"+unit)
	b.ReportMetric(float64(kept)/1e3/all, "kept-kB/"+unit)
}

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return stats
}

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
