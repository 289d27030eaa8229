package bench_test

import (
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
)

const (
	// atOnce is how many deployments are checked at a time for the throughput: twice the cores.
	atOnce = 4
	// paceFor is about how long they are checked, unless one check of each takes longer.
	paceFor = 3 * time.Second
)

// BenchmarkCompare measures each module, and ends with the ratios of all.
func BenchmarkCompare(b *testing.B) {
	var reports []*report
	for _, m := range modules {
		b.Run(m.name, func(b *testing.B) {
			c := &comparison{b: b, subject: m.start(b), report: newReport(m.name)}
			c.run()
			require.NoError(b, c.report.print(os.Stdout))
			b.ReportMetric(0, "ns/op") // the sum of all contenders means nothing
			reports = append(reports, c.report)
		})
	}
	require.NoError(b, printRatios(os.Stdout, reports))
}

// comparison is the measuring of one module.
type comparison struct {
	b *testing.B
	subject
	report *report
	// plains are deployed with terraform-exec, and safes with tfsafe.
	plains, safes []job
}

// run takes the contenders in turn, so that a change of load meets them all.
func (c *comparison) run() {
	engineDir := et.Dir(c.b)
	first := c.fresh(engineDir)
	c.measure(first.with(engineInstall))
	c.record(firstDeploy, first)
	c.settle(first)

	for c.b.Loop() {
		plain := c.fresh(c.b.TempDir())
		safe := c.fresh(engineDir)
		c.record(plainDeploy, plain)
		c.record(safeDeploy, safe)
		c.plains = append(c.plains, plain)
		c.settle(safe)
		for _, r := range checks {
			if r.flow.isPlain() {
				c.record(r, plain)
			} else {
				c.record(r, safe)
			}
		}
	}

	c.fillUp(engineDir)
	for _, r := range checks {
		if r != barePlanCheck {
			c.report.paces[r] = c.pace(r)
		}
	}
	// This comes last, since the copies of the providers keep the disk busy.
	c.record(emptyStoreDeploy, c.fresh(c.b.TempDir()))
}

func (c *comparison) fresh(dir string) job {
	j := c.job
	j.Dir = dir
	j.Name = "b-" + strings.ToLower(rand.Text())
	return j
}

func (c *comparison) measure(j job) cost {
	spent, err := j.measure(c.cloud)
	require.NoError(c.b, err)
	return spent
}

func (c *comparison) record(r row, j job) {
	spent := c.measure(j.with(r.flow))
	if testing.Verbose() {
		fmt.Printf("%s: %.3f\n", r.name, spent)
	}
	c.report.costs[r] = append(c.report.costs[r], spent)
}

func (c *comparison) settle(safe job) {
	c.measure(safe.with(engineSettle))
	c.safes = append(c.safes, safe)
}

// fillUp adds deployments until there are enough to check side by side. A copy of a
// working directory has the same objects to look at, and spares a slow apply.
func (c *comparison) fillUp(engineDir string) {
	for len(c.plains) < atOnce {
		plain := c.plains[0]
		plain.Dir = c.b.TempDir()
		require.NoError(c.b, os.CopyFS(plain.Dir, os.DirFS(c.plains[0].Dir)))
		c.plains = append(c.plains, plain)
	}
	for len(c.safes) < atOnce {
		safe := c.fresh(engineDir)
		c.measure(safe.with(engineDeploy))
		c.settle(safe)
	}
}

// pace checks some deployments side by side, each in a host of its own, and returns how many checks that makes in ten minutes.
func (c *comparison) pace(r row) float64 {
	one := medians(c.report.costs[r])
	oneOfEach := max(one.wall, one.cpu*atOnce/float64(runtime.NumCPU()))
	times := int(math.Ceil(paceFor.Seconds() / oneOfEach))
	deployments := c.safes
	if r.flow.isPlain() {
		deployments = c.plains
	}

	walls := make([]float64, atOnce)
	var hosts errgroup.Group
	for i, j := range deployments[:atOnce] {
		j.Times = times
		hosts.Go(func() error {
			spent, err := j.with(r.flow).measure(c.cloud)
			walls[i] = spent.wall
			return err
		})
	}
	require.NoError(c.b, hosts.Wait())
	return float64(atOnce*times) / slices.Max(walls) * (10 * time.Minute).Seconds()
}
