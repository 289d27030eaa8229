package supervise

import (
	"context"
	"time"
)

// minTimeToSave is the least that is kept of a grace period for providers to report what they
// have made, and for Terraform to save its state and unlock.
const minTimeToSave = 5 * time.Second

// DrainWithin returns for how much of a grace period the work in flight may run on. The
// rest, which is never more than a whole default period, is kept for the stop.
func DrainWithin(grace time.Duration) time.Duration {
	toSave := min(max(grace/2, minTimeToSave), DefaultGrace)
	return max(grace-toSave, 0)
}

type hurryKey struct{}

// WithHurry returns a context whose stop can be cut short. Once that context has ended, hurry ends
// the drain, and leaves a program no more than [DefaultGrace] until its second interrupt.
func WithHurry(ctx context.Context) (_ context.Context, hurry func()) {
	hurried, hurry := context.WithCancel(context.Background())
	return context.WithValue(ctx, hurryKey{}, hurried.Done()), hurry
}

// Hurried returns a channel that is closed by the function from [WithHurry]. Without one it is nil.
func Hurried(ctx context.Context) <-chan struct{} {
	hurried, _ := ctx.Value(hurryKey{}).(<-chan struct{})
	return hurried
}

// Interrupted tells a descendant of the program whether that has had an interrupt from a host.
// It is true before the signal arrives.
func (l Log) Interrupted() bool { return l.readNote().Interrupts > 0 }

// AwaitDrain is for a descendant of the program. It returns once that much time has passed since
// this call or since the program's interrupt, or the stop is hurried, or ctx has ended.
func (l Log) AwaitDrain(ctx context.Context, drain time.Duration) {
	began := time.Now()
	_ = waitWhile(ctx, func() bool {
		n := l.readNote()
		return !n.Hurried && max(time.Since(began), n.sinceInterrupt()) < drain
	})
}

// closesWithin reports whether done is closed within the limit, which a hurry shortens.
func (l Log) closesWithin(ctx context.Context, n *note, done <-chan struct{}, limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	case <-Hurried(ctx):
	}
	l.noteHurry(n)
	select {
	case <-done:
		return true
	case <-time.After(min(time.Until(deadline), DefaultGrace)):
		return false
	}
}
