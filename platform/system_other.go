//go:build !windows

package platform

import "os/exec"

// Only Windows has command lines and a registry.

func setCommandLine(*exec.Cmd, string) {}

func registeredGit() []string { return nil }
