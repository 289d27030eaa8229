package platform

import (
	"context"
	"io"
	"os"
	"reflect"
	"sync"
)

// gate lets a pipeline's commands share the caller's writers, and keeps any
// straggler from them once Run has returned.
type gate struct {
	mu     sync.Mutex
	closed bool
}

func (g *gate) guard(w io.Writer) io.Writer {
	switch w.(type) {
	case nil:
		return io.Discard
	case *os.File:
		return w
	}
	return &guarded{g, w}
}

func (g *gate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

type guarded struct {
	gate *gate
	w    io.Writer
}

func (w *guarded) Write(p []byte) (int, error) {
	w.gate.mu.Lock()
	defer w.gate.mu.Unlock()
	if w.gate.closed {
		return 0, io.ErrClosedPipe
	}
	return w.w.Write(p)
}

func sameWriter(a, b io.Writer) bool {
	return a != nil && reflect.ValueOf(a).Comparable() && a == b
}

// asFile lets the commands of a script share one input, each reading on from
// where the last stopped. The input ends when ctx does.
func asFile(ctx context.Context, r io.Reader) (file *os.File, release func(), err error) {
	if file, ok := r.(*os.File); ok {
		return file, func() {}, nil
	}
	file, feed, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	go func() {
		_, _ = io.Copy(feed, r) // a script need not read its input
		_ = feed.Close()
	}()
	stop := context.AfterFunc(ctx, func() { _ = feed.Close() })
	return file, func() {
		stop()
		_ = file.Close()
	}, nil
}
