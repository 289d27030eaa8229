package testservers

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// confine ends the server with a test process that dies. For root, notRoot runs it
// in a user namespace, where it has another ID and still reads root's files.
func confine(cmd *exec.Cmd, quit os.Signal, notRoot bool) {
	signal, _ := quit.(syscall.Signal)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: signal}
	if notRoot && os.Geteuid() == 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getegid(), Size: 1}}
	}
}
