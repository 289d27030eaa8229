package shell

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tfsafe/tfsafe/internal/script/tools"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

type builtin func(s *shell, args []string) (status int)

// unknownBuiltins are those of bash that stop a script.
var unknownBuiltins = strings.Fields(`alias bg bind caller compgen complete compopt dirs disown enable fc fg help history jobs let
	logout suspend times ulimit umask unalias`)

// builtinNamed returns nil for a command that is not built into bash.
func builtinNamed(name string) builtin {
	switch {
	case slices.Contains(unknownBuiltins, name):
		return func(s *shell, _ []string) int {
			s.refuse("%s", name)
			return 0
		}
	case slices.Contains(declarers(), name):
		return func(s *shell, args []string) int {
			d := declaration{command: name}
			s.addWords(&d, args)
			return s.declare(d)
		}
	}
	succeed := func(*shell, []string) int { return 0 }
	return map[string]builtin{
		":": succeed, "true": succeed, "false": func(*shell, []string) int { return 1 },
		".": (*shell).source, "source": (*shell).source, "eval": (*shell).eval, "exec": (*shell).exec,
		"exit": (*shell).exit, "return": (*shell).leave, "shift": (*shell).shift, "unset": (*shell).unset,
		"echo": (*shell).echo, "printf": (*shell).printf, "test": (*shell).test, "[": (*shell).bracket,
		"read": (*shell).readLine, "mapfile": (*shell).mapfile, "readarray": (*shell).mapfile, "getopts": (*shell).nextOption,
		"set": (*shell).set, "shopt": (*shell).shopt, "trap": (*shell).trap, "wait": (*shell).wait, "kill": (*shell).kill,
		"cd": (*shell).cd, "pwd": (*shell).pwd, "pushd": (*shell).pushd, "popd": (*shell).popd,
		"command": (*shell).plainCommand, "builtin": (*shell).builtin, "type": (*shell).typeOf, "hash": (*shell).hash,
		"break":    func(s *shell, args []string) int { return s.jump(args, false) },
		"continue": func(s *shell, args []string) int { return s.jump(args, true) },
	}[name]
}

// flagSet holds the flags that a built-in command was given, with their values.
type flagSet map[byte]string

func (f flagSet) has(letter byte) bool {
	_, given := f[letter]
	return given
}

// flags refuses any flag that is neither plain nor one that takes a value.
func (s *shell) flags(command string, args []string, plain, valued string) (given flagSet, operands []string) {
	given = flagSet{}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		rest := args[0][1:]
		args = args[1:]
		if rest == "-" {
			break
		}
		for rest != "" {
			letter := rest[0]
			rest = rest[1:]
			switch {
			case strings.IndexByte(plain, letter) >= 0:
				given[letter] = ""
			case strings.IndexByte(valued, letter) < 0 || rest == "" && len(args) == 0:
				s.refuse("%s -%c", command, letter)
			case rest == "":
				given[letter] = args[0]
				args = args[1:]
			default:
				given[letter] = rest
				rest = ""
			}
		}
	}
	return given, args
}

func (s *shell) integer(command, text string) int64 {
	n, err := strconv.ParseInt(strings.Trim(text, " \t\n"), 10, 64)
	if err != nil {
		s.refuse("%s with the number %q", command, text)
	}
	return n
}

// onlyNumber reads the one optional operand of exit, shift and their like.
func (s *shell) onlyNumber(command string, args []string, fallback int) int {
	switch len(args) {
	case 0:
		return fallback
	case 1:
		return int(s.integer(command, args[0]))
	}
	s.refuse("%s with several operands", command)
	return 0
}

func (s *shell) exit(args []string) int {
	status := s.status
	if s.trapStatus != nil {
		status = *s.trapStatus
	}
	s.quit(s.onlyNumber("exit", args, status) & 255)
	return 0
}

// leave is "return".
func (s *shell) leave(args []string) int {
	if len(s.frames) == 0 && s.script.Bash {
		s.complain("return: can only `return' from a function or sourced script")
		return 2
	}
	if len(s.frames) == 0 {
		s.refuse("return outside a function")
	}
	panic(returning{s.onlyNumber("return", args, s.status) & 255})
}

func (s *shell) jump(args []string, resume bool) int {
	levels := s.onlyNumber("break or continue", args, 1)
	if levels < 1 || s.loops == 0 {
		s.refuse("break or continue with no loop to leave")
	}
	panic(jumping{min(levels, s.loops), resume})
}

func (s *shell) shift(args []string) int {
	n := s.onlyNumber("shift", args, 1)
	if n < 0 || n > len(s.params) {
		return 1
	}
	s.params = s.params[n:]
	return 0
}

func (s *shell) eval(args []string) int {
	_, words := s.flags("eval", args, "", "")
	s.interpret(strings.Join(words, " "), s.here())
	return s.status
}

func (s *shell) exec(args []string) int {
	_, args = s.flags("exec", args, "", "")
	if len(args) == 0 {
		s.refuse("this use of exec")
	}
	delete(s.traps, "EXIT")
	panic(exiting{s.program(args)})
}

func (s *shell) source(args []string) int {
	_, args = s.flags("source", args, "", "")
	if len(args) == 0 || strings.HasPrefix(args[0], "/dev/") && args[0] != "/dev/null" {
		s.refuse("this use of source")
	}
	data, err := bounded.ReadFile(Sourced(s.dir, s.value("PATH"), args[0]), MaxScriptSize)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable && s.script.Bash {
		return s.complain("%v", err)
	}
	text, damage := Clean(string(data))
	if err := errors.Join(err, damage); err != nil {
		s.stop(fmt.Errorf("%s: %w", args[0], err))
	}
	if len(args) > 1 {
		defer assignFor(&s.params, args[1:])()
	}
	return s.inFrame(frame{"source", args[0]}, func() { s.interpret(text, origin{file: args[0]}) })
}

// dashEscape matches what some kinds of sh replace in the operands of echo, and bash does not.
var dashEscape = regexp.MustCompile(`\\[abcefnrtv\\0-7]`)

func (s *shell) echo(args []string) int {
	if !s.script.Bash && slices.ContainsFunc(args, dashEscape.MatchString) && args[0] != "-e" {
		s.refuse("echo with a backslash in a script for sh, which each sh reads in its own way,")
	}
	return s.print("echo", args, nil)
}

func (s *shell) printf(args []string) int {
	if len(args) < 3 || args[0] != "-v" {
		return s.print("printf", args, nil)
	}
	var out strings.Builder
	status := s.print("printf", args[2:], &out)
	text, _, _ := strings.Cut(out.String(), "\x00")
	s.setText(args[1], text)
	return status
}

// print runs one of the tools as a part of the shell, so a closed pipe ends the shell.
func (s *shell) print(name string, args []string, into *strings.Builder) int {
	call := tools.Call{Args: slices.Concat([]string{name}, args), Stdout: into, Stderr: s.writer(2)}
	call.Env = func() []string { return []string{"LC_ALL=" + s.locale("LC_CTYPE")} }
	out := &watched{}
	if into == nil {
		out.Writer = s.writer(1)
		call.Stdout = out
	}
	err := tools.Run(s.ctx, call)
	if errors.Is(out.err, syscall.ENOSPC) {
		return s.complain("%s: %v", name, out.err)
	}
	if errors.Is(err, tools.ErrBrokenPipe) {
		panic(exiting{int(tools.ErrBrokenPipe)})
	}
	return s.statusFrom(err)
}

// watched keeps the error of a write.
type watched struct {
	io.Writer
	err error
}

func (w *watched) Write(p []byte) (n int, err error) {
	n, w.err = w.Writer.Write(p)
	return n, w.err
}

// say prints a line.
func (s *shell) say(line string) {
	if s.print("printf", []string{`%s\n`, line}, nil) != 0 {
		s.refuse("going on after this failed write")
	}
}
