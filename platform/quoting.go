package platform

import (
	"path/filepath"
	"slices"
	"strings"
)

// msysCommandLine quotes for Git's bash, which would expand patterns and read
// apostrophes in an argument that Go leaves bare.
func msysCommandLine(args []string) string {
	quoted := []string{`"` + args[0] + `"`}
	for _, arg := range args[1:] {
		quoted = append(quoted, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(arg)+`"`)
	}
	return strings.Join(quoted, " ")
}

// cmdCommand passes "cmd /C line" its line as written. Go would put
// backslashes before its quotes, which cmd does not remove.
func (r *resolver) cmdCommand(found string, args []string) plan {
	p := native(found, args)
	last := len(args) - 1
	if last < 2 || !strings.EqualFold(args[last-1], "/c") || !strings.Contains(args[last], `"`) {
		return p
	}
	r.note(newFault(Quoting, "").saying("has double quotes, which would reach cmd.exe with backslashes before them"))
	p.commandLine = func([]string) string {
		return strings.Join(slices.Concat([]string{`"` + found + `"`}, args[1:last-1], []string{`/s /c "` + args[last] + `"`}), " ")
	}
	return p
}

// powerShellCommand starts a script as a file where Windows PowerShell would
// misread its path as code.
func (r *resolver) powerShellCommand(found string, args []string) plan {
	if len(args) < 2 || !strings.EqualFold(filepath.Ext(args[1]), ".ps1") || !strings.ContainsAny(args[1], " '`$&;,(){}") ||
		r.locate("./"+args[1]) == "" && r.locate(args[1]) == "" {
		return native(found, args)
	}
	r.note(newFault(Quoting, args[1]).saying("has a path that PowerShell would read as code"))
	return native(found, slices.Concat(args[:1], []string{"-File"}, args[1:]))
}
