// Package localexec turns a local-exec provisioner into a command. The scan and
// the plugin share it, so that what is reported is what runs.
package localexec

import (
	"cmp"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// Provisioner holds the arguments of a local-exec block that decide its command.
type Provisioner struct {
	Command     string
	Interpreter []string
	Dir         string
}

// Args returns the command for a system. On Windows, Terraform gives a command
// with no interpreter to cmd.exe; switched reports that it goes to a POSIX shell
// instead, because posix asks for that or cmd.exe cannot have been meant.
func (p Provisioner) Args(goos string, posix bool) (args []string, switched bool) {
	switch {
	case len(p.Interpreter) > 0:
		return append(slices.Clone(p.Interpreter), p.Command), false
	case goos != "windows":
		return []string{"/bin/sh", "-c", p.Command}, false
	}
	words := append(strings.Fields(p.Command), "", "")
	// The shell would drop the backslashes of .\x.sh.
	withSlashes := func(word string) string {
		return strings.Replace(p.Command, word, strings.ReplaceAll(word, `\`, "/"), 1)
	}
	switch {
	case isScriptName(words[0]):
		return []string{"sh", "-c", withSlashes(words[0])}, true
	case posixShell.MatchString(p.Command):
		return []string{"sh", "-c", withSlashes(words[1])}, true
	case posix || strings.Contains(p.Command, ":$PATH") || p.startsScript():
		return []string{"sh", "-c", p.Command}, true
	}
	return []string{"cmd", "/C", p.Command}, false
}

// posixShell matches a command that starts a shell as Unix names it. bash.exe is left to cmd.exe.
var posixShell = regexp.MustCompile(`^\s*(/usr/bin/env\s+|/usr/local/bin/|/usr/bin/|/bin/)?(ba|da)?sh\s`)

func isScriptName(name string) bool {
	return strings.HasSuffix(name, ".sh") || strings.HasSuffix(name, ".bash")
}

func (p Provisioner) startsScript() bool {
	command, _ := shell.Clean(p.Command) // it is only examined
	return slices.ContainsFunc(shell.Describe(command).Mentions, func(m shell.Mention) bool {
		return m.Use == shell.Started && (isScriptName(m.Text) || strings.Contains(m.Text, "/") && HasShebang(tools.HostPath(cmp.Or(p.Dir, "."), m.Text)))
	})
}

// HasShebang reports whether a file starts with "#!", after any byte order mark.
func HasShebang(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 8))
	text, _ := shell.Clean(string(start)) // the limit may cut a character
	return strings.HasPrefix(text, "#!")
}
