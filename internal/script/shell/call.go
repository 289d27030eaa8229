package shell

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

type function struct {
	body *syntax.Stmt
	origin
}

// frame is a running function or sourced file.
type frame struct {
	name string
	file string
}

// simple runs a command that is made of assignments and words.
func (s *shell) simple(call *syntax.CallExpr, redirections []*syntax.Redirect) int {
	s.substituted = false
	args := s.fields(call.Args...)
	if len(args) == 0 {
		return s.assignOnly(call.Assigns, redirections)
	}
	prefix := s.prefixScope(call.Assigns)
	s.trace(args...)
	_, isFunction := s.functions[args[0]]
	if !isFunction && builtinNamed(args[0]) == nil && slices.ContainsFunc(redirections, opensHighDescriptor) {
		s.refuse("giving %s a file descriptor above 2", args[0])
	}
	before := table{}
	defer s.restore(before)
	if !s.redirect(redirections, before) {
		return 1
	}
	if !isFunction && len(args) <= 2 && slices.Contains([]string{"exec", "command exec", "exec --"}, strings.Join(args, " ")) {
		before.release() // its redirections stay
		clear(before)
		return 0
	}
	if len(call.Assigns) > 0 {
		defer s.push(prefix)()
	}
	if isFunction {
		return s.callFunction(args)
	}
	return s.command(args)
}

func (s *shell) assignOnly(assigns []*syntax.Assign, redirections []*syntax.Redirect) int {
	for _, a := range assigns {
		s.assign(s.expandAssignment(a))
	}
	before := table{}
	defer s.restore(before)
	ok := s.redirect(redirections, before)
	if ok && s.substituted {
		return s.status
	}
	return statusOf(ok)
}

// prefixScope holds the variables that are set for one command.
func (s *shell) prefixScope(assigns []*syntax.Assign) scope {
	prefix := scope{variables: map[string]*variable{}}
	defer s.push(prefix)()
	for _, a := range assigns {
		expanded := s.expandAssignment(a)
		old := s.declared(expanded.name)
		if expanded.isList || expanded.subscript != nil || old != nil && strings.Trim(old.flags, "x") != "" {
			s.refuse("this assignment to %s before a command", expanded.name)
		}
		own := old.clone()
		own.flags = "x"
		prefix.variables[expanded.name] = own
		s.assign(expanded)
	}
	return prefix
}

// command runs a built-in command or a program.
func (s *shell) command(args []string) int {
	if run := builtinNamed(args[0]); run != nil {
		return run(s, args[1:])
	}
	return s.program(args)
}

var highDescriptor = regexp.MustCompile(`/(dev|proc/self)/fd/([3-9]|\d\d)`)

func (s *shell) program(args []string) int {
	// A program gets only the three standard streams.
	if slices.ContainsFunc(args, highDescriptor.MatchString) || path.Base(args[0]) == "flock" && len(s.files) > 3 {
		s.refuse("giving %s a file descriptor above 2", args[0])
	}
	p := s.process(args)
	s.remember(p)
	return s.statusFrom(s.host.Run(s.ctx, p))
}

func (s *shell) process(args []string) Process {
	return Process{Args: args, Dir: s.dir, Env: s.exported(), Stdin: s.reader(0), Stdout: s.writer(1), Stderr: s.writer(2)}
}

// statusFrom stops the script for anything but an exit status.
func (s *shell) statusFrom(err error) int {
	if exit, ok := errors.AsType[tools.Exit](err); ok {
		return int(max(uint8(exit), 1)) // Windows has codes such as 256
	}
	if err != nil {
		s.stop(err)
	}
	return 0
}

func (s *shell) define(decl *syntax.FuncDecl) {
	if decl.Name == nil || strings.ContainsAny(decl.Name.Value, `$\=`) || slices.Contains(declarers(), decl.Name.Value) || decl.Name.Value == "let" {
		s.refuse("a function of this name")
	}
	switch decl.Body.Cmd.(type) {
	case *syntax.CallExpr, *syntax.FuncDecl, *syntax.BinaryCmd: // the parser takes a following | or && into the body
		s.refuse("this form of a function")
	}
	s.functions[decl.Name.Value] = function{decl.Body, s.origin}
	s.status = 0
}

func (s *shell) callFunction(args []string) int {
	f := s.functions[args[0]]
	defer s.enter(f.origin)()
	defer s.push(scope{variables: map[string]*variable{}, isFunction: true})()
	defer assignFor(&s.params, args[1:])()
	defer assignFor(&s.loops, 0)()
	if action := s.traps["ERR"]; action != "" && !s.options["errtrace"] {
		delete(s.traps, "ERR")
		defer func() {
			if _, replaced := s.traps["ERR"]; !replaced {
				s.traps["ERR"] = action
			}
		}()
	}
	return s.inFrame(frame{args[0], f.file}, func() { s.statement(f.body) })
}

// inFrame runs what "return" can leave.
func (s *shell) inFrame(f frame, body func()) (status int) {
	defer assignFor(&s.frames, append(slices.Clip(s.frames), f))()
	defer catch(func(r returning) { status = r.status })
	body()
	return s.status
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// trace is for people to read. It is not bash's to the letter, so it must not become a value.
func (s *shell) trace(args ...string) {
	if !s.options["xtrace"] {
		return
	}
	if s.isCaptured(2) {
		s.refuse(`capturing the output of "set -x"`)
	}
	line := "+"
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = Quote(arg)
		}
		line += " " + arg
	}
	fmt.Fprintln(s.writer(2), line)
}
