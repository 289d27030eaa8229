//go:build unix && !linux

package supervise

import (
	"os/exec"
	"syscall"
	"time"
)

// lifeline does nothing here: when the host dies the program runs to its end.
type lifeline struct{}

func newLifeline(*exec.Cmd) (*lifeline, error) { return &lifeline{}, nil }
func (*lifeline) arm(int)                      {}
func (*lifeline) disarm()                      {}
func (*lifeline) close()                       {}

// sweep waits for a process group that has been killed.
func sweep(group int, _ string) {
	deadline := time.Now().Add(5 * time.Second)
	for group != 0 && syscall.Kill(-group, syscall.SIGKILL) == nil && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}
