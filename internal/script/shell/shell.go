// Package shell runs shell scripts in this process, with mvdan.cc/sh.
//
// That interpreter reports what it cannot do and carries on, and differs from
// bash in a few places. This package corrects what it can, and otherwise stops
// the whole script on reaching the gap, so that no wrong answer comes out.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

const (
	windows = runtime.GOOS == "windows"
	// private starts the names of the variables and commands that this package adds.
	private = "__tfsafe_"
	// detachedGrace is how long a job with its own output may outlast the script.
	detachedGrace = 10 * time.Second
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
	// Find returns the path or name under which p's command exists, or "".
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
}

// StopError says where and why a script was stopped.
type StopError struct {
	Where string
	Err   error
}

func (e *StopError) Error() string { return e.Where + ": " + e.Err.Error() }
func (e *StopError) Unwrap() error { return e.Err }

type shell struct {
	Script
	host   Host
	cancel context.CancelCauseFunc
	// endBody ends the script but not its EXIT trap.
	endBody context.CancelFunc
	names   *names

	functions sync.Map // the names that the script defines
	sources   sync.Map // prepared texts, by the path that "source" is given
	serial    atomic.Int64
	exitTrap  atomic.Pointer[string]
	trapExit  atomic.Pointer[int] // the status with which an ERR trap ended the script

	inheritErrexit, inErrTrap, detached, splitsFields atomic.Bool
}

// Run returns nil, a tools.Exit, a *StopError or the context's error.
func Run(ctx context.Context, host Host, script Script) error {
	run, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body, endBody := context.WithCancel(run)
	defer endBody()
	s := &shell{Script: script, host: host, cancel: cancel, endBody: endBody}
	s.names = newNames(s.Env)
	file, err := s.prepare(script.Text, script.Args[0])
	if err != nil {
		return &StopError{script.Args[0], err}
	}
	file.Stmts = append(s.prelude(), file.Stmts...)

	runner, err := interp.New(
		interp.Dir(s.Dir), interp.Env(expand.ListEnviron(s.Env...)), interp.StdIO(s.Stdin, s.Stdout, s.Stderr),
		interp.Params(append([]string{"--"}, s.Args[1:]...)...),
		interp.CallHandler(s.call), interp.OpenHandler(s.open),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return s.exec }),
		s.forThisSystem,
	)
	if err != nil {
		return err
	}
	err = runner.Run(body, file)
	if code := s.trapExit.Load(); code != nil {
		s.inErrTrap.Store(false)
		err = runner.Run(run, &syntax.File{Stmts: []*syntax.Stmt{command("trap", "-", "ERR"), command("exit", strconv.Itoa(*code))}})
	}
	err = s.runExitTrap(run, runner, err)
	s.awaitJobs(run, runner)

	if ctx.Err() != nil {
		return ctx.Err()
	} else if run.Err() != nil {
		return context.Cause(run)
	}
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		return tools.Exit(status)
	} else if err != nil {
		return &StopError{s.Args[0], err}
	}
	return nil
}

// prelude sets what a real shell would have set.
func (s *shell) prelude() []*syntax.Stmt {
	// Scripts name files after $$, and several may run in this one process.
	text := fmt.Sprintf("%spid=%d; %ssource0=(%s)", private, 1<<23+rand.IntN(1<<30), private, quote(s.Args[0]))
	if s.Bash {
		hostname, _ := os.Hostname()
		system := map[string]string{"linux": "linux-gnu", "windows": "msys"}[runtime.GOOS]
		if system == "" {
			system = runtime.GOOS
		}
		text += fmt.Sprintf("; BASH=bash BASH_VERSION='5.2.0(1)-release' BASH_VERSINFO=(5 2 0 1 release) OSTYPE=%s HOSTNAME=%s", system, quote(hostname))
	}
	if len(s.Options) > 0 {
		return append(snippet(text), command(append([]string{"set"}, s.Options...)...))
	}
	return snippet(text)
}

// runExitTrap does not leave the trap to the interpreter, where neither "exit"
// nor "return" has any effect in one.
func (s *shell) runExitTrap(ctx context.Context, runner *interp.Runner, status error) error {
	action := s.exitTrap.Load()
	if action == nil || ctx.Err() != nil {
		return status
	}
	if runner.Vars[private+"trap"].String() != *action {
		return s.stop(s.Args[0], unsupported("an EXIT trap in a subshell"))
	}
	file, err := s.prepare(*action, s.Args[0])
	if err != nil {
		return s.stop(s.Args[0], err)
	}
	if trapStatus := runner.Run(ctx, file); runner.Exited() {
		return trapStatus
	}
	return status
}

// awaitJobs waits as a reader of the script's output would. A job that writes
// elsewhere may be meant to stay, which a goroutine cannot.
func (s *shell) awaitJobs(ctx context.Context, runner *interp.Runner) {
	if s.detached.Load() {
		timer := time.AfterFunc(detachedGrace, func() { _ = s.stop(s.Args[0], unsupported("a job that outlives the script")) })
		defer timer.Stop()
	}
	done := make(chan struct{})
	go func() {
		runner.WaitBackground()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// stop ends the script. An error alone would not: subshells swallow it.
func (s *shell) stop(where string, err error) error {
	stopped := &StopError{where, err}
	s.cancel(stopped)
	return stopped
}

func (s *shell) where(pos syntax.Pos) string {
	if !pos.IsValid() {
		return s.Args[0]
	}
	return s.Args[0] + ", line " + strconv.Itoa(int(pos.Line()))
}

func unsupported(format string, args ...any) error {
	return &tools.UnsupportedError{What: fmt.Sprintf(format, args...)}
}
