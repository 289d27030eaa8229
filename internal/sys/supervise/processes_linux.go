package supervise

import (
	"bytes"
	"os"
	"strconv"
)

// process is what /proc/PID/stat says.
type process struct {
	pid, session int
	start        uint64 // in clock ticks since the boot
	zombie       bool
}

// processes lists all but the caller. It lists none if /proc is that of another
// PID namespace, whose IDs would name the wrong processes.
func processes() (list []process) {
	self := strconv.Itoa(os.Getpid())
	if seenAs, _ := os.Readlink("/proc/self"); seenAs != self {
		return nil
	}
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && name != self {
			if p, ok := readProcess(pid); ok {
				list = append(list, p)
			}
		}
	}
	return list
}

func readProcess(pid int) (p process, ok bool) {
	const state, session, threads, start = 0, 3, 17, 19 // counted from after the command's name
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(data[bytes.LastIndexByte(data, ')')+1:])
	if len(fields) <= start {
		return process{}, false
	}
	p = process{pid: pid, zombie: string(fields[state]) == "Z" && string(fields[threads]) == "1"}
	p.session, _ = strconv.Atoi(string(fields[session]))
	p.start, _ = strconv.ParseUint(string(fields[start]), 10, 64)
	return p, true
}
