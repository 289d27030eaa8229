// Package textfile turns a text file, however it was saved, into UTF-8.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Read returns the decoded text of a file or pipe of at most limit bytes.
// Every error has the reason Invalid and names the path.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	defer file.Close()
	text, err := ReadAll(file, limit)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}

// ReadAll is Read for an open stream, such as standard input. A regular file
// over the limit is refused unread.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	size := regularSize(r)
	var buf bytes.Buffer
	if size <= limit {
		buf.Grow(int(size) + bytes.MinRead)
		var err error
		if size, err = buf.ReadFrom(io.LimitReader(r, max(limit, limit+1))); err != nil {
			return nil, fault.Invalid.Wrap(err)
		}
	}
	if size > limit {
		return nil, fault.Invalid.Errorf("larger than the limit of %s; check that it is the right file", sizeText(limit))
	}
	return Decode(buf.Bytes())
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

// Decode returns data as UTF-8 without a byte order mark. It reads UTF-8, and
// UTF-16 that starts with its mark, as PowerShell's ">" writes it. UTF-8 is
// not copied, and line ends are left alone. Errors have the reason Invalid.
func Decode(data []byte) ([]byte, error) {
	var err error
	switch {
	case hasPrefix(data, "\xff\xfe\x00\x00"), hasPrefix(data, "\x00\x00\xfe\xff"):
		return nil, fault.Invalid.Errorf("the text is UTF-32; save it as UTF-8")
	case hasPrefix(data, "\x1f\x8b"):
		return nil, fault.Invalid.Errorf("this is gzip data, not text; unpack it first")
	case hasPrefix(data, "PK\x03\x04"):
		return nil, fault.Invalid.Errorf("this is a zip archive, not text; for a saved plan, use the output of \"terraform show -json\"")
	case hasPrefix(data, "\xff\xfe"):
		data, err = fromUTF16(data[2:], binary.LittleEndian)
	case hasPrefix(data, "\xfe\xff"):
		data, err = fromUTF16(data[2:], binary.BigEndian)
	}
	if err != nil {
		return nil, err
	}
	// A file that was converted twice has two marks.
	for hasPrefix(data, "\ufeff") {
		data = data[len("\ufeff"):]
	}
	if at := bytes.IndexByte(data, 0); at >= 0 {
		return nil, fault.Invalid.Errorf("line %d holds a NUL byte, as binary data or UTF-16 without a byte order mark does; save it as UTF-8", lineAt(data, at))
	}
	if !utf8.Valid(data) {
		return nil, fault.Invalid.Errorf("line %d is not valid UTF-8, and may be in a code page such as Windows-1252; save it as UTF-8", lineAt(data, firstInvalid(data)))
	}
	return data, nil
}

// fromUTF16 refuses what utf16.Decode would silently replace.
func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	if len(data)%2 != 0 {
		return nil, fault.Invalid.Errorf("the UTF-16 text is cut short, or had text in another encoding appended; save it again as UTF-8")
	}
	text := make([]byte, 0, len(data)/2)
	for i := 0; i < len(data); i += 2 {
		r := rune(order.Uint16(data[i:]))
		if utf16.IsSurrogate(r) {
			var low rune
			if i += 2; i < len(data) {
				low = rune(order.Uint16(data[i:]))
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, fault.Invalid.Errorf("line %d holds half of a UTF-16 character; save it again as UTF-8", lineAt(text, len(text)))
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, nil
}

func hasPrefix(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func firstInvalid(data []byte) int {
	at := 0
	for {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size <= 1 {
			return at
		}
		at += size
	}
}
