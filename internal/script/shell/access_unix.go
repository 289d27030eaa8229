//go:build unix

package shell

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// mayAccess asks about reading, writing or executing, by the letters r, w and x.
func mayAccess(file string, _ fs.FileMode, letter byte) bool {
	return unix.Access(file, map[byte]uint32{'r': unix.R_OK, 'w': unix.W_OK, 'x': unix.X_OK}[letter]) == nil
}
