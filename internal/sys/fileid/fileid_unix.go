//go:build unix

package fileid

import (
	"cmp"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Of returns the ID of the file at path. Where the time of its creation is not known, a
// change of its owner or mode makes it look like a copy.
func Of(path string) (ID, error) {
	var status unix.Stat_t
	if err := unix.Stat(path, &status); err != nil {
		return ID{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	changed := fmt.Sprintf("%d.%09d", status.Ctim.Sec, status.Ctim.Nsec)
	return ID{Device: fmt.Sprint(status.Dev), File: fmt.Sprintf("%d@%s", status.Ino, cmp.Or(birth(path), changed))}, nil
}
