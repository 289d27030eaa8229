package bench_test

import (
	"fmt"
	"io"
	"runtime"
	"text/tabwriter"
)

// row is one line of a report.
type row struct {
	name string
	flow flow
}

var (
	plainDeploy      = row{"Deploy, terraform-exec", execDeploy}
	safeDeploy       = row{"Deploy", engineDeploy}
	firstDeploy      = row{"The first after Install (once)", engineDeploy}
	emptyStoreDeploy = row{"With an empty store (once)", engineDeploy}

	plainCheck       = row{"No change, terraform-exec", execNoChange}
	barePlanCheck    = row{"A bare terraform plan", barePlan}
	fullCheck        = row{"Full check", engineNoChange}
	pooledFullCheck  = row{"Full check, with a pool", enginePooled}
	quickCheck       = row{"Quick check, with no pool", engineQuick}
	pooledQuickCheck = row{"Quick check, with a pool", enginePooledQuick}
	repeatedCheck    = row{"Within MaxAge", engineNotDue}

	// Each list begins with its baseline.
	deploys = []row{plainDeploy, safeDeploy, firstDeploy, emptyStoreDeploy}
	checks  = []row{plainCheck, barePlanCheck, fullCheck, pooledFullCheck, quickCheck, pooledQuickCheck, repeatedCheck}
)

// targets say how many times faster than its baseline a row should be, for each module that has a target.
var targets = []struct {
	row, baseline row
	onlyWall      bool
	times         map[string]float64
}{
	{row: pooledQuickCheck, baseline: plainCheck, times: map[string]float64{"two": 100, "vpc": 35, "small": 12}},
	{row: quickCheck, baseline: plainCheck, times: map[string]float64{"two": 18, "vpc": 15, "small": 4}},
	{row: fullCheck, baseline: plainCheck, times: map[string]float64{"two": 12, "vpc": 8, "small": 3}},
	{row: safeDeploy, baseline: plainDeploy, onlyWall: true, times: map[string]float64{"two": 9, "vpc": 5, "small": 1.6}},
	{row: repeatedCheck, baseline: plainCheck, times: map[string]float64{"two": 250, "vpc": 200, "small": 30}},
}

// report is what has been measured of one module.
type report struct {
	module string
	costs  map[row][]cost
	// paces are the checks in ten minutes.
	paces map[row]float64
}

func newReport(module string) *report {
	return &report{module: module, costs: map[row][]cost{}, paces: map[row]float64{}}
}

// ratios returns how many times faster a row is than the baseline, in wall and CPU time.
func (r *report) ratios(of, baseline row) (wall, cpu float64) {
	own := medians(r.costs[of])
	base := medians(r.costs[baseline])
	return base.wall / own.wall, base.cpu / own.cpu
}

func (r *report) print(out io.Writer) error {
	fmt.Fprintf(out, "\n%s: medians of %d rounds on %d cores, load average %s\n", r.module, len(r.costs[plainDeploy]), runtime.NumCPU(), loadAverage())
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\twall\tCPU\tpeak memory\ttimes faster\ttimes less CPU\trequests\tchecks in ten minutes")
	for _, rows := range [][]row{deploys, checks} {
		for _, row := range rows {
			c := medians(r.costs[row])
			wall, cpu := r.ratios(row, rows[0])
			fmt.Fprintf(w, "%s\t%.3f s\t%.3f s\t%.0f MB\t%.1f\t%.1f\t%.0f\t", row.name, c.wall, c.cpu, c.memory, wall, cpu, c.requests)
			if pace, measured := r.paces[row]; measured {
				fmt.Fprintf(w, "%.0f", pace)
			}
			fmt.Fprintln(w)
		}
	}
	return w.Flush()
}

func printRatios(out io.Writer, reports []*report) error {
	fmt.Fprintln(out, "\nTimes faster than terraform-exec, in wall and CPU time")
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, r := range reports {
		fmt.Fprint(w, "\t", r.module)
	}
	for _, target := range targets {
		fmt.Fprint(w, "\n", target.row.name)
		if target.onlyWall {
			fmt.Fprint(w, " (a target for wall time)")
		}
		for _, r := range reports {
			wall, cpu := r.ratios(target.row, target.baseline)
			fmt.Fprintf(w, "\t%.1f, %.1f", wall, cpu)
			switch times, has := target.times[r.module]; {
			case !has:
			case wall >= times && (cpu >= times || target.onlyWall):
				fmt.Fprintf(w, " (meets %g)", times)
			default:
				fmt.Fprintf(w, " (MISSES %g)", times)
			}
		}
	}
	fmt.Fprintln(w)
	return w.Flush()
}
