//go:build !linux

package supervise

import (
	"errors"
	"os"
	"os/exec"
)

// HasServices is false, since nothing here ties a program's life to that of several others.
const HasServices = false

// StartService fails.
func (Log) StartService(*exec.Cmd, bool) (*os.File, error) { return nil, errors.ErrUnsupported }

// OnlyServices is true, as there are none.
func (Log) OnlyServices([]int) bool { return true }

// EndServices has none to end.
func (Log) EndServices() {}
