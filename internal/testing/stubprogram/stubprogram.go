// Package stubprogram turns an executable into an imitation of Terraform or a
// provider, for tests in which a hundred real megabytes would add nothing.
package stubprogram

import (
	"os"
	"slices"
	"strings"
)

const (
	trailerSize = 128
	mark        = "\x00stub:"
)

// With returns a copy of an executable that, if it calls Run, prints text and
// exits with code.
func With(executable []byte, text string, code byte) []byte {
	trailer := make([]byte, trailerSize)
	copy(trailer, mark+string([]byte{code})+text)
	return slices.Concat(executable, trailer)
}

// Run returns, unless this process's executable came from With.
func Run() {
	path, _ := os.Executable()
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	trailer := make([]byte, trailerSize)
	if info, err := file.Stat(); err == nil {
		_, _ = file.ReadAt(trailer, info.Size()-trailerSize)
	}
	if rest, ok := strings.CutPrefix(string(trailer), mark); ok {
		text, _, _ := strings.Cut(rest[1:], "\x00")
		_, _ = os.Stdout.WriteString(text + "\n")
		os.Exit(int(rest[0]))
	}
}
