package supervise

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// Wait returns once the program that writes this log has ended, and ends what it
// left. If its host has died, Wait stops it with the same steps as [Run], and goes
// on from where the host or an earlier Wait got to.
func (l Log) Wait(ctx context.Context) error {
	if _, err := os.Stat(l.Stdout()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := waitWhile(ctx, func() bool { return l.Running() && inUse(l.notePath()) }); err != nil {
		return err
	}
	if l.Running() {
		if err := l.stopOrphan(ctx); err != nil {
			return err
		}
	}
	if err := l.awaitHolds(ctx, l.readNote().Grace); err != nil {
		return err
	}
	sweep(0, l.mark())
	return nil
}

func (l Log) stopOrphan(ctx context.Context) error {
	n := l.readNote()
	program := findOrphan(l, n.Process)
	defer program.release()
	if n.Interrupts == 0 {
		// Where the host's death was the first interrupt, its time is not known. The
		// grace period starts now, so that the program has all of it.
		if l.countInterrupt(&n); !hostsDeathInterrupts {
			program.interrupt()
		}
	}
	waits := waitsAfterInterrupts(n.Grace)
	for {
		if ended, err := l.endsWithin(ctx, waits[min(n.Interrupts, len(waits))-1]-n.sinceInterrupt()); ended || err != nil {
			return err
		}
		if n.Interrupts >= len(waits) {
			break
		}
		l.countInterrupt(&n)
		program.interrupt()
	}
	program.kill()
	if ended, err := l.endsWithin(ctx, sweepTimeout); ended || err != nil {
		return err
	}
	return fmt.Errorf("the program that writes %s has outlived its host and its grace period, and cannot be stopped from here: "+
		"it may be another user's, or in another container; stop it there", l.Stdout())
}

func (l Log) endsWithin(ctx context.Context, wait time.Duration) (bool, error) {
	deadline := time.Now().Add(wait)
	if err := waitWhile(ctx, func() bool { return l.Running() && time.Now().Before(deadline) }); err != nil {
		return false, err
	}
	return !l.Running(), nil
}

func waitWhile(ctx context.Context, condition func() bool) error {
	for condition() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	return nil
}
