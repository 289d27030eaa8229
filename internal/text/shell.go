package text

import "strings"

// ShellWord returns a word that a POSIX shell reads as exactly this text.
func ShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
