package hclfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/apparentlymart/go-textseg/v15/textseg"
)

// CheckJSON applies the limits to JSON that is plain data.
func CheckJSON(data []byte) error {
	_, err := measureJSON(data, ignoreString)
	return err
}

func ignoreString([]byte) (tokens int, err error) { return 0, nil }

// measureJSONConfig also measures the strings, which are parsed as templates when
// they are evaluated.
func measureJSONConfig(data []byte) (tokens int, err error) {
	return measureJSON(data, func(quoted []byte) (int, error) {
		var text string
		// A short template cannot be deep.
		if len(quoted) < maxNesting || json.Unmarshal(quoted, &text) != nil {
			return 0, nil
		}
		return template.check([]byte(text))
	})
}

func measureJSON(data []byte, measureString func(quoted []byte) (tokens int, err error)) (tokens int, err error) {
	var closers []byte
	for at := 0; at < len(data); at++ {
		switch b := data[at]; b {
		case ' ', '\t', '\r', '\n':
			continue
		case '[', '{':
			if closers = append(closers, b+2); len(closers) > maxNesting { // in ASCII each closer is two further on
				return 0, tooDeep(lineAt(data, at))
			}
		case ']', '}':
			if last := len(closers) - 1; last >= 0 && closers[last] == b {
				closers = closers[:last]
			}
		case '"':
			end := at + stringLength(data[at:])
			inside, err := measureString(data[at:end])
			if err != nil {
				return 0, fmt.Errorf("the string on line %d: %w", lineAt(data, at), err)
			}
			tokens, at = tokens+inside, end-1
		default:
			for isDigit(b) && at+1 < len(data) && isDigit(data[at+1]) || isLetter(b) && at+1 < len(data) && isLetter(data[at+1]) {
				at++
			}
		}
		if tokens++; tokens > maxTokens {
			return 0, tooManyTokens(maxTokens, splitRemedy)
		}
	}
	return tokens, nil
}

// stringLength ends a string exactly where HCL's scanner does. That one goes by
// grapheme clusters, and a cluster can take in the quote that follows it.
func stringLength(data []byte) int {
	escaped := false
	for at := 1; at < len(data); {
		b, size := data[at], 1
		switch {
		case b == '"' && !escaped:
			return at + 1
		case b < ' ':
			return at
		case b >= utf8.RuneSelf:
			size, _, _ = textseg.ScanGraphemeClusters(data[at:], true)
		}
		at, escaped = at+max(size, 1), b == '\\' && !escaped
	}
	return len(data)
}

func isDigit(b byte) bool  { return b >= '0' && b <= '9' }
func isLetter(b byte) bool { return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' }

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
