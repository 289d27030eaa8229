//go:build unix

package workcopy

import (
	"time"

	"golang.org/x/sys/unix"
)

// setLinkTime gives a link its source's time, by which git tells that it has not changed.
func setLinkTime(link string, modified time.Time) {
	at := unix.NsecToTimespec(modified.UnixNano())
	_ = unix.UtimesNanoAt(unix.AT_FDCWD, link, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW) // git can also compare the targets
}
