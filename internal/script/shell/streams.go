package shell

import (
	"context"
	"io"
	"maps"
	"os"
	"strings"
	"sync/atomic"
)

// stream is what a file descriptor refers to. It lacks a Reader or a Writer if
// it is not open for that.
type stream struct {
	io.Reader
	io.Writer
	// close is nil for a stream that belongs to the script's caller.
	close func()
	users atomic.Int64
	// captured means that what is written becomes a value.
	captured bool
}

func (st *stream) hold() *stream {
	if st != nil {
		st.users.Add(1)
	}
	return st
}

func (st *stream) release() {
	if st != nil && st.users.Add(-1) == 0 && st.close != nil {
		st.close()
	}
}

// table holds the open file descriptors, each of which is a user of its stream.
type table map[int]*stream

func (t table) clone() table {
	for _, st := range t {
		st.hold()
	}
	return maps.Clone(t)
}

func (t table) release() {
	for _, st := range t {
		st.release()
	}
}

// put closes the descriptor if st is nil.
func (t table) put(descriptor int, st *stream) {
	old := t[descriptor]
	t[descriptor] = st.hold()
	if st == nil {
		delete(t, descriptor)
	}
	old.release()
}

// owning returns a stream that closes its file after the last user, or when the script
// is stopped, which wakes whoever waits for it.
func (s *shell) owning(file *os.File, readable, writable bool) *stream {
	unwatch := context.AfterFunc(s.ctx, func() { _ = file.Close() })
	st := &stream{close: func() {
		unwatch()
		_ = file.Close()
	}}
	if readable {
		st.Reader = file
	}
	if writable {
		st.Writer = file
	}
	return st
}

func (s *shell) pipe() (out, in *stream) {
	reader, writer, err := os.Pipe()
	if err != nil {
		s.stop(err)
	}
	return s.owning(reader, true, false), s.owning(writer, false, true)
}

// feeding returns a stream from which text can be read.
func (s *shell) feeding(text string) *stream {
	out, in := s.pipe()
	go func() {
		_, _ = io.WriteString(in, text) // a command need not read its input
		in.close()
	}()
	return out
}

func (s *shell) reader(descriptor int) io.Reader {
	st := s.files[descriptor]
	if st == nil && descriptor == 0 {
		return strings.NewReader("")
	}
	if st == nil || st.Reader == nil {
		s.refuse("reading the file descriptor %d, which is not open for that,", descriptor)
	}
	return st.Reader
}

func (s *shell) writer(descriptor int) io.Writer {
	st := s.files[descriptor]
	if st == nil && descriptor == 2 {
		return io.Discard
	}
	if st == nil || st.Writer == nil {
		s.refuse("writing to the file descriptor %d, which is not open for that,", descriptor)
	}
	return st.Writer
}

func (s *shell) isCaptured(descriptor int) bool {
	return s.files[descriptor] != nil && s.files[descriptor].captured
}
