package platform

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
)

func isBare(name string) bool { return !strings.ContainsAny(name, `/\`) }

// isSystemPath reports whether a program is named by a directory that differs
// from one Unix to the next, so that any program of that name will do.
func isSystemPath(name string) bool {
	return slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"}, path.Dir(name))
}

// isAssumed reports whether a program belongs to a system, not to a module.
func isAssumed(name string) bool { return isBare(name) || isSystemPath(name) }

func (r *resolver) getenv(name string) string {
	value, _ := tools.Getenv(r.env, name)
	return value
}

// locate returns the path of the file that name refers to, or "".
func (r *resolver) locate(name string) string {
	switch {
	case r.windows() && isSystemPath(name):
		return ""
	case r.foreign() && isAssumed(name):
		return r.assume(name)
	case !isBare(name):
		return r.withExtension(tools.HostPath(r.dir, name))
	}
	for _, dir := range shell.SplitPath(r.getenv("PATH")) {
		found := r.withExtension(tools.HostPath(r.dir, filepath.Join(dir, name)))
		if found != "" && r.isCommand(found) {
			return found
		}
	}
	return ""
}

// assume guesses the result of a search on another system, which cannot be made.
func (r *resolver) assume(name string) string {
	base := r.programName(name)
	switch {
	case r.windows() && (isShell(base) || base == "python3" || base == "pwsh" || tools.Has(base)):
		return ""
	case r.windows() && (base == "cmd" || base == "powershell"), !r.windows() && (base == "sh" || tools.Has(base) && base != "jq"):
	default:
		r.need(name)
	}
	return name
}

func (r *resolver) withExtension(file string) string {
	candidates := []string{file}
	if r.windows() {
		candidates = nil
		for extension := range strings.SplitSeq(strings.ToLower(cmp.Or(r.getenv("PATHEXT"), ".com;.exe;.bat;.cmd")), ";") {
			candidates = append(candidates, file+extension)
		}
		// Tools such as az ship a script for bash beside az.cmd.
		if filepath.Ext(file) == "" {
			candidates = append(candidates, file)
		} else {
			candidates = slices.Insert(candidates, 0, file)
		}
	}
	for _, candidate := range candidates {
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() {
			return candidate
		}
	}
	return ""
}

// isCommand reports whether a file met in a search of PATH ends the search.
func (r *resolver) isCommand(found string) bool {
	if r.windows() {
		return !r.isImpostor(found)
	}
	info, err := os.Stat(found)
	return err == nil && info.Mode()&0o111 != 0
}

// isImpostor reports whether a Windows program only has the name of what a
// script means: the stubs that start WSL or open the Store, and, in the
// embedded shell, the system's own sort, find and timeout.
func (r *resolver) isImpostor(found string) bool {
	name, dir := r.programName(found), strings.ToLower(filepath.Dir(found))
	system := slices.Contains([]string{"system32", "sysnative", "syswow64"}, filepath.Base(dir))
	store := strings.HasSuffix(dir, `\microsoft\windowsapps`)
	return isShell(name) && (system || store) ||
		store && strings.HasPrefix(name, "python") ||
		system && r.inShell && slices.Contains([]string{"sort", "find", "timeout"}, name)
}

// gitBash returns the bash of Git for Windows, or "". The one in Git's bin puts the
// Unix tools on PATH; the one in usr\bin does not.
func (r *resolver) gitBash() string {
	if r.foreign() {
		return ""
	}
	var roots []string
	if git := r.locate("git"); git != "" {
		parent := filepath.Dir(filepath.Dir(git)) // git is in cmd, bin or mingw64\bin
		roots = append(roots, parent, filepath.Dir(parent))
	}
	for _, place := range [][2]string{{"ProgramFiles", "Git"}, {"ProgramW6432", "Git"}, {"LOCALAPPDATA", `Programs\Git`}} {
		if base := r.getenv(place[0]); base != "" {
			roots = append(roots, filepath.Join(base, place[1]))
		}
	}
	for _, root := range append(roots, registeredGit()...) {
		if bash := r.withExtension(filepath.Join(root, "bin", "bash.exe")); bash != "" {
			return bash
		}
	}
	return ""
}

// comesWithGit reports whether a program is among those that Git's bash puts on its own PATH.
func (r *resolver) comesWithGit(bash, name string) bool {
	root := filepath.Dir(filepath.Dir(bash))
	return r.windows() && bash != "" && slices.ContainsFunc([]string{"usr", "mingw64"}, func(dir string) bool {
		return r.withExtension(filepath.Join(root, dir, "bin", name)) != ""
	})
}
