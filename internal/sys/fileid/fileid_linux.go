package fileid

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// birth returns when the file was created, or "" if the system does not say.
func birth(path string) string {
	var status unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &status)
	if err != nil || status.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%09d", status.Btime.Sec, status.Btime.Nsec)
}
