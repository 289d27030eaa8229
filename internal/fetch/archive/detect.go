package archive

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/tfsafe/tfsafe/internal/fetch/execformat"
)

// format is a kind of archive, known by the bytes at an offset.
type format struct {
	offset int
	magic  string
	// missesCuts is set if a file that is cut in the right place reads without an error.
	missesCuts bool
	// openTar yields the tar inside. It is nil for a zip.
	openTar func(io.Reader) (io.ReadCloser, error)
}

// tarEndMark is the number of zero bytes that end a tar.
const tarEndMark = 1024

// A plain tar comes first, since it starts with a file's name, which can be any text.
var formats = []format{
	{257, "ustar", true, func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(r), nil }},
	{0, "PK", false, nil},
	{0, "\x1f\x8b", false, func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{0, "BZh", false, func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }},
	{0, "\xfd7zXZ\x00", true, func(r io.Reader) (io.ReadCloser, error) {
		tar, err := xz.NewReader(r)
		return io.NopCloser(tar), err
	}},
	{0, "\x28\xb5\x2f\xfd", false, func(r io.Reader) (io.ReadCloser, error) {
		tar, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) // which starts no goroutine
		if err != nil {
			return nil, err
		}
		return tar.IOReadCloser(), nil
	}},
}

func detect(source *os.File) (format, error) {
	head := make([]byte, 512)
	n, _ := source.ReadAt(head, 0)
	for _, f := range formats {
		if strings.HasPrefix(string(head[f.offset:]), f.magic) {
			return f, nil
		}
	}
	return format{}, bad("is %s, not a zip or tar archive", execformat.Describe(head[:n]))
}

// Is reports whether file starts as an archive does.
func Is(file string) bool {
	source, err := os.Open(file)
	if err != nil {
		return false
	}
	defer source.Close()
	_, err = detect(source)
	return err == nil
}

func (x *extraction) readArchive(source *os.File) error {
	f, err := detect(source)
	if err != nil {
		return err
	}
	if f.openTar == nil {
		return x.readZip(source)
	}
	tar, err := f.openTar(bufio.NewReaderSize(source, 1<<16))
	if err != nil {
		return damaged(err)
	}
	defer tar.Close()
	var end zeroCounter
	if err = x.readTar(io.TeeReader(tar, &end)); err == nil && f.missesCuts && end < tarEndMark {
		return bad("is cut short")
	}
	return err
}

// zeroCounter counts the zero bytes at the end of what is written to it.
type zeroCounter int

func (z *zeroCounter) Write(p []byte) (int, error) {
	rest := bytes.TrimRight(p, "\x00")
	if len(rest) > 0 {
		*z = 0
	}
	*z += zeroCounter(len(p) - len(rest))
	return len(p), nil
}
