//go:build !linux

package supervise_test

import (
	"os/exec"
	"testing"
)

var childKinds = []string{"plain"}

func detach(*exec.Cmd, bool)            {}
func playOnThisSystem(string, []string) {}
func requireNoChildren(*testing.T)      {}
