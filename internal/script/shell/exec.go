package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// exec runs all that is not built in: programs, and this package's commands.
func (s *shell) exec(ctx context.Context, args []string) error {
	hc := interp.HandlerCtx(ctx)
	if name, ok := strings.CutPrefix(args[0], private); ok {
		return s.execPrivate(ctx, hc, name, args[1:])
	}
	if windows && slices.ContainsFunc(args, isPipe) {
		return s.stop(s.where(hc.Pos), unsupported("<(...) as an argument on Windows"))
	}
	return s.status(ctx, hc, s.host.Run(ctx, s.process(hc, args)))
}

func (s *shell) process(hc interp.HandlerContext, args []string) Process {
	p := Process{Args: args, Dir: hc.Dir, Env: s.exported(hc.Env), Stdin: hc.Stdin, Stdout: hc.Stdout, Stderr: hc.Stderr}
	if p.Stdin == nil {
		p.Stdin = strings.NewReader("")
	}
	return p
}

// status hands an exit status to the interpreter, and stops for anything else.
func (s *shell) status(ctx context.Context, hc interp.HandlerContext, err error) error {
	if exit, ok := errors.AsType[tools.Exit](err); ok {
		return interp.ExitStatus(max(uint8(exit), 1)) // Windows has codes such as 256
	}
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return s.stop(s.where(hc.Pos), err)
}

func exitStatus(code int) error {
	if code == 0 {
		return nil
	}
	return interp.ExitStatus(code)
}

func (s *shell) execPrivate(ctx context.Context, hc interp.HandlerContext, name string, args []string) error {
	switch name {
	case "stop":
		return s.stop(args[0], unsupported("%s", args[1]))
	case "status":
		code, _ := strconv.Atoi(args[0])
		return exitStatus(code)
	case "builtin":
		return hc.Builtin(ctx, args)
	case "print":
		return s.print(ctx, hc, args)
	case "find":
		return s.find(hc, args)
	case "tool":
		p := s.process(hc, args)
		return s.status(ctx, hc, tools.Run(ctx, tools.Call{Args: args, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr}))
	case "test":
		return test(ctx, hc, args)
	case "getopts":
		return getopts(ctx, hc, args[0], args[1], args[2:])
	case "path", "fill", "pattern":
		return s.transform(hc, name, hc.Env.Get(private+"input").String())
	case "assign":
		return keepingStatus(ctx, hc, "eval", args[0])
	case "fields":
		quoted := make([]string, len(args)-1)
		for i, field := range args[1:] {
			quoted[i] = quote(field)
		}
		return keepingStatus(ctx, hc, "eval", args[0]+"=("+strings.Join(quoted, " ")+")")
	case "physical":
		if dir, err := filepath.EvalSymlinks(tools.HostPath(hc.Dir, args[len(args)-1])); err == nil && len(args) == 2 {
			args = []string{args[0], dir}
		}
		return hc.Builtin(ctx, args)
	case "subshell":
		// Unlike sh, bash does not apply "set -e" in a command substitution.
		if hc.Env.Get(exempt).IsSet() || len(args) > 0 && s.Bash && !s.inheritErrexit.Load() {
			return keepingStatus(ctx, hc, "set", "+e")
		}
		return exitStatus(hc.LastExitStatus)
	case "trapped":
		s.inErrTrap.Store(true)
		code, _ := strconv.Atoi(hc.Env.Get(private + "status").String())
		return exitStatus(code)
	case "untrapped":
		// Under "set -e" the trap would run again for each enclosing command.
		if s.inErrTrap.Store(false); len(args) > 1 && strings.Contains(args[1], "e") {
			s.exitFromTrap(args[0])
		}
	}
	return nil
}

// keepingStatus runs a built-in command, and leaves $? as it was.
func keepingStatus(ctx context.Context, hc interp.HandlerContext, args ...string) error {
	if err := hc.Builtin(ctx, args); err != nil {
		return err
	}
	return exitStatus(hc.LastExitStatus)
}

// perlEscape matches what Go's regular expressions read otherwise than POSIX's.
var perlEscape = regexp.MustCompile(`\\[0-9<>acdefnprtvxzACDEPQ]|\(\?`)

// transform prints what an expansion made with "through" stands for.
func (s *shell) transform(hc interp.HandlerContext, name, text string) error {
	switch name {
	case "path":
		text = tools.MapTemp(text)
	case "fill":
		if ifs := hc.Env.Get("IFS"); ifs.IsSet() {
			text = fill(text, ifs.String())
		}
	case "pattern":
		if found := perlEscape.FindString(strings.NewReplacer(`\\`, "", `\(`, "").Replace(text)); found != "" {
			return s.stop(s.Args[0], unsupported("%s in a regular expression", found))
		}
	}
	fmt.Fprint(hc.Stdout, text)
	return nil
}

// print replaces the interpreter's echo and printf, which lack directives and
// do not notice a closed pipe.
func (s *shell) print(ctx context.Context, hc interp.HandlerContext, args []string) error {
	var captured strings.Builder
	out, variable := hc.Stdout, ""
	if args[0] == "printf" && len(args) > 2 && args[1] == "-v" && syntax.ValidName(args[2]) {
		out, variable, args = &captured, s.names.of(args[2]), slices.Concat(args[:1], args[3:])
	}
	err := tools.Run(ctx, tools.Call{Args: args, Stdout: out, Stderr: hc.Stderr})
	switch {
	case errors.Is(err, tools.ErrBrokenPipe):
		return interp.Exit(int(tools.ErrBrokenPipe))
	case err == nil && variable != "":
		return hc.Builtin(ctx, []string{"eval", variable + "=" + quote(captured.String())})
	}
	return s.status(ctx, hc, err)
}

// find is "command -v", "type" and "hash", which must also see the host's
// tools and interpreters.
func (s *shell) find(hc interp.HandlerContext, args []string) (status error) {
	mode, names := args[0], args[1:]
	for ; len(names) > 0 && strings.HasPrefix(names[0], "-"); names = names[1:] {
		if names[0] != "--" {
			mode = names[0]
		}
	}
	for _, name := range names {
		kind, path := "file", s.host.Find(s.process(hc, []string{name}))
		if _, defined := s.functions.Load(name); defined && mode != "-P" {
			kind, path = "function", name
		} else if interp.IsBuiltin(name) && mode != "-P" {
			kind, path = "builtin", name
		}
		if path == "" {
			status = interp.ExitStatus(1)
			continue
		}
		describe(hc.Stdout, mode, name, kind, path)
	}
	return status
}

func describe(out io.Writer, mode, name, kind, path string) {
	switch {
	case mode == "-t":
		fmt.Fprintln(out, kind)
	case mode == "-v", (mode == "-p" || mode == "-P") && kind == "file":
		fmt.Fprintln(out, path)
	case mode == "type" && kind == "file":
		fmt.Fprintln(out, name, "is", path)
	case mode == "type":
		fmt.Fprintln(out, name, "is a", strings.Replace(kind, "builtin", "shell builtin", 1))
	}
}
