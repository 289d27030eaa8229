package supervise

import (
	"os"
	"strconv"
)

// hostsDeathInterrupts is the lifeline's doing.
const hostsDeathInterrupts = true

// orphan is a program whose host has died.
type orphan struct {
	leader *os.Process // nil if it cannot be seen from here
	mark   mark
}

// identify records nothing: a process ID means nothing in another PID namespace,
// and findOrphan needs none.
func identify(int) identity { return identity{} }

// findOrphan looks for the oldest session leader whose standard output is the log.
// Any other is a descendant that has inherited it.
func findOrphan(l Log, _ identity) orphan {
	found := orphan{mark: l.mark()}
	log, err := os.Stat(l.Stdout())
	if err != nil {
		return found
	}
	writesLog := func(pid int) bool {
		stdout, err := os.Stat("/proc/" + strconv.Itoa(pid) + "/fd/1")
		return err == nil && os.SameFile(log, stdout)
	}
	var oldest process
	for _, p := range processes() {
		if p.session == p.pid && (oldest.pid == 0 || p.start < oldest.start) && writesLog(p.pid) {
			oldest = p
		}
	}
	if oldest.pid == 0 {
		return found
	}
	// The handle stays with one process, so a check made after taking it holds for good.
	if found.leader, _ = os.FindProcess(oldest.pid); !writesLog(oldest.pid) {
		found.release()
		found.leader = nil
	}
	return found
}

func (o orphan) interrupt() {
	if o.leader != nil {
		_ = o.leader.Signal(os.Interrupt)
	}
}

func (o orphan) kill() {
	session := 0
	if o.leader != nil && o.leader.Kill() == nil {
		session = o.leader.Pid
	}
	sweep(session, o.mark)
}

func (o orphan) release() {
	if o.leader != nil {
		_ = o.leader.Release()
	}
}
