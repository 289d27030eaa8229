// Package supervise runs one program so that it can always stop in order, and
// leaves none of its processes behind.
//
// Output goes to files, never pipes. A pipe would kill the program when the
// host dies, and block the host when a grandchild keeps it open. The host is the
// process that calls [Run].
package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// Stop says how far a cancellation had to go.
type Stop int

// The steps of a cancellation, in order.
const (
	NotStopped Stop = iota
	Interrupted
	InterruptedTwice
	Killed
)

// DefaultGrace and the wait after the second interrupt fit into the 30 seconds
// that Kubernetes gives a pod.
const DefaultGrace = 20 * time.Second

// The wait after the second interrupt is the grace period, within these bounds.
const (
	minLastWait = time.Second
	maxLastWait = 5 * time.Second
)

// sweepTimeout bounds the wait for a killed process that is stuck in the kernel.
const sweepTimeout = 5 * time.Second

var (
	// ErrNotStarted marks the errors of [Run] after which the program is known
	// never to have run.
	ErrNotStarted = errors.New("it was not started")
	// ErrOutOfTime as the cause of a context's end shortens the stop to one
	// interrupt, a second's wait and a kill.
	ErrOutOfTime = errors.New("the time for stopping is used up")
)

// Command is a program to run.
type Command struct {
	Path string
	Args []string
	Dir  string
	Env  []string
	// Log receives the output. It is replaced, and outlives the run.
	Log Log
	// Reserve is how many bytes of disk to reserve for standard output. Without
	// that much room the program is not started.
	Reserve int64
	// Seal, if set, is added to standard output once the program has ended. A reader
	// that finds it knows that no end has been cut off.
	Seal string
	// Grace is how long the program gets after the first interrupt.
	Grace time.Duration
	// MayLinger lets the processes that the program leaves live on: see [Linger].
	MayLinger bool
	// OnLine gets each line of standard output, on the caller's goroutine.
	OnLine func(line []byte)
}

// Result is how a program ended.
type Result struct {
	ExitCode int // -1 after a signal
	Status   string
	Stop     Stop
	// Unsent says why an interrupt did not reach the program, if one did not.
	Unsent error
}

// Run runs the command to its end. When ctx ends the program gets an interrupt,
// the grace period, a second interrupt, and then a kill. The error is for a
// program that did not start, or whose output could not be read.
func Run(ctx context.Context, c Command) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, notStarted(err)
	}
	files, err := c.Log.create(c.Reserve)
	if err != nil {
		return Result{}, notStarted(err)
	}
	defer files.close()
	noted := note{Grace: c.Grace}
	c.Log.writeNote(noted)
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, files.stdout, files.stderr
	cmd.Env = append([]string{}, c.Env...) // nil would be the host's environment
	group, err := start(cmd, c.Log.mark())
	if err != nil {
		return Result{}, notStarted(err)
	}
	noted.Process = identify(cmd.Process.Pid)
	c.Log.writeNote(noted)

	ctx, cancel := context.WithCancel(ctx)
	var stop Stop
	var unsent error
	exited, ended := make(chan struct{}), make(chan struct{})
	go func() {
		_ = cmd.Wait() // the result is in ProcessState
		close(exited)
	}()
	go func() {
		stop, unsent = escalate(ctx, group, c.Log, &noted, exited)
		if stop <= Interrupted { // the program may have died, also in the middle of a drain
			c.Log.outlastHolds(ctx, &noted)
		}
		finish(ctx, group, c.Log.mark(), c.MayLinger && stop == NotStopped && cmd.ProcessState.Exited())
		// This shares the program's offset, so a file that was cut meanwhile shows a gap.
		_, _ = files.stdout.WriteString(c.Seal)
		close(ended)
	}()
	// Also after a panic in OnLine.
	defer func() { cancel(); <-ended }()

	if c.OnLine != nil {
		if err := follow(c.Log.Stdout(), ended, c.OnLine); err != nil {
			return Result{}, err
		}
	}
	<-ended
	return Result{ExitCode: cmd.ProcessState.ExitCode(), Status: cmd.ProcessState.String(), Stop: stop, Unsent: unsent}, nil
}

func notStarted(cause error) error { return fmt.Errorf("%w: %w", ErrNotStarted, cause) }

// waitsAfterInterrupts lists how long each interrupt gets to work, before the kill.
func waitsAfterInterrupts(grace time.Duration) []time.Duration {
	return []time.Duration{grace, min(max(grace, minLastWait), maxLastWait)}
}

// escalate returns once the program has exited.
func escalate(ctx context.Context, group *group, log Log, noted *note, exited <-chan struct{}) (_ Stop, unsent error) {
	select {
	case <-exited:
		return NotStopped, nil
	case <-ctx.Done():
	}
	waits := waitsAfterInterrupts(noted.Grace)
	if errors.Is(context.Cause(ctx), ErrOutOfTime) {
		waits = []time.Duration{minLastWait}
	}
	for i, wait := range waits {
		log.countInterrupt(noted)
		unsent = cmp.Or(unsent, group.interrupt())
		if log.closesWithin(ctx, noted, exited, wait) {
			return Interrupted + Stop(i), unsent
		}
	}
	group.kill()
	<-exited
	return Killed, unsent
}
