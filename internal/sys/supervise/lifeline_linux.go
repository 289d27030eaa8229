package supervise

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// lifeline has the kernel send the program one SIGTERM when the host dies.
//
// It is a pipe whose only writer is the host, set to signal its reader. The
// usual parent-death signal will not do: it is sent again for each of the host's
// threads that adopts the program while dying, and Terraform takes a second
// signal as the order to quit without saving.
type lifeline struct{ read, write *os.File }

func newLifeline(cmd *exec.Cmd) (*lifeline, error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe2", err)
	}
	line := &lifeline{os.NewFile(uintptr(fds[0]), "lifeline"), os.NewFile(uintptr(fds[1]), "lifeline")}
	cmd.ExtraFiles = []*os.File{line.read}
	return line, nil
}

// arm ignores errors: without a lifeline the program runs on until [Log.Wait]
// stops it.
func (l *lifeline) arm(pid int) { _ = l.signalAtEnd(pid, unix.SIGTERM) }

func (l *lifeline) signalAtEnd(pid int, signal unix.Signal) error {
	for _, setting := range [][2]int{{unix.F_SETSIG, int(signal)}, {unix.F_SETOWN, pid}, {unix.F_SETFL, unix.O_ASYNC}} {
		if _, err := unix.FcntlInt(l.read.Fd(), setting[0], setting[1]); err != nil {
			return os.NewSyscallError("fcntl", err)
		}
	}
	return nil
}

func (l *lifeline) disarm() { _, _ = unix.FcntlInt(l.read.Fd(), unix.F_SETFL, 0) }

func (l *lifeline) close() {
	l.disarm()
	_, _ = l.read.Close(), l.write.Close()
}
