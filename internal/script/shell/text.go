package shell

import (
	"strings"
	"unicode/utf8"

	"github.com/tfsafe/tfsafe/internal/textfile"
)

// HasMark reports whether text starts with a byte order mark.
func HasMark(text string) bool {
	return strings.HasPrefix(text, "\ufeff") || strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff")
}

// HasCRLF reports whether text was saved with Windows line ends. A few of them
// further down are data, as in a here-document.
func HasCRLF(text string) bool {
	first, _, ended := strings.Cut(text, "\n")
	return ended && strings.HasSuffix(first, "\r") || 2*strings.Count(text, "\r\n") > strings.Count(text, "\n")
}

// Clean returns a script as its author meant it, whatever saved it.
func Clean(text string) string {
	if HasMark(text) {
		if decoded, err := textfile.Decode([]byte(text)); err == nil {
			text = string(decoded)
		}
		text = strings.TrimPrefix(text, "\ufeff")
	}
	if HasCRLF(text) {
		text = strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\r")
	}
	return text
}

// withValidComments lets a comment be in any code page. The parser wants UTF-8.
func withValidComments(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			line = strings.ToValidUTF8(line, "?")
		}
		out.WriteString(line)
	}
	return out.String()
}
