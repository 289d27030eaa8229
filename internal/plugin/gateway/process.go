package gateway

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
)

const (
	// An idle process that takes longer than idleAnswer over a trivial call counts as hung.
	idleAnswer = 2 * time.Second
	// One from an earlier call is also asked at each checkEvery while it works, and gets busyAnswer.
	checkEvery = time.Second
	busyAnswer = 10 * time.Second
)

// process is a provider that the host has started, to lend it to gateways.
type process struct {
	path string
	// Once started is closed, provider is nil only if the start has failed.
	started  chan struct{}
	provider *provider
	// The process lives for as long as some copy of tether is open.
	tether, stderr *os.File
	draining       sync.WaitGroup
	// end returns once it has ended. It can be called again, and at any time.
	end func()

	// The lender's mutex guards the rest.
	configuration exchanged
	// used is set once it has been lent in this call, and kept if it is from an earlier one.
	lent, used, kept bool
}

// isNew reports whether no gateway has had the process yet.
func (p *process) isNew() bool { return !p.used && !p.kept }

// startProcess does not wait for the provider.
func startProcess(launch Launch, path string, schema Schema) *process {
	ctx, abort := context.WithCancel(context.Background())
	p := &process{path: path, started: make(chan struct{})}
	p.end = sync.OnceFunc(func() {
		abort()
		if <-p.started; p.provider != nil {
			p.provider.close()
		}
		_, _ = p.tether.Close(), p.stderr.Close()
	})
	go func() {
		defer close(p.started)
		read, write, err := os.Pipe()
		if err != nil {
			return
		}
		defer write.Close()
		p.stderr = read
		p.drain()
		cmd := exec.Command(path)
		cmd.Dir, cmd.Env, cmd.Stderr = launch.Dir, slices.Concat(scriptenv.ForProvider(path, launch.Env), pluginEnv, launch.MoreEnv[path]), write
		// A gateway that gets no process starts its own, and so has Terraform report why that fails.
		p.provider, _ = schema.start(ctx, func(cmd *exec.Cmd) (_ func(), err error) {
			p.tether, err = launch.Log.StartService(cmd, launch.OnlyLooks)
			return func() {}, err
		}, cmd, io.Discard, launch.SocketDirs[path])
	}()
	return p
}

// drain discards the provider's log while no gateway reads it, so that it never blocks.
func (p *process) drain() {
	_ = p.stderr.SetReadDeadline(time.Time{})
	p.draining.Go(func() { _, _ = io.Copy(io.Discard, p.stderr) })
}

func (p *process) stopDraining() {
	_ = p.stderr.SetReadDeadline(time.Now())
	p.draining.Wait()
}

// ready waits for the start, and reports whether that has worked.
func (p *process) ready(ctx context.Context) bool {
	select {
	case <-p.started:
		return p.provider != nil
	case <-ctx.Done():
		return false
	}
}

// alive kills a process that does not answer in time.
func (p *process) alive(ctx context.Context, within time.Duration) bool {
	responds := p.provider.responds(ctx, within)
	if !responds && ctx.Err() == nil {
		_ = p.provider.cmd.Process.Kill()
	}
	return responds
}

// watch kills a process that hangs, which fails its plan. It returns when ctx ends.
func (p *process) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkEvery):
			p.alive(ctx, busyAnswer)
		}
	}
}

func (p *process) pid() int { return p.provider.cmd.Process.Pid }

func endAll(processes []*process) {
	var ending sync.WaitGroup
	for _, p := range processes {
		ending.Go(p.end)
	}
	ending.Wait()
}
