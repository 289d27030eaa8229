package gateway

import (
	"os/exec"
	"syscall"
)

// tieToParent has Linux kill the provider when the gateway dies.
func tieToParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
