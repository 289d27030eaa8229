//go:build !linux

package supervise

import (
	"errors"
	"os"
)

func allocate(*os.File, int64) error { return errors.ErrUnsupported }

// HasRoom is always false here, as no disk is reserved.
func (Log) HasRoom() bool { return false }
