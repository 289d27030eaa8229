package supervise

import "golang.org/x/sys/unix"

// identify returns the zero identity for a process that is gone.
func identify(pid int) identity {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return identity{}
	}
	return identity{PID: pid, Start: info.Proc.P_starttime.Nano()}
}
