package platform

import (
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// maxHops bounds a chain of interpreters, which may be a loop.
const maxHops = 8

// plan is a Choice with all that is needed to act on it.
type plan struct {
	Choice
	args []string // for Program, or for an embedded tool
	env  []string // added by a "#!/usr/bin/env" line
	// commandLine replaces the usual quoting of args on Windows.
	commandLine func(args []string) string
	// copy, reach and needsKit are for a real shell. copy is nil if the script will do as it is.
	copy      *cleanCopy
	reach     *reach
	needsKit  bool
	script    *shell.Script
	fromStdin bool // the text of script is yet to be read
}

// resolver decides how one command starts.
type resolver struct {
	*Cmd
	goos    string
	dir     string
	env     []string
	faults  []Fault
	needs   []string
	reach   *reach // of the shell script, if it is one
	hops    int
	inShell bool // a script in the embedded shell names the command
	// installed means that the script is a sound one on PATH, such as gcloud, and
	// so is not to be second-guessed.
	installed bool
	// mapped holds the keys of Interpreters in use, so that one can name itself.
	mapped []string
}

func (c *Cmd) resolver(goos string, p shell.Process) *resolver {
	return &resolver{Cmd: c, goos: goos, dir: p.Dir, env: p.Env}
}

func (r *resolver) windows() bool { return r.goos == "windows" }
func (r *resolver) foreign() bool { return r.goos != runtime.GOOS }

func (r *resolver) note(f Fault) {
	if !slices.Contains(r.faults, f) {
		r.faults = append(r.faults, f)
	}
}

func (r *resolver) resolve(args []string) (plan, error) {
	p, err := r.command(args)
	if err != nil {
		p = plan{}
	}
	if p.Method == Native && (len(r.faults) > 0 || len(r.mapped) > 0 || r.hops > 1) {
		p.Method = Interpreter
	}
	p.Faults = r.faults
	return p, err
}

func native(program string, args []string) plan {
	return plan{Choice: Choice{Method: Native, Program: program}, args: args}
}

func (r *resolver) command(args []string) (plan, error) {
	if r.hops++; r.hops > maxHops {
		return plan{}, fault.NoInterpreter.Errorf(`the interpreters of %s form a loop: check its "#!" line`, args[0])
	}
	name := r.programName(args[0])
	if mapped := r.mapping(name); mapped != nil {
		return r.command(slices.Concat(mapped, args[1:]))
	}
	found := r.locate(args[0])
	switch {
	case isShell(name) && (found == "" || !r.isScript(found)):
		return r.shellCommand(name, found, args)
	case name == "env" && (found == "" || !r.isScript(found)):
		return r.envCommand(found, args)
	case found == "":
		return r.substitute(name, args)
	case r.windows() && name == "cmd":
		return r.cmdCommand(found, args), nil
	case r.windows() && (name == "powershell" || name == "pwsh"):
		return r.powerShellCommand(found, args), nil
	}
	return r.file(found, args)
}

// programName is the base name by which a program is known on any system.
func (r *resolver) programName(program string) string {
	if r.windows() {
		program = strings.TrimSuffix(strings.ToLower(strings.ReplaceAll(program, `\`, "/")), ".exe")
	}
	return path.Base(program)
}

func (r *resolver) mapping(key string) []string {
	if len(r.Interpreters[key]) == 0 || slices.Contains(r.mapped, key) {
		return nil
	}
	r.mapped = append(r.mapped, key)
	return r.Interpreters[key]
}

// substitute finds another program to run, when the one that a command names is missing.
func (r *resolver) substitute(name string, args []string) (plan, error) {
	r.note(r.missing(args[0]))
	if isAssumed(args[0]) || r.hops > 1 && path.IsAbs(args[0]) { // a "#!" line may name any directory
		for _, other := range append([][]string{{name}}, otherNames(name)...) {
			if r.locate(other[0]) != "" {
				return r.command(slices.Concat(other, args[1:]))
			}
		}
		if tools.Has(name) {
			return plan{Choice: Choice{Method: Embedded}, args: slices.Concat([]string{name}, args[1:])}, nil
		}
	}
	return plan{}, notFound(args[0])
}

func notFound(program string) error {
	return fault.NoInterpreter.Errorf("%w: install it, or add its directory to PATH", &exec.Error{Name: program, Err: exec.ErrNotFound})
}

func (r *resolver) missing(program string) Fault {
	f := newFault(MissingProgram, program)
	switch {
	case r.windows() && strings.HasPrefix(program, "/"):
		f.Problem, f.Remedy = "is a Unix path, which a Windows program does not see", "name the program without a directory"
	case !isBare(program) && !isSystemPath(program):
		f.Remedy = "check the path, which is relative to the working directory"
	}
	return f
}

func otherNames(name string) [][]string {
	return map[string][][]string{
		"python3":        {{"py", "-3"}, {"python"}},
		"python":         {{"python3"}, {"py"}},
		"node":           {{"nodejs"}},
		"pwsh":           {{"powershell"}},
		"powershell":     {{"pwsh"}},
		"powershell.exe": {{"pwsh"}},
	}[name]
}

// envCommand looks through "env NAME=value program", which hides the program
// that matters.
func (r *resolver) envCommand(found string, args []string) (plan, error) {
	rest := args[1:]
	for len(rest) > 0 && strings.Index(rest[0], "=") > 0 && rest[0][0] != '-' {
		rest = rest[1:]
	}
	if len(rest) == 0 || strings.HasPrefix(rest[0], "-") {
		if found == "" {
			return r.substitute("env", args)
		}
		return native(found, args), nil
	}
	if found == "" {
		r.note(r.missing(args[0]))
	}
	added := args[1 : len(args)-len(rest)]
	r.env = slices.Concat(r.env, added)
	r.hops-- // env is no interpreter
	p, err := r.command(rest)
	p.env = slices.Concat(added, p.env)
	return p, err
}

// file decides for a file that exists.
func (r *resolver) file(found string, args []string) (plan, error) {
	extension := strings.ToLower(path.Ext(found))
	if r.windows() && (extension == ".cmd" || extension == ".bat") && len(r.Interpreters[extension]) == 0 {
		return r.batchFile(found, args)
	}
	if r.foreign() && isAssumed(args[0]) {
		return native(found, args), nil
	}
	head, err := readHead(found)
	if err != nil || !head.isText {
		return r.binary(found, head, args)
	}
	script := args[0]
	if isBare(script) || r.windows() && !strings.HasSuffix(found, path.Ext(script)) {
		script = found
	}
	before, hops := len(r.faults), r.hops
	r.noteScriptFaults(script, head)
	r.installed = isAssumed(args[0]) && len(r.faults) == before
	interpreter := r.mapping(extension)
	if interpreter == nil {
		interpreter = head.interpreter(extension)
	}
	if strings.HasPrefix(script, "-") {
		script = "./" + script
	}
	p, err := r.command(slices.Concat(interpreter, []string{script}, args[1:]))
	switch {
	case err != nil:
		return p, fault.NoInterpreter.Errorf("cannot start %s: %w", args[0], err)
	case len(r.faults) == before && len(r.mapped) == 0 && p.Method == Native && p.copy == nil && !p.needsKit:
		r.hops = hops
		return native(found, args), nil
	}
	return p, nil
}

func (r *resolver) binary(found string, head head, args []string) (plan, error) {
	switch {
	case r.windows() && head.isUnixBinary:
		r.note(newFault(NotWindows, args[0]))
		return plan{}, fault.NoInterpreter.Errorf("%s is built for another system: install a Windows build", args[0])
	case r.lacksExecuteBit(head):
		r.note(newFault(NoExecuteBit, args[0]))
		return plan{}, fault.NoInterpreter.Errorf("%s is a binary without an execute bit: run chmod +x on it", args[0])
	}
	return native(found, args), nil
}

// Windows keeps no execute bit, so nothing is known of it for another system.
func (r *resolver) lacksExecuteBit(head head) bool {
	return !r.windows() && runtime.GOOS != "windows" && head.mode != 0 && head.mode&0o111 == 0
}

func (r *resolver) noteScriptFaults(script string, head head) {
	if r.windows() {
		r.note(newFault(NotWindows, script))
		return
	}
	if head.hasMark {
		r.note(newFault(ByteOrderMark, script))
	}
	if head.hasCRLF {
		r.note(newFault(CRLF, script))
	}
	if len(head.shebang) == 0 {
		r.note(newFault(NoShebang, script))
	} else if head.needsSplit && r.goos == "linux" {
		r.note(newFault(NoShebang, script).saying(`has several arguments in its "#!" line, which Linux passes as one`))
	}
	if r.lacksExecuteBit(head) {
		r.note(newFault(NoExecuteBit, script))
	}
}

// missingPrograms lists what a shell script calls for and would not find.
func (r *resolver) missingPrograms(p plan) (missing []string) {
	if r.reach == nil {
		return nil
	}
	for _, name := range r.reach.programs {
		if !tools.Has(name) && !isShell(name) && r.find(name) == "" && !r.comesWithGit(p.Program, name) {
			r.need(name)
			missing = append(missing, name)
		}
	}
	if r.reach.setsPath {
		return nil
	}
	return missing
}

func (r *resolver) allNeeds(p plan) []string {
	if p.script != nil && r.reach != nil {
		for _, gap := range r.reach.gaps {
			r.need(gap)
		}
	}
	return r.needs
}

func (r *resolver) need(program string) {
	if !slices.Contains(r.needs, program) {
		r.needs = append(r.needs, program)
	}
}

// suppliedDir is where a script is told that a supplied program is. A path there starts it.
const suppliedDir = "/usr/bin/"

// find returns a path by which a script can start a command, or "".
func (r *resolver) find(name string) string {
	if found := r.locate(name); found != "" {
		return found
	}
	name = strings.TrimPrefix(name, suppliedDir)
	if isBare(name) && r.locate(name) == "" && (tools.Has(name) || name == "sh" || name == "bash" || len(r.Interpreters[name]) > 0) {
		return suppliedDir + name
	}
	return ""
}
