// Package shell runs shell scripts in this process, as bash 5.2 does.
//
// mvdan.cc/sh parses them. Each part of the interpreter lists what it knows, and
// stops the whole script at anything else, so that no wrong answer comes out. That
// includes most of what is an error in bash, after which bash would go on in ways
// of its own.
//
// Leaving a loop, a function or the script unwinds the stack with a panic, which
// never leaves this package.
package shell

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

const (
	windows = runtime.GOOS == "windows"
	// detachedGrace is how long a job with its own output may outlast the script.
	detachedGrace = 10 * time.Second
	// stopGrace is how long a stopped script may take to end. It may be stuck on its input.
	stopGrace = 3 * time.Second
	// maxDepth bounds functions, eval and source within each other.
	maxDepth = 1000
)

// Process is a command with its surroundings. The streams are never nil, and
// the writers allow concurrent use.
type Process struct {
	Args   []string
	Dir    string
	Env    []string
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
}

// Host finds and runs the commands that are not part of the shell.
type Host interface {
	// Find returns the path under which p's command can be run, or "". A tool that
	// the host supplies has a path too, at which there is no file.
	Find(p Process) string
	// Run returns nil or a tools.Exit. Any other error stops the script.
	Run(ctx context.Context, p Process) error
}

// Script is a text to run. Args[0] becomes $0.
type Script struct {
	Process
	Text    string
	Options []string // as for "set"
	Bash    bool     // it was written for bash, not for sh
	Inline  bool     // it was given with -c
}

// StopError says where and why a script was stopped.
type StopError struct {
	Where string
	Err   error
}

func (e *StopError) Error() string { return e.Where + ": " + e.Err.Error() }
func (e *StopError) Unwrap() error { return e.Err }

// shared is what a script's subshells have in common.
type shared struct {
	script Script
	host   Host
	cancel context.CancelCauseFunc
	// pid stands for $$. Scripts name files after it, and several may run in this one process.
	pid           int
	startedInUTF8 bool
	serial        atomic.Int64
	running       sync.WaitGroup
	detached      atomic.Bool
}

// shell is the state of a script or of one subshell. Only one goroutine uses it.
type shell struct {
	*shared
	ctx        context.Context
	isSubshell bool

	scopes    []scope
	functions map[string]function
	params    []string
	options   map[string]bool
	traps     map[string]string
	files     table
	dir       string
	dirStack  []string
	// hashed holds where each program was found, as bash would not look again.
	hashed  map[string]string
	started time.Time
	getopts getoptsPlace

	status     int
	pipeStatus []int
	// substituted means that the command in hand has run a command substitution.
	substituted bool
	jobs        []*job
	lastJob     string
	// inJob is the background job that this shell is a part of, or nil.
	inJob *job
	// temporary holds the files of process substitutions, until their command ends.
	temporary []string

	origin
	line int
	// spansLines means that bash's own idea of the line is hard to tell.
	spansLines bool
	frames     []frame
	depth      int
	loops      int
	// inCondition suspends "set -e" and the ERR trap.
	inCondition bool
	// trapStatus is the status before the trap that is running, or nil.
	trapStatus *int
	// undone holds the names that "set -e" has taken from the EXIT trap. Bash sometimes leaves them.
	undone []string
}

// origin says where the code in hand was written.
type origin struct {
	file string
	// firstLine is how many lines come before the text, as for eval.
	firstLine int
	// unsure means that the number of those lines is not known.
	unsure bool
}

// The values with which the stack is unwound.
type (
	exiting   struct{ status int }
	returning struct{ status int }
	jumping   struct {
		levels int
		resume bool
	}
	halting struct{} // the context has ended
)

// Run returns nil, a tools.Exit, a *StopError or the context's error.
func Run(ctx context.Context, host Host, script Script) error {
	run, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s := &shell{
		shared: &shared{script: script, host: host, cancel: cancel, pid: 1<<23 + rand.IntN(1<<30)},
		ctx:    run, functions: map[string]function{}, params: script.Args[1:], traps: map[string]string{}, hashed: map[string]string{},
		options: map[string]bool{"inherit_errexit": !script.Bash},
		files:   table{0: {Reader: script.Stdin}, 1: {Writer: script.Stdout}, 2: {Writer: script.Stderr}},
		dir:     script.Dir, started: time.Now(), origin: origin{file: script.Args[0]},
	}
	done := make(chan int, 1)
	go func() {
		status := s.live(func() {
			s.importVariables()
			if len(script.Options) > 0 {
				s.set(script.Options)
			}
			s.interpret(script.Text, s.origin)
		})
		s.awaitJobs()
		done <- status
	}()
	status := 0
	select {
	case status = <-done:
	case <-run.Done():
		select {
		case <-done:
		case <-time.After(stopGrace):
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case run.Err() != nil:
		return context.Cause(run)
	case status != 0:
		return tools.Exit(status)
	}
	return nil
}

// live runs body as the whole life of a shell, and returns its exit status.
func (s *shell) live(body func()) int {
	defer func() { s.files.release() }()
	s.untilExit(body)
	s.untilExit(func() { s.quit(s.status) })
	return s.status
}

// quit ends this shell. The EXIT trap runs first, and so sees the local variables and the
// redirections that are in effect. Under "set -e" those are undone before.
func (s *shell) quit(status int) {
	s.status = status
	if action := s.traps["EXIT"]; action != "" {
		delete(s.traps, "EXIT")
		defer delete(s.traps, "EXIT") // one that the action sets does not run
		s.inCondition = false
		s.runTrap(action, origin{file: s.file})
	}
	panic(exiting{status})
}

func (s *shell) untilExit(body func()) {
	defer func() {
		switch reason := recover().(type) {
		case nil, halting:
		case exiting:
			s.status = reason.status
		case returning:
			s.status = reason.status
		default:
			s.cancel(&StopError{s.where(), fmt.Errorf("the interpreter failed: %v", reason)})
		}
	}()
	body()
}

// subshell returns a copy, which the caller must let live.
func (s *shell) subshell() *shell {
	sub := *s
	sub.isSubshell = true
	sub.scopes = cloneScopes(s.scopes)
	sub.functions = maps.Clone(s.functions)
	sub.options = maps.Clone(s.options)
	sub.hashed = maps.Clone(s.hashed)
	sub.files = s.files.clone()
	sub.dirStack = slices.Clone(s.dirStack)
	sub.frames = slices.Clone(s.frames)
	sub.jobs = nil
	sub.temporary = nil
	sub.loops = 0
	sub.traps = map[string]string{}
	if s.options["errtrace"] {
		sub.traps["ERR"] = s.traps["ERR"]
	}
	return &sub
}

// interpret runs a text in this shell.
func (s *shell) interpret(text string, from origin) {
	file, err := parseExactly(text)
	if err != nil {
		s.stop(fmt.Errorf("cannot parse the script: %w", err))
	}
	defer s.enter(from)()
	if len(file.Stmts) == 0 {
		s.status = 0
	}
	s.list(file.Stmts)
}

// here is the origin of a text that the command in hand runs.
func (s *shell) here() origin { return origin{s.file, s.line - 1, s.spansLines} }

// enter begins code from another place, and returns the function that ends it.
func (s *shell) enter(from origin) (leave func()) {
	if s.depth >= maxDepth {
		s.refuse("nesting %d deep", maxDepth)
	}
	s.depth++
	outer := s.origin
	line := s.line
	spansLines := s.spansLines
	s.origin = from
	return func() {
		s.depth--
		s.origin = outer
		s.line = line
		s.spansLines = spansLines
	}
}

// stop ends the script with all its subshells.
func (s *shell) stop(err error) {
	if s.ctx.Err() == nil {
		s.cancel(&StopError{s.where(), err})
	}
	panic(halting{})
}

func (s *shell) refuse(format string, args ...any) {
	s.stop(&tools.UnsupportedError{What: fmt.Sprintf(format, args...)})
}

func (s *shell) haltIfEnded() {
	if s.ctx.Err() != nil {
		panic(halting{})
	}
}

func (s *shell) where() string {
	if s.line == 0 {
		return s.file
	}
	return fmt.Sprintf("%s, line %d", s.file, s.line)
}

// complain reports an error after which the script goes on, and returns the status for it.
func (s *shell) complain(format string, args ...any) int {
	fmt.Fprintf(s.writer(2), "%s: line %d: %s\n", s.file, s.line, fmt.Sprintf(format, args...))
	return 1
}

// die reports an error at which bash exits.
func (s *shell) die(format string, args ...any) {
	status := s.complain(format, args...)
	if s.script.Inline && !s.isSubshell && !s.options["errexit"] {
		status = 127
	}
	s.quit(status)
}

func statusOf(holds bool) int {
	if holds {
		return 0
	}
	return 1
}

// assignFor sets a field, and returns the function that restores it.
func assignFor[T any](field *T, value T) (restore func()) {
	old := *field
	*field = value
	return func() { *field = old }
}
