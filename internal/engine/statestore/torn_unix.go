//go:build unix

package statestore

import (
	"os"
	"syscall"
)

// tryTerraformsLock takes the lock that Terraform takes on a local state, until the file is closed.
func tryTerraformsLock(file *os.File) bool {
	return syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}) == nil
}
