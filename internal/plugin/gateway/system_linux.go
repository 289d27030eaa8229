package gateway

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// tieToParent has Linux kill the provider when the process that starts it dies.
func tieToParent(cmd *exec.Cmd) { cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL} }

// sendFiles gives the other end of a Unix socket copies of open files.
func sendFiles(conn net.Conn, files []*os.File) error {
	var copies []int
	for _, file := range files {
		// Fd would make the file block, and its number is another's once it has been closed.
		raw, err := file.SyscallConn()
		if err != nil {
			return err
		}
		var copied int
		if closed := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil || err != nil {
			return errors.Join(closed, err)
		}
		defer unix.Close(copied)
		copies = append(copies, copied)
	}
	_, _, err := conn.(*net.UnixConn).WriteMsgUnix([]byte{0}, unix.UnixRights(copies...), nil)
	return err
}

// receiveFiles returns at least one.
func receiveFiles(conn net.Conn) (files []*os.File, err error) {
	control := make([]byte, 64)
	_, size, _, _, err := conn.(*net.UnixConn).ReadMsgUnix([]byte{0}, control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, errors.Join(errors.New("the lender has no process"), err)
	}
	numbers, err := unix.ParseUnixRights(&messages[0])
	for _, number := range numbers {
		files = append(files, os.NewFile(uintptr(number), "lent"))
	}
	return files, err
}

// resident returns a process's memory in bytes: its own, and the pages of files.
func resident(pid int) (own, ofFiles int64) {
	var size, all int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)) // one that has died takes none
	_, _ = fmt.Sscan(string(statm), &size, &all, &ofFiles)
	page := int64(os.Getpagesize())
	return (all - ofFiles) * page, ofFiles * page
}
