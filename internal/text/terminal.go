package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out, as Go does, whatever could move the cursor or reorder
// text: control characters, bidirectional controls, Unicode's line and
// paragraph separators, and bytes that are not UTF-8. It keeps newline and tab.
func Escape(s string) string { return escape(s, "\n\t") }

// Line is Escape for text that must stay on one line, or in one table cell.
func Line(s string) string { return escape(s, "") }

// Unsafe reports whether Line escapes r.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func escape(s, keep string) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if r == utf8.RuneError && size == 1 || Unsafe(r) && !strings.ContainsRune(keep, r) {
			quoted := strconv.QuoteToASCII(s[i : i+size])
			out.WriteString(s[copied:i])
			out.WriteString(quoted[1 : len(quoted)-1])
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	return out.String() + s[copied:]
}
