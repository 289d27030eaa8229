package supervise

import (
	"context"
	"sync"
)

// lingering holds the groups whose program has ended, and whose other processes may live on.
type lingering struct {
	mu   sync.Mutex
	ends []func()
}

type lingeringKey struct{}

// Linger returns a context in which the processes that a command with MayLinger leaves
// behind live until end is called.
func Linger(ctx context.Context) (_ context.Context, end func()) {
	l := &lingering{}
	return context.WithValue(ctx, lingeringKey{}, l), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, end := range l.ends {
			end()
		}
		l.ends = nil
	}
}

// finish ends what is left of a group, now or when the context allows.
func finish(ctx context.Context, g *group, m mark, mayLinger bool) {
	g.release()
	l, ok := ctx.Value(lingeringKey{}).(*lingering)
	if !ok || !mayLinger {
		g.close(m)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ends = append(l.ends, func() { g.close(m) })
}
