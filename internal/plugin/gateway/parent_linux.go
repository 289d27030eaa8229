package gateway

import (
	"os/exec"
	"syscall"
)

// tieToParent makes a kill of the gateway a kill of its provider.
func tieToParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
