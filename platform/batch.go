package platform

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/script/shell"
)

// batchFile starts a .cmd or .bat file, whose arguments cmd.exe parses again.
// Quotes disarm its operators, but nothing disarms the rest.
func (r *resolver) batchFile(found string, args []string) (plan, error) {
	words := slices.Concat([]string{filepath.FromSlash(found)}, args[1:])
	for i, word := range words {
		if at := strings.IndexAny(word, "\"%!^\r\n"); at >= 0 {
			r.note(newFault(Quoting, args[0]))
			if p, ok := r.twin(found, args); ok {
				return p, nil
			}
			return plan{}, fault.Invalid.Errorf("argument %d of %s holds %q, which cmd.exe would reinterpret: pass the text in an environment variable",
				i, args[0], word[at])
		}
		if i > 0 && strings.ContainsAny(word, "&|<>") {
			r.note(newFault(Quoting, args[0]))
		}
		if word == "" || strings.ContainsAny(word, " \t&|<>(),;=") {
			// A backslash before the closing quote would make that quote a part of the text.
			words[i] = `"` + word + word[len(strings.TrimRight(word, `\`)):] + `"`
		}
	}
	cmd := cmp.Or(r.getenv("ComSpec"), r.locate("cmd"), `C:\Windows\System32\cmd.exe`)
	p := native(cmd, args)
	p.commandLine = func([]string) string { return `"` + cmd + `" /d /v:off /s /c "` + strings.Join(words, " ") + `"` }
	return p, nil
}

// callsCmd matches a script that would hand its arguments to cmd.exe after all.
var callsCmd = regexp.MustCompile(`(?im)^[^#\n]*(\.cmd\b|\.bat\b|\bcmd(\.exe)?"? +/)`)

// twin starts the script for sh that gcloud, az and others install beside their batch file.
// It runs in the embedded shell, since Git's bash rewrites arguments that look like paths.
func (r *resolver) twin(batch string, args []string) (p plan, ok bool) {
	file := strings.TrimSuffix(batch, filepath.Ext(batch))
	h, err := readHead(file)
	if err != nil || len(h.shebang) == 0 || !h.isShellScript(file) {
		return plan{}, false
	}
	raw, _, err := readStart(file, shell.MaxScriptSize)
	text, damage := shell.Clean(raw)
	if err != nil || damage != nil || callsCmd.MatchString(text) {
		return plan{}, false
	}
	p.Method = Embedded
	p.script = &shell.Script{Text: text, Bash: true}
	p.script.Args = slices.Concat([]string{r.asUnixPath(file)}, args[1:])
	// Google's batch files find the Python that comes with them, and its scripts do not.
	python := filepath.Join(filepath.Dir(file), "..", "platform", "bundledpython", "python.exe")
	if r.getenv("CLOUDSDK_PYTHON") == "" && r.withExtension(python) != "" {
		p.env = []string{"CLOUDSDK_PYTHON=" + python}
	}
	return p, true
}

// asUnixPath avoids a leading drive letter, which a script takes for a relative path.
func (r *resolver) asUnixPath(file string) string {
	if relative, err := filepath.Rel(r.dir, file); err == nil {
		return "./" + filepath.ToSlash(relative)
	}
	if file = filepath.ToSlash(file); strings.HasPrefix(file, "/") {
		return file
	}
	return "//./" + file
}
