package shell

import (
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/tfsafe/tfsafe/internal/script/tools"
	"github.com/tfsafe/tfsafe/internal/text"
)

// MaxScriptSize bounds what is read to be cleaned or interpreted.
const MaxScriptSize = 16 << 20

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

// Clean returns a script without its byte order mark and Windows line ends, and
// UTF-16 as UTF-8. After an error the text can be examined, but must not be run.
func Clean(raw string) (string, error) {
	converted, err := text.Convert([]byte(raw))
	text := string(converted)
	if HasCRLF(text) {
		text = strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\r")
	}
	return text, err
}

// Sourced returns the file that "source" reads. A bare name is looked for on PATH first.
func Sourced(dir, path, name string) string {
	for _, entry := range SplitPath(path) {
		file := tools.HostPath(dir, filepath.Join(entry, name))
		if info, err := os.Stat(file); err == nil && !info.IsDir() && filepath.Base(name) == name {
			return file
		}
	}
	return tools.HostPath(dir, name)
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
