package platform

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// maxFollowed bounds how many scripts are read on behalf of one command.
const maxFollowed = 64

// follow notes the faults of what a script starts or reads, and reports whether
// there are any.
func (r *resolver) follow(file, text string, seen map[string]bool) (faulty bool) {
	outline := shell.Describe(text)
	for _, m := range outline.Mentions {
		if r.lacksTool(m, text) {
			r.note(r.missing(m.Text))
			faulty = true
		}
		name, found := r.mentioned(file, m)
		if found == "" || seen[found] || len(seen) >= maxFollowed {
			continue
		}
		h, err := readHead(found)
		if err != nil || !h.isText || m.Use == shell.Assigned && len(h.shebang) == 0 {
			continue
		}
		if m.Use != shell.Read {
			madeExecutable := slices.Contains(outline.MadeExecutable, filepath.Base(found)) || slices.ContainsFunc(outline.MadeExecutable, isPattern)
			faulty = r.noteStartFaults(name, h, madeExecutable || m.Use == shell.Assigned) || faulty
		}
		if m.Use == shell.Read || h.isShellScript(found) {
			seen[found] = true
			raw, _, _ := readStart(found, shell.MaxScriptSize)
			faulty = r.noteTextFaults(name, raw) || faulty
			cleaned, _ := shell.Clean(raw) // damage is reported if the script is run
			faulty = r.follow(name, cleaned, seen) || faulty
		}
	}
	return faulty
}

// lacksTool reports whether a script calls a tool that only the embedded shell
// has here. A script that looks for its tools, or changes where they are found, is left alone.
func (r *resolver) lacksTool(m shell.Mention, text string) bool {
	suppliedByGit := r.windows() && m.Text != "jq"
	if m.Use != shell.Started || m.Partial || !tools.Has(m.Text) || suppliedByGit || r.foreign() || r.getenv("PATH") == "" {
		return false
	}
	looks := slices.ContainsFunc([]string{"command -v", "which ", "type ", "hash ", "PATH="}, func(sign string) bool { return strings.Contains(text, sign) })
	return !looks && r.locate(m.Text) == ""
}

func isPattern(name string) bool { return name == "." || strings.ContainsAny(name, "*?") }

// mentioned finds the file that a word names. Scripts reach their neighbours
// through a variable or after a cd, so it also looks beside the script.
func (r *resolver) mentioned(script string, m shell.Mention) (name, found string) {
	if m.Use != shell.Read && isBare(m.Text) || isSystemPath(m.Text) {
		return "", ""
	}
	var names []string
	if !m.Partial {
		names = append(names, m.Text)
	}
	if m.Partial || !filepath.IsAbs(m.Text) {
		names = append(names, filepath.ToSlash(filepath.Join(filepath.Dir(script), m.Text)))
	}
	for _, name := range names {
		if found := r.withExtension(tools.HostPath(r.dir, name)); found != "" {
			return name, filepath.Clean(found)
		}
	}
	return "", ""
}

// noteStartFaults notes what keeps a real shell from starting a script. Such a
// shell needs no "#!" line, and on Windows reads that line itself.
func (r *resolver) noteStartFaults(name string, h head, anyMode bool) (faulty bool) {
	if r.windows() {
		return false
	}
	var faults []Fault
	if h.hasMark {
		faults = append(faults, newFault(ByteOrderMark, name))
	}
	if h.hasCRLF {
		faults = append(faults, newFault(CRLF, name))
	}
	if !anyMode && r.lacksExecuteBit(h) {
		faults = append(faults, newFault(NoExecuteBit, name))
	}
	for i, program := range h.shebang {
		viaEnv := i == 1 && filepath.Base(h.shebang[0]) == "env" && !strings.ContainsAny(program, "-=")
		if (i == 0 || viaEnv) && r.locate(program) == "" {
			faults = append(faults, r.missing(program).saying("was not found, and %s names it", name))
		}
	}
	for _, f := range faults {
		r.note(f)
	}
	return len(faults) > 0
}
