package platform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

const (
	// maxNesting bounds scripts that start scripts, which share this process.
	maxNesting = 100
	// killGrace is how long a killed program's output may stay open.
	killGrace = 2 * time.Second
)

// host runs a command, and all that the embedded shell starts for it.
type host struct {
	cmd   *Cmd
	depth int
}

func (h host) resolver(p shell.Process) *resolver {
	r := h.cmd.resolver(runtime.GOOS, p)
	r.inShell = h.depth > 0
	return r
}

func (h host) Find(p shell.Process) string { return filepath.ToSlash(h.resolver(p).find(p.Args[0])) }

func (h host) Run(ctx context.Context, p shell.Process) error {
	err := h.run(ctx, p)
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return tools.Exit(exit.Code)
	}
	return err
}

func (h host) run(ctx context.Context, p shell.Process) error {
	if h.depth > maxNesting {
		return errors.New("scripts start each other without end")
	}
	r := h.resolver(p)
	plan, err := r.resolve(p.Args)
	if err != nil {
		return err
	}
	if h.depth > 0 && r.windows() && plan.Method != Embedded && plan.reach == nil { // Git's bash has a /tmp of its own
		p = withHostTemp(p)
		r = h.resolver(p)
		if plan, err = r.resolve(p.Args); err != nil {
			return err
		}
	}
	p.Env = slices.Concat(p.Env, plan.env)
	inner := host{h.cmd, h.depth + 1}
	switch {
	case plan.script != nil:
		return inner.runScript(ctx, plan, p)
	case plan.Method == Embedded:
		return inner.runTool(ctx, plan.args, p)
	}
	return r.runProgram(ctx, plan, p)
}

func (h host) runScript(ctx context.Context, plan plan, p shell.Process) error {
	script := *plan.script
	if plan.fromStdin {
		raw, err := bounded.ReadAll(p.Stdin, shell.MaxScriptSize)
		if err == nil {
			script.Text, err = shell.Clean(string(raw))
		}
		if err != nil {
			return fmt.Errorf("the script on standard input: %w", err)
		}
	}
	stdin, release, err := asFile(ctx, p.Stdin)
	if err != nil {
		return err
	}
	defer release()
	p.Args, p.Stdin = script.Args, stdin
	script.Process = p
	return shell.Run(ctx, h, script)
}

func (h host) runTool(ctx context.Context, args []string, p shell.Process) error {
	return tools.Run(ctx, tools.Call{
		Args: args, Dir: p.Dir, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr,
		Env: func() []string { return p.Env },
		Start: func(ctx context.Context, args, env []string, stdin io.Reader) error {
			return h.Run(ctx, shell.Process{Args: args, Dir: p.Dir, Env: env, Stdin: stdin, Stdout: p.Stdout, Stderr: p.Stderr})
		},
		Find: func(name string) string { return h.Find(shell.Process{Args: []string{name}, Dir: p.Dir, Env: p.Env}) },
	})
}

func (r *resolver) runProgram(ctx context.Context, plan plan, p shell.Process) (err error) {
	var k *kit
	if plan.needsKit {
		if k, err = r.newKit(plan); err != nil {
			return err
		}
		p.Env = k.onPath(p.Env)
	}
	if plan.copy != nil {
		file, err := plan.placeCopy(k)
		if err != nil {
			k.remove()
			return err
		}
		defer os.Remove(file)
	}
	cmd := exec.CommandContext(ctx, plan.Program)
	// A script's $0 is the path that the system is given, so a relative one stays.
	if first := plan.args[0]; runtime.GOOS != "windows" && plan.Program == tools.HostPath(p.Dir, first) {
		cmd.Path = first
	}
	cmd.Args, cmd.Dir, cmd.Env = plan.args, p.Dir, append([]string{}, p.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, p.Stdout, p.Stderr
	if plan.commandLine != nil {
		setCommandLine(cmd, plan.commandLine(plan.args))
	}
	if k != nil {
		err = k.run(ctx, cmd)
	} else if err = cmd.Start(); err == nil {
		err = wait(ctx, cmd)
	}
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case !exited:
		return err
	}
	code := exit.ExitCode()
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = 128 + int(status.Signal())
	}
	return &ExitError{Code: code, state: exit.Error()}
}

// wait does not use WaitDelay, which would also cut off the output of the
// children of a program that ended by itself.
func wait(ctx context.Context, cmd *exec.Cmd) error {
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(killGrace):
		return ctx.Err()
	}
}
