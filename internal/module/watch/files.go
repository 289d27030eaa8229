package watch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// maxTotalSize bounds what one digest reads.
const maxTotalSize = 256 << 20

// Files are absolute paths. They must not be cleaned, since the system follows a link before the
// two dots after it.
type Files []string

// Digest returns one of all that Terraform's functions would now learn from the paths. An error
// means that this cannot be told.
func (f Files) Digest() ([sha256.Size]byte, error) {
	digest := sha256.New()
	left := int64(maxTotalSize)
	for _, path := range f {
		content := sha256.New()
		kind, size, err := read(path, content, left)
		if err != nil {
			return [sha256.Size]byte{}, err
		}
		left -= size
		fmt.Fprintf(digest, "%q %s %x\n", path, kind, content.Sum(nil))
	}
	return [sha256.Size]byte(digest.Sum(nil)), nil
}

// kind is what a path leads to.
type kind string

const (
	absent    kind = "absent"
	directory kind = "directory"
	regular   kind = "regular"
)

// look fails for a pipe or a device, whose content is not there to be compared.
func look(path string) (kind, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return absent, nil
	case err != nil:
		return "", err
	case info.IsDir():
		return directory, nil
	case info.Mode().IsRegular():
		return regular, nil
	}
	return "", fmt.Errorf("%s is not a regular file", path)
}

// read copies a regular file of at most limit bytes to w.
func read(path string, w io.Writer, limit int64) (kind, int64, error) {
	found, err := look(path)
	if found != regular {
		return found, 0, err
	}
	// A pipe may have taken the file's place by now, and opening that would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return "", 0, err
	case !info.Mode().IsRegular():
		return "", 0, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		return "", 0, fmt.Errorf("%s is too large to be compared", path)
	}
	size, err := io.Copy(w, io.LimitReader(file, info.Size()+1))
	if err == nil && size != info.Size() {
		// This also holds for the files of /proc, which can tell each process something else.
		err = fmt.Errorf("%s changes while it is read", path)
	}
	return regular, size, err
}
