//go:build !linux

package gateway

import (
	"io"
	"os/exec"
)

// tieToParent has no signal to ask for here, so the provider of a gateway that was
// killed ends with Terraform's process group or job. Until then it must not hold
// Terraform's pipe, which Terraform would wait for.
func tieToParent(cmd *exec.Cmd) {
	if cmd.Stderr != nil {
		cmd.Stderr, cmd.WaitDelay = struct{ io.Writer }{cmd.Stderr}, drainTimeout
	}
}
