package supervise

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"
)

// sweepTimeout bounds the wait for a process that is stuck in the kernel.
const sweepTimeout = 5 * time.Second

// sweep kills every process in the session, or with marker in its environment,
// which finds those that left the session too. It returns once they are gone.
func sweep(session int, marker string) {
	killed := map[int]bool{}
	for deadline := time.Now().Add(sweepTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		alive := false
		for _, pid := range pids() {
			zombie, sid, ok := status(pid)
			ours := ok && (killed[pid] || session != 0 && sid == session || !zombie && marked(pid, marker))
			switch {
			case !ours:
			case zombie:
				// A host that is process 1 of its container inherits the orphans.
				_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
			case syscall.Kill(pid, syscall.SIGKILL) == nil:
				killed[pid], alive = true, true
			}
		}
		if !alive {
			return
		}
	}
}

func pids() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// status reads /proc/PID/stat. Kernel threads, which are in no session, and
// processes that have gone are not ok.
func status(pid int) (zombie bool, session int, ok bool) {
	const state, sid, threads = 0, 3, 17 // counted from after the command's name
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(data[bytes.LastIndexByte(data, ')')+1:])
	if len(fields) <= threads {
		return false, 0, false
	}
	session, _ = strconv.Atoi(string(fields[sid]))
	return string(fields[state]) == "Z" && string(fields[threads]) == "1", session, session != 0
}

func marked(pid int, marker string) bool {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(environ, []byte(marker))
}
