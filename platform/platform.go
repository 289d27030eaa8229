// Package platform starts any program or script on any system.
//
// It decides how before anything runs, and never by retrying: natively where
// that works; else through the interpreter that the script's first line or
// extension names; else through an embedded shell, which has jq and the common
// small tools. It copes with CRLF line ends, a byte order mark, a missing "#!"
// line, a missing execute bit and a missing /bin/bash, and changes no file.
//
// The embedded shell is for a machine with no real one, and runs in this process.
// It stops a script that reaches anything it lacks, and names that thing.
//
// A real shell gets a missing tool, and the cleaning of the scripts that it goes on
// to start, by calling this program's executable with TFSAFE_STAND_IN set. The
// package then does that work as it is initialised, and exits before main runs.
package platform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
)

var (
	// ErrNoInterpreter means that nothing here can run the command, or that
	// the embedded shell stopped it at something that it lacks.
	ErrNoInterpreter error = fault.NoInterpreter
	// ErrInvalid means that the command is empty, or has an argument that could
	// not reach it unchanged. Nothing ran.
	ErrInvalid error = fault.Invalid
)

// Cmd is a command to start. Its methods do not change it, so it can be run
// again, and concurrently if its streams allow.
type Cmd struct {
	// Args holds the program or script, then its arguments. A name without a
	// separator is looked for in the PATH of Env; any other is relative to Dir.
	Args []string
	// Dir is the working directory. Empty means this process's.
	Dir string
	// Env holds "NAME=value" pairs, of which the last for a name counts. Nil
	// means this process's.
	Env []string

	// A nil Stdin is the null device, and a nil Stdout or Stderr discards.
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer

	// Interpreters maps an extension (".rb") or a program's name ("python3") to
	// the command that is to run in its place. It outranks every other rule.
	Interpreters map[string][]string
	// EmbeddedShell runs shell scripts in the embedded shell even where there is
	// a real one, except sound ones that are found on PATH.
	EmbeddedShell bool
}

// Command returns a command that runs a program or script with arguments.
func Command(name string, args ...string) *Cmd {
	return &Cmd{Args: append([]string{name}, args...)}
}

// Shell returns a command that runs a line of POSIX shell, on Windows too.
func Shell(line string) *Cmd { return Command("/bin/sh", "-c", line) }

// ExitError reports that a command ran and did not succeed.
type ExitError struct {
	// Code is the exit code, or 128 plus the number of the signal that ended it.
	Code int

	state string
}

func (e *ExitError) Error() string {
	if e.state != "" {
		return e.state
	}
	return "exit status " + strconv.Itoa(e.Code)
}

// Explain says how Run would start the command, and runs nothing. If Run could
// not start it, the error is the one Run would return, and the Choice still
// lists the faults found.
func (c *Cmd) Explain() (Choice, error) { return c.ExplainOn(runtime.GOOS) }

// ExplainOn is Explain for a system named as in GOOS. For any but this one it
// takes the files from here, assumes that Windows has no bash, and lists in
// Choice.Needs the programs that would have to be installed.
func (c *Cmd) ExplainOn(goos string) (Choice, error) {
	p, err := c.process()
	if err != nil {
		return Choice{}, err
	}
	r := c.resolver(goos, p)
	plan, err := r.resolve(p.Args)
	plan.Missing = r.missingPrograms(plan)
	plan.Needs = r.allNeeds(plan)
	return plan.Choice, err
}

// Run starts the command and waits for it. It returns nil, an *ExitError, an
// error that matches ErrNoInterpreter or ErrInvalid, or the error of a context
// that ended or of a system that refused. When ctx ends the command is killed,
// but not any programs that it has started.
func (c *Cmd) Run(ctx context.Context) error {
	p, err := c.process()
	if err != nil {
		return err
	}
	var gate gate
	defer gate.close()
	p.Stdin, p.Stdout, p.Stderr = c.Stdin, gate.guard(c.Stdout), gate.guard(c.Stderr)
	if sameWriter(c.Stdout, c.Stderr) {
		p.Stderr = p.Stdout // one pipe keeps the order
	}
	if p.Stdin == nil {
		// Programs that read their input if it is a pipe must not find an empty one.
		null, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer null.Close()
		p.Stdin = null
	}
	err = host{cmd: c}.run(ctx, p)
	if exit, ok := errors.AsType[tools.Exit](err); ok {
		return &ExitError{Code: int(exit)}
	}
	if _, stopped := errors.AsType[*shell.StopError](err); stopped {
		return fault.NoInterpreter.Errorf("the embedded shell stopped: %w", advised(err))
	}
	if _, refused := errors.AsType[*tools.UnsupportedError](err); refused {
		return fault.NoInterpreter.Errorf("the embedded tool stopped: %w", advised(err))
	}
	return err
}

// advised adds the way out to a refusal.
func advised(err error) error {
	if _, refused := errors.AsType[*tools.UnsupportedError](err); !refused {
		return err
	}
	if _, inShell := errors.AsType[*shell.StopError](err); inShell {
		return fmt.Errorf("%w; install bash and the real tools", err)
	}
	return fmt.Errorf("%w; install the real tool", err)
}

// Output is Run that returns the standard output, in place of writing it to
// Stdout. It returns what there was even beside an error.
func (c *Cmd) Output(ctx context.Context) ([]byte, error) {
	var out bytes.Buffer
	captured := *c
	captured.Stdout = &out
	err := captured.Run(ctx)
	return out.Bytes(), err
}

func (c *Cmd) process() (shell.Process, error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return shell.Process{}, fault.Invalid.Errorf("the command is empty: name a program or script")
	}
	p := shell.Process{Args: c.Args, Env: c.Env}
	if p.Env == nil {
		p.Env = os.Environ()
	}
	var err error
	p.Dir, err = filepath.Abs(c.Dir)
	return p, err
}
