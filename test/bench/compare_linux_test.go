package bench_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
)

const (
	baseline = "terraform-exec"
	// atOnce is how many deployments are checked at a time for the throughput: twice the cores.
	atOnce = 4
)

// compare takes the contenders in turn, so that a change of load meets them all.
func compare(b *testing.B, base job) {
	fresh := func(dir string) job {
		j := base
		j.Dir, j.Name = dir, "b-"+strings.ToLower(rand.Text())
		return j
	}
	var t table
	record := func(scene, contender string, j job) {
		c := j.measure(b)
		if testing.Verbose() {
			fmt.Printf("%s, %s: %.2f\n", scene, contender, c)
		}
		t.add(scene, contender, c)
	}
	plainDir, engineDir := b.TempDir(), et.Dir(b)
	fresh(engineDir).with(engineDeploy).measure(b) // fills the store

	var plains, safes []job
	for b.Loop() {
		plain, safe, first := fresh(plainDir), fresh(engineDir), fresh(et.Dir(b))
		plains, safes = append(plains, plain), append(safes, safe)
		record("deploy", baseline, plain.with(execDeploy))
		record("deploy", "tfsafe", safe.with(engineDeploy))
		first.with(engineInstall).measure(b)
		record("deploy", "tfsafe, first after install", first.with(engineDeploy))
		safe.with(engineSettle).measure(b)
		record("no change", baseline, plain.with(execNoChange))
		record("no change", "bare terraform plan", plain.with(barePlan))
		record("no change", "tfsafe", safe.with(engineNoChange))
		record("no change", "tfsafe, with a pool", safe.with(enginePooled))
		record("no change", "tfsafe, within MaxAge", safe.with(engineNotDue))
	}
	record("deploy", "tfsafe, empty store (once)", fresh(b.TempDir()).with(engineDeploy))
	t.print(b)
	if len(safes) >= atOnce {
		fmt.Printf("checks in ten minutes, %d at a time: %s %.0f, tfsafe %.0f, with a pool %.0f\n", atOnce, baseline,
			throughput(b, plains, execNoChange, 2), throughput(b, safes, engineNoChange, 8), throughput(b, safes, enginePooled, 16))
	}
}

// throughput checks some deployments side by side, each that many times, and scales the pace to ten minutes.
func throughput(b *testing.B, deployments []job, f flow, times int) float64 {
	walls := make([]float64, atOnce)
	var running sync.WaitGroup
	for i, j := range deployments[:atOnce] {
		j.Times = times
		running.Go(func() { walls[i] = j.with(f).measure(b).wall })
	}
	running.Wait()
	return float64(atOnce*times) / slices.Max(walls) * (10 * time.Minute).Seconds()
}

type row struct{ scene, contender string }

type table struct {
	rows  []row
	costs map[row][]cost
}

func (t *table) add(scene, contender string, c cost) {
	r := row{scene, contender}
	if t.costs == nil {
		t.costs = map[row][]cost{}
	}
	if t.costs[r] == nil {
		t.rows = append(t.rows, r)
	}
	t.costs[r] = append(t.costs[r], c)
}

func (t *table) print(b *testing.B) {
	fmt.Printf("\n%s: medians of %d rounds, load average %s\n", b.Name(), b.N, loadAverage())
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\t\twall\tCPU\tpeak memory\ttimes faster\ttimes less CPU\tshare of memory")
	for _, r := range t.rows {
		c, base := medians(t.costs[r]), medians(t.costs[row{r.scene, baseline}])
		fmt.Fprintf(w, "%s\t%s\t%.3f s\t%.3f s\t%.0f MB\t%.1f\t%.1f\t%.2f\n",
			r.scene, r.contender, c.wall, c.cpu, c.memory, base.wall/c.wall, base.cpu/c.cpu, c.memory/base.memory)
	}
	require.NoError(b, w.Flush())
	b.ReportMetric(0, "ns/op") // the sum of all contenders means nothing
}
