package text

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

// ReadFile returns the decoded text of a file or pipe of at most limit bytes.
// Every error has the reason Invalid and names the path.
func ReadFile(path string, limit int64) ([]byte, error) {
	data, err := bounded.ReadFile(path, limit)
	if err != nil {
		return nil, err
	}
	text, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Decode returns a copy of data as valid UTF-8, without a byte order mark. It takes UTF-8 with or
// without that mark, and UTF-16 with it, as Windows tools save text. Line ends are left alone.
func Decode(data []byte) ([]byte, error) {
	text, err := Convert(data)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return nil, fault.Invalid.Errorf("line %d is not valid UTF-8; check that this is a text file, and save it as UTF-8", number)
		}
	}
	return text, nil
}

// Convert is like Decode, but passes on bytes that are not UTF-8, as a script may
// hold them. With an error, the text has U+FFFD in place of what was damaged.
func Convert(data []byte) ([]byte, error) {
	// Nop stands for UTF-8, whose own decoder would replace invalid bytes.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	// The UTF-16 decoder reports damage in no other way than by replacing it.
	if at := bytes.IndexRune(text, utf8.RuneError); at >= 0 && !bytes.HasSuffix(data, text) {
		line := 1 + bytes.Count(text[:at], []byte("\n"))
		return text, fault.Invalid.Errorf("line %d holds a damaged UTF-16 character; save the text again as UTF-8", line)
	}
	return text, err
}
