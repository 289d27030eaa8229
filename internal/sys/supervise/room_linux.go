package supervise

import (
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, size int64) error {
	for {
		if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size); err != unix.EINTR {
			return err
		}
	}
}

// HasRoom reports whether disk is still reserved past the end of standard output.
// That proves that no write has failed for want of space, and that the file has not
// been cut or replaced, since either gives the room back.
func (l Log) HasRoom() bool {
	const blockSize, moreThanRounding = 512, 256 << 10
	var stat unix.Stat_t
	return unix.Stat(l.Stdout(), &stat) == nil && stat.Blocks*blockSize-stat.Size > moreThanRounding
}
