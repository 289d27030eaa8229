//go:build unix

package family

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// tetherDescriptor is above those that scripts name, and those that shells take for themselves.
	tetherDescriptor = 47
	// exitGrace is how long a family may take to vanish once its first member has.
	exitGrace = 100 * time.Millisecond
)

// Family is a program and its descendants.
type Family struct {
	first int
	// tether is a pipe whose other end every member inherits.
	tether *os.File
}

// Start starts the command.
func Start(cmd *exec.Cmd) (*Family, error) {
	tether, inherited, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer inherited.Close()
	const standardStreams = 3
	cmd.ExtraFiles = append(make([]*os.File, tetherDescriptor-standardStreams), inherited)
	if err := cmd.Start(); err != nil {
		_ = tether.Close()
		return nil, err
	}
	return &Family{first: cmd.Process.Pid, tether: tether}, nil
}

// Kill halts all members before it kills any, so that none acts on another's end.
func (f *Family) Kill() {
	members := map[int]bool{}
	if syscall.Kill(f.first, syscall.SIGSTOP) == nil {
		members[f.first] = true
	}
	f.kill(members)
}

// KillRest is Kill for a family whose first member has been waited for, so that its
// ID may be another's by now.
func (f *Family) KillRest() { f.kill(map[int]bool{}) }

// kill starts from members that are halted. One whose parent has ended is known by the tether.
func (f *Family) kill(members map[int]bool) {
	tether, _ := f.tether.Stat() // without it, none is known that way
	for known := -1; known < len(members); {
		known = len(members)
		for pid, parent := range parents() {
			if !members[pid] && (members[parent] || holds(pid, tether)) {
				members[pid] = true
				_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended
			}
		}
	}
	for pid := range members {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// WhenGone calls cleanUp once no member is left. If some live on, it returns
// at once and the call comes later.
func (f *Family) WhenGone(cleanUp func()) {
	finish := func() {
		_ = f.tether.Close()
		cleanUp()
	}
	if f.endsBy(time.Now().Add(exitGrace)) {
		finish()
		return
	}
	go func() {
		f.endsBy(time.Time{})
		finish()
	}()
}

func (f *Family) endsBy(deadline time.Time) bool {
	_ = f.tether.SetReadDeadline(deadline) // a pipe supports deadlines
	_, err := io.Copy(io.Discard, f.tether)
	return err == nil
}
