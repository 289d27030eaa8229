//go:build !linux && !darwin

package pkgstore

import "io/fs"

// identity adds nothing here: a stamp is the size, mode and modification time.
func identity(fs.FileInfo) (changed int64, inode uint64) { return 0, 0 }
