package testservers

import (
	"syscall"
	"time"
)

// Pause freezes the server for that long. Requests wait meanwhile.
func (p *process) Pause(length time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // fails only if it has ended
	time.Sleep(length)
	_ = p.cmd.Process.Signal(syscall.SIGCONT)
}
