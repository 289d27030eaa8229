// Package tempdir finds a temporary directory that plugins can use.
package tempdir

import (
	"fmt"
	"os"
	"runtime"
)

// maxLength leaves room for a plugin's socket, whose whole path can have 103 bytes on
// macOS and 107 on Linux.
const maxLength = 103 - len("/plugin1234567890")

// Check says why dir will not do, or returns nil.
func Check(dir string) error {
	if len(dir) > maxLength && runtime.GOOS != "windows" { // where plugins listen on loopback
		return fmt.Errorf("the path %s is too long for a socket", dir)
	}
	probe, err := os.CreateTemp(dir, "tfsafe-")
	if err != nil {
		return fmt.Errorf("%s cannot be written to", dir)
	}
	_, _ = probe.Close(), os.Remove(probe.Name())
	return nil
}

// Substitute returns own, which it creates, or else another directory that will do. It is
// empty if there is none. As in any temporary directory, each file must protect itself.
func Substitute(own string) string {
	_ = os.MkdirAll(own, 0o755) // Check tells
	for _, dir := range []string{own, "/tmp", "/var/tmp", "/dev/shm"} {
		if Check(dir) == nil {
			return dir
		}
	}
	return ""
}

// Writable returns the system's temporary directory, or else a substitute.
func Writable(own string) string {
	if Check(os.TempDir()) == nil {
		return os.TempDir()
	}
	return Substitute(own)
}

// Variable names the one that Go programs, Terraform among them, look at first for the directory.
func Variable() string {
	if runtime.GOOS == "windows" {
		return "TMP"
	}
	return "TMPDIR"
}
