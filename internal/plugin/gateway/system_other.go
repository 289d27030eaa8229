//go:build !linux

package gateway

import (
	"errors"
	"net"
	"os"
	"os/exec"
)

// tieToParent has no signal to ask for here, so the provider of a gateway that was
// killed ends with Terraform's process group or job.
func tieToParent(*exec.Cmd) {}

// There is no lender here, and so no use for the rest.

func sendFiles(net.Conn, []*os.File) error      { return errors.ErrUnsupported }
func receiveFiles(net.Conn) ([]*os.File, error) { return nil, errors.ErrUnsupported }
func resident(int) (own, ofFiles int64)         { return 0, 0 }
