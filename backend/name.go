package backend

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

const (
	idMark        = "{id}"
	workspaceMark = "{workspace}"
)

// Name turns any text into a name that every backend and file system accepts,
// and that differs for different texts. The function is frozen, because states
// are stored under its results.
//
// The name is a readable part, a dash, the letter x, and the first 80 bits of the
// text's SHA-256 in lower-case base32. The readable part is the text's runs of
// ASCII letters and digits, in lower case, joined by dashes and cut to 24
// characters; if it is empty, the dash goes too. So a name has at most 42
// characters, and never ends in a dash and a number, which Kubernetes refuses.
func Name(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
	readable := strings.Join(words, "-")
	readable = strings.TrimRight(readable[:min(len(readable), 24)], "-")
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(strings.TrimPrefix(readable+"-x", "-") + base32.StdEncoding.EncodeToString(sum[:10]))
}
