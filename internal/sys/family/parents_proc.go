//go:build unix && !darwin

package family

import (
	"bytes"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// holds reports whether a process has inherited the tether. The end for reading does
// not count: this process has it, and so has any child of it that is about to start.
func holds(pid int, tether fs.FileInfo) bool {
	descriptor := "/proc/" + strconv.Itoa(pid) + "/fd/" + strconv.Itoa(tetherDescriptor)
	link, err := os.Lstat(descriptor)
	if err != nil || link.Mode().Perm()&0o200 == 0 {
		return false
	}
	if target, _ := os.Readlink(descriptor); !strings.HasPrefix(target, "pipe:") { // a file's server may hang
		return false
	}
	pipe, err := os.Stat(descriptor)
	return err == nil && os.SameFile(pipe, tether)
}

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
