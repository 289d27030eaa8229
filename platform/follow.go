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

// reach is what a script and those that it leads to call for.
type reach struct {
	// seen tells for each file that was read whether it leads to a fault.
	seen map[string]bool
	// startsFaulty means that it starts or reads a script that a real shell would stumble on.
	startsFaulty bool
	// variables hold the paths of such scripts.
	variables []string
	// programs are those that it names without a directory.
	programs []string
	// setsPath means that it may find programs which are not found here.
	setsPath bool
	// optional holds the programs that it looks for and goes on without.
	optional  []string
	functions []string
	gaps      []string
}

// follow reads a script and those that it leads to, and notes their faults.
func (r *resolver) follow(file, text, argument string) *reach {
	all := &reach{seen: map[string]bool{}}
	all.startsFaulty = r.followInto(all, file, text, argument)
	all.programs = slices.DeleteFunc(all.programs, func(name string) bool {
		return slices.Contains(all.optional, name) || slices.Contains(all.functions, name)
	})
	return all
}

func (r *resolver) followInto(all *reach, file, text, argument string) (faulty bool) {
	outline := shell.DescribeWith(text, argument)
	all.optional = append(all.optional, outline.Optional...)
	all.functions = append(all.functions, outline.Functions...)
	all.setsPath = all.setsPath || outline.SetsPath
	all.gaps = append(all.gaps, outline.Gaps...)
	for _, m := range outline.Mentions {
		if (m.Use == shell.Started || m.Use == shell.Sought) && !m.Partial && isBare(m.Text) && !slices.Contains(all.programs, m.Text) {
			all.programs = append(all.programs, m.Text)
		}
		if !r.followMention(all, file, outline, m) {
			continue
		}
		faulty = true
		if m.Variable != "" && m.Variable != "1" {
			all.variables = append(all.variables, m.Variable)
		}
	}
	return faulty
}

func (r *resolver) followMention(all *reach, file string, outline shell.Outline, m shell.Mention) (faulty bool) {
	name, found := r.mentioned(file, m)
	if found == "" {
		return false
	}
	h, err := readHead(found)
	if err != nil || !h.isText || m.Use == shell.Assigned && len(h.shebang) == 0 {
		return false
	}
	if m.Use != shell.Read {
		madeExecutable := slices.Contains(outline.MadeExecutable, filepath.Base(found)) || slices.ContainsFunc(outline.MadeExecutable, isPattern)
		faulty = r.noteStartFaults(name, h, madeExecutable || m.Use == shell.Assigned)
	}
	if m.Use != shell.Read && !h.isShellScript(found) {
		return faulty
	}
	if _, seen := all.seen[found]; !seen && len(all.seen) < maxFollowed {
		all.seen[found] = false // which ends a cycle
		raw, _, _ := readStart(found, shell.MaxScriptSize)
		cleaned, _ := shell.Clean(raw) // damage is reported if the script is run
		hasFaults := r.noteTextFaults(name, raw)
		all.seen[found] = r.followInto(all, name, cleaned, m.Argument) || hasFaults
	}
	return faulty || all.seen[found]
}

// lacksTool reports whether a real shell would not find a tool that can be supplied.
func (r *resolver) lacksTool(name string) bool {
	suppliedByGit := r.windows() && name != "jq"
	return tools.Has(name) && !suppliedByGit && !r.foreign() && r.getenv("PATH") != "" && r.locate(name) == ""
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
