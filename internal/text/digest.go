// Package text reads text as people save it, prints it safely on a terminal, and gives it a short name.
package text

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Digest returns twelve hexadecimal digits for a list of texts. Stored data holds such
// digests, so the result for the same texts must never change.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}
