package supervise

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// reserve claims disk for an empty file. Where the file system cannot, it only
// proves that there is room now.
func reserve(file *os.File, size int64) error {
	if size <= 0 {
		return nil
	}
	err := allocate(file, size)
	if errors.Is(err, errors.ErrUnsupported) {
		_, err = io.CopyN(io.NewOffsetWriter(file, 0), zeros{}, size)
		err = errors.Join(err, file.Truncate(0))
	}
	if err != nil {
		return fmt.Errorf("there is no room for %d KiB of output in %s; free some disk: %w", size>>10, file.Name(), err)
	}
	return nil
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
