package supervise

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// HasServices reports whether this system can run them.
const HasServices = true

// StartService is cmd.Start for a program that works for the log's run without being its
// descendant. It may start long before that run, and is ended along with it. The kernel kills
// it once the returned file is closed, here and in every process that was given a copy. With
// withGroup, that also kills the programs that it has started, unless they have left its process group.
func (l Log) StartService(cmd *exec.Cmd, withGroup bool) (tether *os.File, err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	line, err := newLifeline(cmd)
	if err != nil {
		return nil, err
	}
	defer line.read.Close()
	if err = l.mark().start(cmd); err == nil {
		target := cmd.Process.Pid
		if withGroup {
			target = -target
		}
		if err = line.signalAtEnd(target, syscall.SIGKILL); err == nil {
			return line.write, nil
		}
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
	_ = line.write.Close()
	return nil, err
}

// OnlyServices reports whether none but these processes are left of the log's services,
// and of what they have started.
func (l Log) OnlyServices(pids []int) bool {
	m := l.mark()
	return !slices.ContainsFunc(processes(), func(p process) bool { return !slices.Contains(pids, p.pid) && m.isOn(p.pid) })
}

// EndServices kills the log's services, and all that they have started.
func (l Log) EndServices() { sweep(0, l.mark()) }
