package main

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// echoTime is how long after a signal another is taken for a copy of it. Programs such as
// timeout and npm pass on a signal that the whole process group gets as well.
const echoTime = 50 * time.Millisecond

// untilInterrupted returns a context that ends at the first signal. A second hurries the stop,
// unless it only says that the terminal is gone. None ends the process, since Terraform has to save.
func untilInterrupted(parent context.Context, signals <-chan os.Signal) context.Context {
	ctx, cancel := context.WithCancel(parent)
	ctx, hurry := supervise.WithHurry(ctx)
	go func() {
		<-signals
		first := time.Now()
		cancel()
		for signal := range signals {
			if signal != syscall.SIGHUP && time.Since(first) > echoTime {
				hurry()
			}
		}
	}()
	return ctx
}

// explainDrain tells a person who has interrupted the command why it may go on for long.
func (a *app) explainDrain(ctx context.Context, grace time.Duration) {
	if drain := supervise.DrainWithin(grace); drain > 0 {
		context.AfterFunc(ctx, func() {
			printLine(a.stderr, "Stopping. Any change in flight gets up to %s to finish; interrupt again to stop it at once.", drain)
		})
	}
}
