// Package bounded reads files and streams up to a limit, so that a wrong path,
// such as that of a disk image or /dev/zero, cannot fill the caller's memory.
package bounded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// ReadFile returns the content of a file or pipe of at most limit bytes.
// Every error has the reason Invalid and names the path.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	defer file.Close()
	data, err := ReadAll(file, limit)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}

// ReadAll is ReadFile for an open stream, such as standard input. A regular file
// over the limit is refused unread.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	size := regularSize(r)
	var buf bytes.Buffer
	if size <= limit {
		buf.Grow(int(size) + bytes.MinRead)
		var err error
		if size, err = buf.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
			return nil, fault.Invalid.Wrap(err)
		}
	}
	if size > limit {
		return nil, fault.Invalid.Errorf("larger than the limit of %s; check that it is the right file", sizeText(limit))
	}
	return buf.Bytes(), nil
}

// regularSize is zero for anything but a regular file.
func regularSize(r io.Reader) int64 {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

func sizeText(size int64) string {
	if size > 0 && size%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", size>>20)
	}
	return fmt.Sprintf("%d bytes", size)
}
