package statestore

import (
	"math"
	"os"

	"golang.org/x/sys/windows"
)

// tryTerraformsLock takes the lock that Terraform takes on a local state, until the file is closed.
func tryTerraformsLock(file *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	return windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 0, math.MaxUint32, new(windows.Overlapped)) == nil
}
