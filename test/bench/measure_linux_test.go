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
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const sampleInterval = 40 * time.Millisecond

// cost covers a host process and all its descendants, in seconds and megabytes.
type cost struct{ wall, cpu, memory float64 }

func (j job) measure(b *testing.B) (c cost) {
	encoded, err := json.Marshal(j)
	require.NoError(b, err)
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{jobVariable + "=" + string(encoded)}, &stdout, &stderr
	start := time.Now()
	require.NoError(b, cmd.Start())
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case err := <-exited:
			require.NoError(b, err, "%s", &stderr)
			c.wall, c.cpu = time.Since(start).Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			if stdout.Len() > 0 {
				_, err := fmt.Fscan(&stdout, &c.wall, &c.cpu)
				require.NoError(b, err)
			}
			return c
		case <-time.After(sampleInterval):
			c.memory = max(c.memory, float64(resident(strconv.Itoa(cmd.Process.Pid), ""))/1e6)
		}
	}
}

// reportCostOf is for a host of whose life only a part counts. It prints that part's wall and CPU time.
func reportCostOf(part func() error) error {
	start, cpu := time.Now(), cpuTime("self")
	err := part()
	fmt.Println(time.Since(start).Seconds(), cpuTime("self")-cpu)
	return err
}

// cpuTime adds up the seconds of a process and its descendants, alive or ended.
func cpuTime(pid string) (seconds float64) {
	const ticksPerSecond, firstTime = 100, 11 // counted from after the command's name
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > firstTime {
		for _, field := range fields[firstTime : firstTime+4] {
			ticks, _ := strconv.ParseFloat(string(field), 64)
			seconds += ticks / ticksPerSecond
		}
	}
	for _, child := range children(pid) {
		seconds += cpuTime(child)
	}
	return seconds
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
	return cost{of(func(c cost) float64 { return c.wall }), of(func(c cost) float64 { return c.cpu }), of(func(c cost) float64 { return c.memory })}
}

func loadAverage() string {
	load, _ := os.ReadFile("/proc/loadavg")
	minute, _, _ := strings.Cut(string(load), " ")
	return minute
}
