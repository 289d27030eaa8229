package shell

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// borrowed is a stream that the script may close without closing it for others.
type borrowed struct {
	io.Reader
	io.Writer
}

func (borrowed) Close() error { return nil }

// open makes /dev/stdout and the like mean the script's streams, not this process's.
func (s *shell) open(ctx context.Context, path string, flag int, perm os.FileMode) (io.ReadWriteCloser, error) {
	hc := interp.HandlerCtx(ctx)
	if text, ok := s.sources.LoadAndDelete(path); ok {
		return borrowed{strings.NewReader(text.(string)), io.Discard}, nil
	}
	switch path {
	case "/dev/stdin", "/dev/fd/0":
		return borrowed{s.process(hc, nil).Stdin, io.Discard}, nil
	case "/dev/stdout", "/dev/fd/1":
		return borrowed{strings.NewReader(""), hc.Stdout}, nil
	case "/dev/stderr", "/dev/fd/2":
		return borrowed{strings.NewReader(""), hc.Stderr}, nil
	case "/dev/null":
		return os.OpenFile(os.DevNull, flag&(os.O_WRONLY|os.O_RDWR), perm)
	}
	for _, special := range []string{"/dev/tcp/", "/dev/udp/", "/dev/fd/", "/proc/self/fd/"} {
		if strings.HasPrefix(path, special) || windows && strings.HasPrefix(path, "/dev/") {
			return nil, s.stop(s.Args[0], unsupported("the file %s", path))
		}
	}
	return os.OpenFile(tools.HostPath(hc.Dir, path), flag, perm)
}

// pipePrefix starts the last element of the path that <(...) expands to.
const pipePrefix = "sh-interp-"

func isPipe(path string) bool { return strings.HasPrefix(filepath.Base(path), pipePrefix) }

// forThisSystem supplies what Windows lacks: named pipes and execute bits.
func (s *shell) forThisSystem(runner *interp.Runner) error {
	if !windows {
		return nil
	}
	if err := interp.ProcSubstHandler(s.substituteProcess)(runner); err != nil {
		return err
	}
	return interp.AccessHandler(func(ctx context.Context, path string, mode interp.AccessMode) error {
		return interp.DefaultAccessHandler()(ctx, path, mode&^interp.AccessExec)
	})(runner)
}

// substituteProcess serves "< <(...)" with a pipe that only the shell can open.
func (s *shell) substituteProcess(_ context.Context, op syntax.ProcOperator) (*interp.ProcSubstFile, error) {
	inner, outer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if op == syntax.CmdIn {
		inner, outer = outer, inner
	}
	opened := make(chan struct{})
	markOpened := sync.OnceFunc(func() { close(opened) })
	return &interp.ProcSubstFile{
		Path: pipePrefix + strconv.FormatInt(s.serial.Add(1), 10),
		OpenConsumer: func(context.Context, int) (io.ReadWriteCloser, error) {
			markOpened()
			return outer, nil
		},
		OpenSubshell: func(ctx context.Context) (io.ReadWriteCloser, error) {
			select {
			case <-opened:
			case <-ctx.Done():
				_ = outer.Close()
			}
			return inner, nil
		},
	}, nil
}
