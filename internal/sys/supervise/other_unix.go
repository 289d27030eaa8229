//go:build unix && !linux

package supervise

import (
	"os/exec"
	"syscall"
	"time"
)

// lifeline does nothing here: when the host dies the program runs on, until
// [Log.Wait] stops it.
type lifeline struct{}

func newLifeline(*exec.Cmd) (*lifeline, error) { return &lifeline{}, nil }
func (*lifeline) arm(int)                      {}
func (*lifeline) disarm()                      {}
func (*lifeline) close()                       {}

// sweep waits for a process group that has been killed.
func sweep(group int, _ mark) {
	deadline := time.Now().Add(sweepTimeout)
	for group != 0 && syscall.Kill(-group, syscall.SIGKILL) == nil && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}
