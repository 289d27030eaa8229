package statestore

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/windows"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Wine lets a locked file be read, so the error is made here.
func TestAFileThatTerraformHasLockedIsALockedState(t *testing.T) {
	for errno, want := range map[windows.Errno]fault.Reason{
		windows.ERROR_LOCK_VIOLATION: fault.StateLocked, windows.ERROR_SHARING_VIOLATION: fault.StateLocked, windows.ERROR_ACCESS_DENIED: fault.BackendUnreachable,
	} {
		assert.Equal(t, want, fault.Of(whyUnreadable(&fs.PathError{Op: "read", Path: "state", Err: errno})))
	}
}
