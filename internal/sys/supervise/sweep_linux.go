package supervise

import (
	"syscall"
	"time"
)

// sweep kills every process that is in the session or has the mark, and returns
// once they are gone. A caller that is process 1 of its container, or a subreaper,
// inherits them as they lose their parents, so sweep reaps them too.
func sweep(session int, m mark) {
	killed := map[process]bool{}
	for deadline := time.Now().Add(sweepTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		// A process that ends may pass on children which this pass has already seen,
		// so the last pass must be one in which nothing happens.
		busy := session != 0 && endGroup(session)
		for _, p := range processes() {
			living := process{pid: p.pid, start: p.start}
			switch ours := killed[living] || session != 0 && p.session == session || m.isOn(p.pid); {
			case !ours:
			case p.zombie:
				busy = reap(p.pid) || busy
			case syscall.Kill(p.pid, syscall.SIGKILL) == nil:
				killed[living], busy = true, true
			}
		}
		if !busy {
			return
		}
	}
}

// endGroup works without /proc. It reports whether the caller had a child in the group.
func endGroup(group int) bool {
	_, err := syscall.Wait4(-group, nil, syscall.WNOHANG, nil)
	return err == nil && syscall.Kill(-group, syscall.SIGKILL) == nil
}

func reap(pid int) bool {
	reaped, _ := syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
	return reaped == pid
}
