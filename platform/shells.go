package platform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
)

var errDamaged = errors.New("cannot be decoded")

func isShell(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ash"}, name)
}

// invocation is a shell's command line, taken apart.
type invocation struct {
	options []string // as for "set"
	unknown string   // an option that only a real shell takes
	inline  bool     // -c
	// operands are the text or the script's path, and what follows. Without
	// any, the script comes on standard input.
	operands  []string
	fromStdin bool
}

func parseInvocation(args []string) invocation {
	var in invocation
	for args = args[1:]; len(args) > 0 && strings.IndexAny(args[0], "-+") == 0; {
		arg := args[0]
		if args = args[1:]; arg == "--" || arg == "-" {
			break
		}
		if strings.HasPrefix(arg, "--") {
			if arg != "--norc" && arg != "--noprofile" {
				in.unknown = arg
			}
			continue
		}
		for _, letter := range arg[1:] {
			switch option := arg[:1] + string(letter); {
			case letter == 'c':
				in.inline = true
			case letter == 's':
				in.fromStdin = true
			case letter == 'o' && len(args) > 0:
				in.options, args = append(in.options, option, args[0]), args[1:]
			case strings.ContainsRune("aefnuvxCEhT", letter):
				in.options = append(in.options, option)
			default:
				in.unknown = option
			}
		}
	}
	if in.inline && len(args) == 0 {
		in.unknown = "-c without a command"
	}
	in.operands = args
	in.fromStdin = !in.inline && in.fromStdin || len(args) == 0
	return in
}

// shellCommand decides for a shell with its arguments.
func (r *resolver) shellCommand(name, found string, args []string) (plan, error) {
	if r.installed && found != "" {
		return native(found, args), nil
	}
	program := r.realShell(name, found, args[0])
	in := parseInvocation(args)
	file, raw, err := r.scriptOf(in)
	if err != nil && program == "" {
		return plan{}, fault.NoInterpreter.Wrap(err)
	}
	text, damage := shell.Clean(raw)
	if damage != nil {
		return plan{}, fmt.Errorf("%s %w: %w", cmp.Or(file, "the command"), errDamaged, damage)
	}
	r.noteTextFaults(file, raw)
	argument := ""
	if !in.inline && len(in.operands) > 1 {
		argument = in.operands[1]
	}
	r.reach = r.follow(file, text, argument)
	if program == "" || r.EmbeddedShell && err == nil && in.unknown == "" {
		return embedded(name, args[0], in, text)
	}

	p := native(program, slices.Clone(args))
	p.reach = r.reach
	p.needsKit = r.reach.startsFaulty
	for _, name := range r.reach.programs {
		if r.lacksTool(name) {
			r.note(r.missing(name))
			p.needsKit = true
		}
	}
	if program != found {
		p.args[0] = program
	}
	if r.windows() {
		p.commandLine = msysCommandLine
	}
	switch at := len(args) - len(in.operands); {
	case text == raw && !r.reach.startsFaulty:
	case in.inline:
		p.copy = &cleanCopy{text: text, at: at, inline: true}
	default:
		// The shell is told to read a copy, so that $0 and with it the script's directory stay.
		start := slices.DeleteFunc(p.args[:at], func(arg string) bool { return arg == "--" || arg == "-" })
		p.args = slices.Concat(start, []string{"-c", ""}, in.operands)
		p.copy = &cleanCopy{text: text, at: len(start) + 1, isBash: r.programName(program) == "bash"}
	}
	return p, nil
}

// realShell returns a shell that can stand for the one named, or "". A plain
// sh cannot stand for bash.
func (r *resolver) realShell(name, found, given string) string {
	if found != "" {
		return found
	}
	r.note(r.missing(given))
	if r.windows() {
		if bash := r.gitBash(); bash != "" {
			return bash
		}
	}
	candidates := []string{"bash", "/bin/bash"}
	if name != "bash" {
		candidates = []string{"sh", "/bin/sh", "bash"}
	}
	for _, candidate := range candidates {
		if found := r.locate(candidate); found != "" {
			return found
		}
	}
	return ""
}

func (r *resolver) scriptOf(in invocation) (file, text string, err error) {
	switch {
	case in.fromStdin:
		return "", "", nil
	case in.inline:
		return "", in.operands[0], nil
	}
	file = in.operands[0]
	if text, _, err = readStart(tools.HostPath(r.dir, file), shell.MaxScriptSize+1); len(text) > shell.MaxScriptSize {
		return file, "", fault.Invalid.Errorf("%s is larger than %d MiB, so only a real shell can run it: install one", file, shell.MaxScriptSize>>20)
	}
	return file, text, err
}

func (r *resolver) noteTextFaults(file, text string) (faulty bool) {
	if shell.HasMark(text) {
		r.note(newFault(ByteOrderMark, file))
	}
	if shell.HasCRLF(text) {
		r.note(newFault(CRLF, file))
	}
	return shell.HasMark(text) || shell.HasCRLF(text)
}

func embedded(name, program string, in invocation, text string) (plan, error) {
	if in.unknown != "" {
		return plan{}, fault.NoInterpreter.Errorf("the embedded shell has no option %s: install %s", in.unknown, name)
	}
	script := &shell.Script{Text: text, Options: in.options, Bash: name == "bash", Inline: in.inline}
	switch script.Args = in.operands; {
	case in.fromStdin:
		script.Args = slices.Concat([]string{program}, in.operands)
	case in.inline && len(in.operands) == 1:
		script.Args = []string{program}
	case in.inline:
		script.Args = in.operands[1:]
	}
	return plan{Choice: Choice{Method: Embedded}, script: script, fromStdin: in.fromStdin}, nil
}
