//go:build !linux

package supervise_test

import (
	"os/exec"
	"testing"
)

var childKinds = []string{"plain"}

func detach(*exec.Cmd, bool)       {}
func requireNoChildren(*testing.T) {}
