//go:build !linux

package testservers

import (
	"os"
	"os/exec"
)

func confine(*exec.Cmd, os.Signal, bool) {}
