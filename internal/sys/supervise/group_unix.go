//go:build unix

package supervise

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// group is a program and its descendants.
type group struct {
	leader   *os.Process
	lifeline *lifeline
}

func start(cmd *exec.Cmd, m mark) (*group, error) {
	// A session of its own has no terminal, so Ctrl-C reaches only the host and
	// nothing can stop to ask for a password.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	line, err := newLifeline(cmd)
	if err != nil {
		return nil, err
	}
	if err := m.start(cmd); err != nil {
		line.close()
		return nil, err
	}
	line.arm(cmd.Process.Pid)
	return &group{leader: cmd.Process, lifeline: line}, nil
}

// interrupt goes to the leader alone, which stops its children in order.
func (g *group) interrupt() error {
	g.lifeline.disarm() // or the host's death would count as a second interrupt
	if err := g.leader.Signal(os.Interrupt); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (g *group) kill() { _ = syscall.Kill(-g.leader.Pid, syscall.SIGKILL) }

// release is for once the leader has ended.
func (g *group) release() { g.lifeline.close() }

func (g *group) close(m mark) {
	// The leader has ended, so a process with its number is a stranger, and so is that one's group.
	if !errors.Is(syscall.Kill(g.leader.Pid, 0), syscall.ESRCH) {
		sweep(0, m)
		return
	}
	g.kill()
	sweep(g.leader.Pid, m)
}

func markInUse(file *os.File) error {
	// Blocking, since a reader that asks inUse holds the lock for a moment.
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
}

func inUse(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
