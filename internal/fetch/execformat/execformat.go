// Package execformat tells, from its headers, whether a file is a whole
// program for a platform. It reads ELF, PE and Mach-O on any host.
package execformat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
)

// Error says what is wrong with a file. Its text is a predicate, to follow the
// file's name: "is for arm64, not amd64".
type Error struct{ Problem string }

func (e *Error) Error() string { return e.Problem }

// ErrScript is Check's result for a file that starts with "#!".
var ErrScript error = &Error{"is a script, not a compiled program"}

// program is what the headers claim.
type program struct {
	systems []string
	arches  []string
	size    uint64 // the least that holds everything they point to
}

// Check returns an *Error unless path is a complete executable for goos and goarch.
func Check(path, goos, goarch string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return check(file, info.Size(), goos, goarch)
}

func check(file io.ReaderAt, size int64, goos, goarch string) error {
	head := make([]byte, 512)
	n, err := file.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	head = head[:n]
	read := readerFor(head)
	switch {
	case n == 0:
		return &Error{"is empty"}
	case bytes.HasPrefix(head, []byte("#!")):
		return ErrScript
	case read == nil:
		return &Error{"is " + Describe(head) + ", not a program"}
	}
	watched := &endWatcher{ReaderAt: file}
	p, err := parse(read, watched)
	switch {
	case err != nil && watched.passedEnd:
		return &Error{fmt.Sprintf("is cut short: its headers point past its %d bytes", size)}
	case err != nil:
		return &Error{fmt.Sprintf("has damaged headers: %v", err)}
	case !slices.Contains(p.systems, goos):
		return &Error{fmt.Sprintf("is for %s, not %s", p.systems[0], goos)}
	case !slices.ContainsFunc(p.arches, func(arch string) bool { return runs(goos, goarch, arch) }):
		return &Error{fmt.Sprintf("is for %s, not %s", strings.Join(p.arches, " and "), goarch)}
	case p.size > uint64(size):
		return &Error{fmt.Sprintf("is cut short: it has %d bytes of at least %d", size, p.size)}
	}
	return nil
}

// runs allows for the emulators that come with macOS and Windows.
func runs(goos, host, arch string) bool {
	return arch == host || (host == "arm64" && arch == "amd64" && (goos == "darwin" || goos == "windows"))
}

// parse contains the panics that the debug packages allow themselves on bad input.
func parse(read func(io.ReaderAt) (program, error), file io.ReaderAt) (p program, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	return read(file)
}

// endWatcher notices a read past the end, which the debug packages report in
// ways that cannot be told from other faults.
type endWatcher struct {
	io.ReaderAt
	passedEnd bool
}

func (w *endWatcher) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	w.passedEnd = w.passedEnd || n < len(p)
	return n, err
}

// Describe says what a file is from its first bytes: "an HTML page".
func Describe(head []byte) string {
	text := bytes.TrimSpace(bytes.TrimPrefix(head, []byte("\xef\xbb\xbf")))
	kind := http.DetectContentType(text)
	switch {
	case len(head) == 0:
		return "empty"
	case readerFor(head) != nil:
		return "a program"
	case bytes.HasPrefix(text, []byte("version https://git-lfs")):
		return "a Git LFS pointer"
	case strings.HasPrefix(kind, "text/html"):
		return "an HTML page"
	case strings.HasPrefix(kind, "text/xml"):
		return "an XML document"
	case strings.HasPrefix(kind, "text/"):
		return "text"
	case kind == "application/zip":
		return "a zip archive"
	case kind == "application/x-gzip":
		return "a gzip archive"
	case len(bytes.Trim(head, "\x00")) == 0:
		return "filled with zeros"
	default:
		return "data of an unknown kind"
	}
}
