package family

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// holds is false, as macOS shows the descriptors of other processes only through libproc.
func holds(int, fs.FileInfo) bool { return false }

// parents maps each process to its parent.
func parents() map[int]int {
	found := map[int]int{}
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // without the list, only the first member is killed
	for _, p := range processes {
		found[int(p.Proc.P_pid)] = int(p.Eproc.Ppid)
	}
	return found
}
