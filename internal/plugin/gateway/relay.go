package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
)

// relay answers Terraform's calls, itself or through the provider.
type relay struct {
	Settings
	methods methods
	// name tells this gateway's calls from those of others.
	name         string
	surroundings surroundings
	// obtain gets the provider, and recall the validations that earlier gateways have learnt. That is nil without a lender.
	obtain func(configuration key) (*upstream, error)
	recall func() map[key]frame
	// life is canceled when the gateway should exit, with the reason as its cause.
	life context.Context
	end  context.CancelCauseFunc
	// unstopped also ends when Terraform tells the provider to stop.
	unstopped context.Context
	stop      context.CancelFunc

	mu       sync.Mutex // held throughout a start
	provider *upstream
	running  chan struct{}

	gate   gate
	memory memory
	// unsettled counts the calls that are under way, have broken off, or have stopped the
	// provider. While there is one, the provider is not fit for another gateway.
	unsettled atomic.Int32
}

// upstream is the provider behind a gateway, started or borrowed.
type upstream struct {
	*connection
	exited <-chan struct{}
	// configuration is what an earlier gateway has configured it with.
	configuration exchanged
	// release ends it, or with a report, gives a borrowed one back.
	release func(*report)
}

func newRelay(ctx context.Context, s Settings) (*relay, error) {
	known, err := methodsOf(s.Schema.Protocol)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(ctx)
	unstopped, stop := context.WithCancel(life)
	r := &relay{Settings: s, methods: known, life: life, end: end, unstopped: unstopped, stop: stop, running: make(chan struct{})}
	r.name = rand.Text()
	r.surroundings = surroundings{dir: ".", env: os.Environ()}
	r.obtain = r.borrowOrStart
	if s.Lender != nil {
		r.recall = func() map[key]frame { return recall(life, *s.Lender) }
	}
	r.memory.learnt.Validations = map[key]frame{}
	return r, nil
}

// wait returns once the gateway should exit and its provider has exited.
func (r *relay) wait() error {
	<-r.life.Done()
	cause := context.Cause(r.life)
	if p := r.started(); p != nil && errors.Is(cause, errShutDown) && r.unsettled.Load() == 0 {
		p.release(r.memory.report())
	} else if p != nil {
		p.release(nil)
	}
	if !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

func (r *relay) handle(_ any, call grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(call)
	switch method {
	case r.methods.types:
		return answer(call, r.Schema.Types)
	case r.methods.identities:
		if !r.Schema.HasIdentities {
			return status.Error(codes.Unimplemented, "the provider has no resource identities")
		}
		return answer(call, r.Schema.Identities)
	case shutdownMethod:
		defer r.end(errShutDown)
		return answer(call, nil)
	case r.methods.stop:
		r.unsettled.Add(1)
		r.stop()
		if r.Line != nil {
			// The reply cannot wait, since Terraform stops nothing else until it has one.
			r.stopWithin(r.Drain)
			return answer(call, nil)
		}
		if r.started() == nil {
			return answer(call, nil)
		}
	case stdioMethod, brokerMethod: // Terraform opens these streams with every plugin, so they need no provider yet
		select {
		case <-r.running:
			return forward(call, r.started().conn, method)
		case <-r.life.Done():
			return nil
		case <-call.Context().Done():
			return nil
		}
	}
	r.unsettled.Add(1)
	err := r.pass(call, method)
	if completed(err) {
		r.unsettled.Add(-1)
	} else if errors.Is(context.Cause(r.life), errProviderEnded) {
		// Closing the connection to a dead provider cancels its calls, which Terraform would take for its own doing.
		return status.Error(codes.Unavailable, errProviderEnded.Error())
	}
	return err
}

// pass deals with a call that is for the provider.
func (r *relay) pass(call grpc.ServerStream, method string) error {
	var respond func(ctx context.Context, method string, request frame) (frame, error)
	switch {
	case r.Transcriber != nil && onlyReads(method):
		respond = r.transcribe
	case r.Transcriber != nil: // The name alone tells the host that it cannot replay this plan.
		if _, err := r.tell(call.Context(), &Call{Method: method}); err != nil {
			return err
		}
		return r.forward(call, method)
	case method == r.methods.configure || r.methods.validates(method):
		respond = r.read
	case r.Line != nil && (method == r.methods.plan || method == r.methods.apply):
		respond = r.record
	case r.Line != nil && method == r.methods.act:
		return r.act(call)
	default:
		return r.forward(call, method)
	}
	var request frame
	if err := call.RecvMsg(&request); err != nil {
		return err
	}
	reply, err := respond(onward(call), method, request)
	if err != nil {
		return err
	}
	return call.SendMsg(&reply)
}

// forward passes a call on as it is.
func (r *relay) forward(call grpc.ServerStream, method string) error {
	p, err := r.start("")
	if err != nil {
		return err
	}
	return forward(call, p.conn, method)
}

func answer(call grpc.ServerStream, reply frame) error {
	if err := call.RecvMsg(new(frame)); err != nil {
		return err
	}
	return call.SendMsg(&reply)
}

// started waits out a start that is under way, and returns the provider or nil.
func (r *relay) started() *upstream {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.provider
}

// start returns the gateway's one provider. At the first call it gets one that has no
// configuration, or that with this key.
func (r *relay) start(configuration key) (*upstream, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.provider == nil && r.life.Err() == nil {
		if p, err := r.obtain(configuration); err != nil {
			r.end(fmt.Errorf("starting %s: %w", r.Provider, err))
		} else {
			r.provider = p
			close(r.running)
			go func() {
				select {
				case <-p.exited:
					r.end(errProviderEnded)
				case <-r.life.Done():
				}
			}()
		}
	}
	if r.life.Err() != nil {
		// This is the code that Terraform gets from a provider that has died.
		return nil, status.Error(codes.Unavailable, context.Cause(r.life).Error())
	}
	return r.provider, nil
}

// These count as a cancellation so that the gateway prints nothing,
// which Terraform would take for a part of the provider's stack trace.
var (
	errProviderEnded = fmt.Errorf("the provider has ended: %w", context.Canceled)
	errShutDown      = fmt.Errorf("the gateway was shut down: %w", context.Canceled)
)

// borrowOrStart borrows a provider, or else gives one this process's directory, environment and streams.
func (r *relay) borrowOrStart(configuration key) (*upstream, error) {
	if r.Lender != nil {
		if p, err := borrow(r.life, *r.Lender, loanRequest{Provider: r.Provider, Configuration: configuration}); err == nil {
			return p, nil
		}
	}
	cmd := exec.Command(r.Provider)
	// A write to the pipe of a Terraform that has died would end the provider.
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = os.Stdin, forgiving{os.Stderr}, drainTimeout
	cmd.Env = scriptenv.ForProvider(r.Provider, os.Environ())
	tieToParent(cmd)
	p, err := r.Schema.start(r.life, startPlainly, cmd, forgiving{os.Stdout}, r.SocketDir)
	if err != nil {
		return nil, err
	}
	return &upstream{connection: p.connection, exited: p.exited, release: func(*report) { p.close() }}, nil
}

// forgiving drops what it cannot write.
type forgiving struct{ to io.Writer }

func (f forgiving) Write(p []byte) (int, error) {
	_, _ = f.to.Write(p)
	return len(p), nil
}
