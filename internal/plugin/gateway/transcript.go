package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"path"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxTranscript is how many bytes the requests of one transcript may take.
const maxTranscript = 32 << 20

// Transcript is every call that one plan has made to its providers. The requests hold secrets.
type Transcript struct {
	// Schemas are by executable, and need no types.
	Schemas map[string]Schema
	// Calls are in the order in which they ended.
	Calls []Call
}

// Reaches reports whether any call goes to the provider with that executable.
func (t Transcript) Reaches(provider string) bool {
	return slices.ContainsFunc(t.Calls, func(c Call) bool { return c.Provider == provider })
}

// Call is one of a transcript.
type Call struct {
	// Gateway is the same for the calls that Terraform has made to one process.
	Gateway, Provider, Method string
	Request                   frame
	// Reply is the digest of the reply.
	Reply string
	// After is how many calls had ended when this one began.
	After int
}

// tally asks a transcriber how many calls have ended, and first adds the one that it has, if any.
type tally struct{ Ended *Call }

// Transcriber takes down the calls that the gateways of one plan pass on.
type Transcriber struct {
	Endpoint
	stop func()

	mu    sync.Mutex
	calls []Call
	size  int
	unfit error
}

// Transcribe opens a socket in tempDir, and serves it until Close.
func Transcribe(tempDir string) (*Transcriber, error) {
	s, err := openSocket(tempDir)
	if err != nil {
		return nil, err
	}
	t := &Transcriber{Endpoint: s.endpoint}
	t.stop = serve(s, func(_ context.Context, conn net.Conn, e tally) {
		_ = json.NewEncoder(conn).Encode(t.add(e.Ended)) // A gateway that gets no answer fails its call.
	})
	return t, nil
}

func (t *Transcriber) add(ended *Call) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case ended == nil || t.unfit != nil:
	case !onlyReads(ended.Method):
		t.unfit = fmt.Errorf("its plan makes the call %s to a provider, which may do more than read", path.Base(ended.Method))
	case t.size+len(ended.Request) > maxTranscript:
		t.unfit = fmt.Errorf("its plan sends more than %d MiB to providers", maxTranscript>>20)
	default:
		t.size += len(ended.Request)
		t.calls = append(t.calls, *ended)
	}
	return len(t.calls)
}

// Calls returns those that have ended, or why they cannot be replayed.
func (t *Transcriber) Calls() ([]Call, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.calls, t.unfit
}

// Close ends the service.
func (t *Transcriber) Close() { t.stop() }

// transcribe answers a call, and has the host take it down before Terraform gets the reply. So a
// plan that succeeds has made no call that the transcript lacks.
func (r *relay) transcribe(ctx context.Context, method string, request frame) (frame, error) {
	after, err := r.tell(ctx, nil)
	if err != nil {
		return nil, err
	}
	reply, callErr := r.read(ctx, method, request)
	ended := Call{Gateway: r.name, Provider: r.Provider, Method: method, Request: request, Reply: digestOfReply(method, reply, callErr), After: after}
	if _, err := r.tell(ctx, &ended); err != nil {
		return nil, err
	}
	return reply, callErr
}

func (r *relay) tell(ctx context.Context, ended *Call) (count int, err error) {
	conn, err := dial(ctx, *r.Transcriber, tally{ended})
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		err = json.NewDecoder(conn).Decode(&count)
	}
	if err != nil {
		return 0, status.Errorf(codes.Unavailable, "the call could not be transcribed: %v", err)
	}
	return count, nil
}
