package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// relay answers Terraform's calls, itself or through the provider.
type relay struct {
	settings
	methods methods
	// life is canceled when the gateway should exit, with the reason as its cause.
	life context.Context
	end  context.CancelCauseFunc
	// unstopped also ends when Terraform tells the provider to stop.
	unstopped context.Context
	stop      context.CancelFunc

	mu       sync.Mutex // held throughout a start
	provider *provider
	running  chan struct{}
}

func newRelay(ctx context.Context, s settings) (*relay, error) {
	known, err := methodsOf(s.Schema.Protocol)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(ctx)
	unstopped, stop := context.WithCancel(life)
	return &relay{settings: s, methods: known, life: life, end: end, unstopped: unstopped, stop: stop, running: make(chan struct{})}, nil
}

// wait returns once the gateway should exit and its provider has exited.
func (r *relay) wait() error {
	<-r.life.Done()
	if p := r.started(); p != nil {
		p.close()
	}
	if cause := context.Cause(r.life); !errors.Is(cause, context.Canceled) {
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
		defer r.end(nil)
		return answer(call, nil)
	case r.methods.stop:
		if r.stop(); r.started() == nil {
			return answer(call, nil)
		}
	case stdioMethod, brokerMethod: // Terraform opens these streams with every plugin, so they need no provider yet
		select {
		case <-r.running:
		case <-r.life.Done():
			return nil
		case <-call.Context().Done():
			return nil
		}
	}
	p, err := r.start()
	if err != nil {
		// This is the code that Terraform gets from a provider that has died.
		return status.Error(codes.Unavailable, err.Error())
	}
	if r.Line != nil && (method == r.methods.configure || method == r.methods.plan || method == r.methods.apply) {
		return r.record(call, p, method)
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
func (r *relay) started() *provider {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.provider
}

// start never starts a second provider, which would not be configured.
func (r *relay) start() (*provider, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.provider != nil || r.life.Err() != nil {
		return r.provider, context.Cause(r.life)
	}
	p, err := r.launch()
	if err != nil {
		r.end(fmt.Errorf("starting %s: %w", r.Provider, err))
		return nil, err
	}
	r.provider = p
	close(r.running)
	go func() {
		<-p.exited
		r.end(errProviderEnded)
	}()
	return p, nil
}

// errProviderEnded counts as a cancellation so that the gateway prints nothing,
// which Terraform would take for a part of the provider's stack trace.
var errProviderEnded = fmt.Errorf("the provider has ended: %w", context.Canceled)

// launch gives the provider this process's directory, environment and streams.
func (r *relay) launch() (*provider, error) {
	cmd := exec.Command(r.Provider)
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	if r.Line != nil {
		// A write to the pipe of a Terraform that has died would end the provider.
		cmd.Stderr, cmd.WaitDelay = forgiving{os.Stderr}, drainTimeout
		// This gateway also stands in for the script that hides the data directory from a provider's programs.
		cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TF_DATA_DIR=") })
	}
	p, err := startProvider(r.life, startPlainly, cmd, forgiving{os.Stdout})
	switch {
	case err != nil:
		return nil, err
	case p.protocol != r.Schema.Protocol:
		err = fmt.Errorf("it speaks protocol %d, and its cached schema is for %d", p.protocol, r.Schema.Protocol)
	case r.Schema.mustBeAsked():
		_, err = p.schema(r.life)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// forgiving drops what it cannot write.
type forgiving struct{ to io.Writer }

func (f forgiving) Write(p []byte) (int, error) {
	_, _ = f.to.Write(p)
	return len(p), nil
}

// forward treats every call as a two-way stream, which is how gRPC sends all calls.
func forward(call grpc.ServerStream, conn *grpc.ClientConn, method string) error {
	header, _ := metadata.FromIncomingContext(call.Context())
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(call.Context(), header))
	defer cancel()
	onward, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		// A failure on either side also ends the replies, with its status.
		if pump(call, onward) == nil {
			_ = onward.CloseSend()
		}
	}()
	err = pump(onward, call)
	call.SetTrailer(onward.Trailer())
	return err
}

type stream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func pump(from, to stream) error {
	for {
		var message frame
		if err := from.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.SendMsg(&message); err != nil {
			return err
		}
	}
}
