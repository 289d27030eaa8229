package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

// Fields of the calls that plan and apply one change, which protocols 5 and 6 share.
const (
	requestType        protowire.Number = 1
	requestPriorState  protowire.Number = 2
	plannedDiagnostics protowire.Number = 4
	appliedDiagnostics protowire.Number = 3
)

// record is forward for the calls that an apply's host has to know of.
func (r *relay) record(call grpc.ServerStream, p *provider, method string) error {
	var request, reply frame
	if err := call.RecvMsg(&request); err != nil {
		return err
	}
	invoke := func(ctx context.Context) error {
		header, _ := metadata.FromIncomingContext(ctx)
		return p.conn.Invoke(metadata.NewOutgoingContext(ctx, header), method, &request, &reply)
	}
	ctx, resourceType := call.Context(), string(wire.Message(request).Get(requestType))
	var err error
	switch {
	case method == r.methods.configure:
		var asking sync.WaitGroup
		asking.Go(func() { r.noteLock(ctx) })
		err = invoke(ctx)
		asking.Wait()
	case !isNull(wire.Message(request).Get(requestPriorState)):
		err = invoke(ctx)
	case method == r.methods.plan:
		if err = invoke(ctx); err == nil && !reportsError(wire.Message(reply), plannedDiagnostics) {
			_, _ = r.Line.ask(r.unstopped, question{Subject: awaitingTurn, Type: resourceType}) // without a host, the create is refused
		}
	default:
		reply, err = r.create(ctx, p, resourceType, func(ctx context.Context) (frame, error) {
			err := invoke(ctx)
			return reply, err
		})
	}
	if err != nil {
		return err
	}
	return call.SendMsg(&reply)
}

// noteLock gives up once Terraform is stopping or gone, since the lock may then change hands.
func (r *relay) noteLock(terraform context.Context) {
	if _, err := r.Line.ask(r.unstopped, question{Subject: findingLock}); err == nil && terraform.Err() == nil {
		_, _ = r.Line.ask(r.unstopped, question{Subject: confirmingLock})
	}
}

// create has the host note a create, and records the answer, even if Terraform dies meanwhile.
func (r *relay) create(terraform context.Context, p *provider, resourceType string, invoke func(context.Context) (frame, error)) (frame, error) {
	if release, err := r.Line.Log.Hold(); err == nil { // without it the create merely gets no time to finish
		defer release()
	}
	ticket, err := r.Line.ask(r.life, question{Subject: noting, Type: resourceType})
	if err != nil {
		return refusal(err), nil
	}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(terraform, func() {
		select {
		case <-done:
		case <-time.After(r.Line.Grace):
			// A provider that is told to stop reports what it has made so far.
			_, _ = p.ask(r.life, r.methods.stop)
		}
	})()
	reply, err := invoke(context.WithoutCancel(terraform))
	if err != nil || ticket.File == "" {
		return reply, err
	}
	// Terraform gets the answer whatever becomes of its record, and may well save it.
	if answer, err := r.Schema.answer(resourceType, wire.Message(reply)); err == nil {
		plain, _ := json.Marshal(answer) // it is made of JSON
		data := ticket.Key.Seal(plain)
		_ = atomicfile.Write(ticket.File, data, 0o600)
		_, _ = r.Line.ask(r.life, question{Subject: answered, Create: ticket.Create, Answer: data})
	}
	return reply, nil
}

// refusal is the reply of a provider that has made nothing.
func refusal(cause error) frame {
	diagnostic := wire.Message{}.WithNumber(diagnosticSeverity, severityError).
		With(diagnosticSummary, []byte("The create was not begun")).
		With(diagnosticDetail, bytes.ToValidUTF8([]byte("tfsafe could not record it: "+cause.Error()), nil))
	return frame(wire.Message{}.With(appliedDiagnostics, diagnostic))
}

func reportsError(reply wire.Message, diagnostics protowire.Number) bool {
	return slices.ContainsFunc(reply.All(diagnostics), func(d wire.Message) bool { return d.Get(diagnosticSeverity).Number() == severityError })
}
