//go:build unix && !darwin

package family

import (
	"bytes"
	"os"
	"strconv"
)

// parents maps each process to its parent. It is empty if /proc is missing or is
// that of another PID namespace, whose IDs would name the wrong processes.
func parents() map[int]int {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	found := map[int]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		afterName := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(afterName) > 1 {
			found[pid], _ = strconv.Atoi(string(afterName[1]))
		}
	}
	return found
}
