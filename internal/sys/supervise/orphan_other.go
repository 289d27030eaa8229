//go:build unix && !linux

package supervise

import "syscall"

const hostsDeathInterrupts = false

// orphan is a program whose host has died.
type orphan identity

func findOrphan(_ Log, recorded identity) orphan { return orphan(recorded) }

// exists is false once the process ID has passed to another process.
func (o orphan) exists() bool { return o.PID > 0 && identify(o.PID) == identity(o) }

func (o orphan) interrupt() {
	if o.exists() {
		_ = syscall.Kill(o.PID, syscall.SIGINT)
	}
}

func (o orphan) kill() {
	if o.exists() {
		sweep(o.PID, mark{})
	}
}

func (orphan) release() {}
