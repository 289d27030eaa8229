// Package digest gives texts a short name that stays the same in every release.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Of returns twelve hexadecimal digits for a list of texts.
func Of(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}
