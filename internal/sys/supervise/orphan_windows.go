package supervise

import "golang.org/x/sys/windows"

const hostsDeathInterrupts = false

// orphan is a program whose host has died. Its job object went with the host, so
// only the program itself can be reached. The handle keeps its ID from being reused.
type orphan struct {
	pid    uint32
	handle windows.Handle // zero if it cannot be reached
}

// identify returns the zero identity for a process that is gone.
func identify(pid int) identity {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return identity{}
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // nothing to do about it
	var created, exited, kernel, user windows.Filetime
	if windows.GetProcessTimes(handle, &created, &exited, &kernel, &user) != nil {
		return identity{}
	}
	return identity{PID: pid, Start: created.Nanoseconds()}
}

func findOrphan(_ Log, recorded identity) orphan {
	handle, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, uint32(recorded.PID))
	if err != nil {
		return orphan{}
	}
	if identify(recorded.PID) != recorded {
		_ = windows.CloseHandle(handle)
		return orphan{}
	}
	return orphan{uint32(recorded.PID), handle}
}

func (o orphan) interrupt() {
	if o.handle != 0 {
		_ = sendBreak(o.pid) // it then has the grace period to finish by itself
	}
}

func (o orphan) kill() {
	if o.handle != 0 {
		_ = windows.TerminateProcess(o.handle, 1)
	}
}

func (o orphan) release() {
	if o.handle != 0 {
		_ = windows.CloseHandle(o.handle)
	}
}
