package bench_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const sampleInterval = 40 * time.Millisecond

// cost covers a host process and all its descendants, in seconds and megabytes. requests are those that reached the cloud meanwhile.
type cost struct{ wall, cpu, memory, requests float64 }

// ownReport is what a host prints at its end.
type ownReport struct {
	// Peak is the most memory that it has had. A short call can end before the first sample.
	Peak int64
	// Part is set if only a part of its life counts.
	Part *part
}

type part struct {
	Began, Ended time.Time
	CPU          time.Duration
}

// measure runs the job in a new host process.
func (j job) measure(cloud *requestLog) (cost, error) {
	encoded, err := json.Marshal(j)
	if err != nil {
		return cost{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(os.Args[0])
	cmd.Env = []string{jobVariable + "=" + string(encoded)}
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	counted := part{Began: time.Now()}
	peak, err := runAndSample(cmd)
	counted.Ended = time.Now()
	if err != nil {
		return cost{}, fmt.Errorf("%w: %s", err, &stderr)
	}
	counted.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()

	var own ownReport
	if err := json.Unmarshal(stdout.Bytes(), &own); err != nil {
		return cost{}, err
	}
	if own.Part != nil {
		counted = *own.Part
	}
	return cost{
		wall: counted.Ended.Sub(counted.Began).Seconds(), cpu: counted.CPU.Seconds(),
		memory: float64(max(peak, own.Peak)) / 1e6, requests: float64(cloud.between(counted.Began, counted.Ended)),
	}, nil
}

// runAndSample returns the most memory that it saw the command have.
func runAndSample(cmd *exec.Cmd) (peak int64, err error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case err := <-exited:
			return peak, err
		case <-time.After(sampleInterval):
			peak = max(peak, int64(resident(strconv.Itoa(cmd.Process.Pid), "")))
		}
	}
}

// measurePart runs in the host.
func measurePart(work func() error) (*part, error) {
	before := familyCPU()
	p := &part{Began: time.Now()}
	err := work()
	p.Ended = time.Now()
	p.CPU = familyCPU() - before
	return p, err
}

// familyCPU adds up the time of this process and its descendants, alive or ended.
func familyCPU() time.Duration {
	var ended unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &ended) // which fails only for a wrong argument
	return time.Duration(ended.Utime.Nano()+ended.Stime.Nano()) + livingCPU(strconv.Itoa(os.Getpid()))
}

// livingCPU reads the clocks of a process and its descendants. The ticks in /proc are too coarse for a quick check,
// and serve only for those that a descendant has waited for.
func livingCPU(pid string) time.Duration {
	const schedulersClock = 2
	number, _ := strconv.Atoi(pid)
	var clock unix.Timespec
	_ = unix.ClockGettime(int32(^number<<3|schedulersClock), &clock) // as clock_getcpuclockid names it; it may have ended
	total := time.Duration(clock.Nano())
	for _, child := range children(pid) {
		total += livingCPU(child) + endedCPU(child)
	}
	return total
}

// endedCPU is the time of the children that a process has waited for.
func endedCPU(pid string) (total time.Duration) {
	const tick = 10 * time.Millisecond
	const firstTime = 13 // counted from after the command's name
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= firstTime {
		return 0
	}
	for _, field := range fields[firstTime : firstTime+2] {
		ticks, _ := strconv.Atoi(field)
		total += time.Duration(ticks) * tick
	}
	return total
}

// statusBytes returns one of a process's figures of memory, or zero if it has ended.
func statusBytes(pid, name string) int64 {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	var kibibytes int64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10
}

// resident adds up the memory of a process and its descendants. A child with its
// parent's very figures has not yet left the parent's memory for a program.
func resident(pid, parent string) (total int) {
	statm, _ := os.ReadFile("/proc/" + pid + "/statm") // it may have ended
	var size, pages int
	if _, err := fmt.Sscan(string(statm), &size, &pages); err != nil || string(statm) == parent {
		return 0
	}
	for _, child := range children(pid) {
		total += resident(child, string(statm))
	}
	return total + pages*os.Getpagesize()
}

func children(pid string) (pids []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(text))...)
	}
	return pids
}

func medians(costs []cost) cost {
	of := func(part func(cost) float64) float64 {
		var values []float64
		for _, c := range costs {
			values = append(values, part(c))
		}
		slices.Sort(values)
		return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
	}
	return cost{
		wall:     of(func(c cost) float64 { return c.wall }),
		cpu:      of(func(c cost) float64 { return c.cpu }),
		memory:   of(func(c cost) float64 { return c.memory }),
		requests: of(func(c cost) float64 { return c.requests }),
	}
}

func loadAverage() string {
	load, _ := os.ReadFile("/proc/loadavg")
	minute, _, _ := strings.Cut(string(load), " ")
	return minute
}
