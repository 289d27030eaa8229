package platform

import (
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/shell"
)

const headSize = 4 << 10

// head is what the start of a file tells.
type head struct {
	mode         fs.FileMode
	isText       bool
	isUnixBinary bool
	hasMark      bool
	hasCRLF      bool // in the first line, where the system reads it
	shebang      []string
	// needsSplit means that the "#!" line works only where the system splits it.
	needsSplit bool
}

func readStart(file string, limit int64) (string, fs.FileMode, error) {
	info, err := os.Stat(file)
	if err != nil {
		return "", 0, err
	}
	if !info.Mode().IsRegular() { // reading a pipe would consume it
		return "", 0, &fs.PathError{Op: "read", Path: file, Err: fs.ErrInvalid}
	}
	opened, err := os.Open(file)
	if err != nil {
		return "", info.Mode(), err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, limit))
	return string(data), info.Mode(), err
}

func readHead(file string) (head, error) {
	raw, mode, err := readStart(file, headSize)
	h := head{mode: mode, hasMark: shell.HasMark(raw)}
	if err != nil {
		return h, err
	}
	h.isUnixBinary = strings.HasPrefix(raw, "\x7fELF") || strings.HasPrefix(raw, "\xcf\xfa\xed\xfe")
	text, _ := shell.Clean(raw) // the limit may cut a character
	line, _, _ := strings.Cut(text, "\n")
	rest, hasShebang := strings.CutPrefix(line, "#!")
	h.isText = hasShebang || !strings.Contains(text, "\x00") && !h.isUnixBinary && !strings.HasPrefix(raw, "MZ")
	if first, _, _ := strings.Cut(raw, "\n"); strings.HasSuffix(first, "\r") {
		h.hasCRLF = true
	}
	if hasShebang {
		h.shebang, h.needsSplit = splitShebang(strings.TrimSpace(rest))
	}
	return h, nil
}

func (r *resolver) isScript(found string) bool {
	if r.foreign() && isAssumed(found) {
		return false
	}
	h, _ := readHead(found)
	return h.isText
}

// splitShebang reads a "#!" line as Linux does, with one argument at most,
// except that it also splits for env where that lacks -S.
func splitShebang(line string) (args []string, needsSplit bool) {
	fields := strings.Fields(line)
	if len(fields) < 2 {
		return fields, false
	}
	argument := strings.TrimSpace(line[len(fields[0]):])
	if name := path.Base(fields[0]); name != "env" && !isShell(name) {
		return []string{fields[0], argument}, false
	}
	for _, flag := range []string{"-S", "--split-string="} {
		if text, ok := strings.CutPrefix(argument, flag); ok {
			return append(fields[:1], splitQuoted(text)...), false
		}
	}
	return fields, len(fields) > 2
}

func splitQuoted(text string) (words []string) {
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil {
			return strings.Fields(text)
		}
		fields, _ := expand.Fields(&expand.Config{Env: expand.ListEnviron(os.Environ()...)}, w)
		words = append(words, fields...)
	}
	return words
}

// interpreter returns the command that runs the script, given its path.
func (h head) interpreter(extension string) []string {
	powerShell := []string{"-NoProfile", "-NonInteractive", "-File"}
	switch {
	case len(h.shebang) > 0 && extension == ".ps1":
		return slices.Concat(h.shebang, powerShell)
	case len(h.shebang) > 0:
		return h.shebang
	}
	switch extension {
	case ".py":
		return []string{"python3"}
	case ".js", ".mjs", ".cjs":
		return []string{"node"}
	case ".rb":
		return []string{"ruby"}
	case ".pl":
		return []string{"perl"}
	case ".ps1":
		return append([]string{"pwsh"}, powerShell...)
	case ".cmd", ".bat":
		return []string{"cmd.exe", "/c"}
	}
	return []string{"bash"}
}

// isShellScript tells a script from a data file that a script mentions.
func (h head) isShellScript(file string) bool {
	if len(h.shebang) > 0 {
		return slices.ContainsFunc(h.shebang, func(word string) bool { return isShell(path.Base(word)) })
	}
	return h.isText && (path.Ext(file) == ".sh" || path.Ext(file) == ".bash")
}
