package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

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

// record passes on the calls that plan and apply a change, and tells the apply's host of creates.
func (r *relay) record(ctx context.Context, method string, request frame) (frame, error) {
	p, err := r.start("")
	if err != nil {
		return nil, err
	}
	if !isNull(wire.Message(request).Get(requestPriorState)) {
		if method == r.methods.apply {
			return r.change(ctx, p, request)
		}
		return p.invoke(ctx, method, request)
	}
	resourceType := string(wire.Message(request).Get(requestType))
	if method == r.methods.apply {
		return r.create(ctx, p, resourceType, request)
	}
	reply, err := p.invoke(ctx, method, request)
	if err == nil && !reportsError(wire.Message(reply), plannedDiagnostics) {
		_, _ = r.Line.ask(r.unstopped, question{Subject: awaitingTurn, Type: resourceType}) // without a host, the create is refused
	}
	return reply, err
}

// noteLock gives up once Terraform is stopping or gone, since the lock may then change hands.
func (r *relay) noteLock(terraform context.Context) {
	if _, err := r.Line.ask(r.unstopped, question{Subject: findingLock}); err == nil && terraform.Err() == nil {
		_, _ = r.Line.ask(r.unstopped, question{Subject: confirmingLock})
	}
}

// create has the host note a create, and records the answer, even if Terraform dies meanwhile.
func (r *relay) create(terraform context.Context, p *upstream, resourceType string, request frame) (frame, error) {
	if release, err := r.Line.Log.Hold(); err == nil { // without it the create merely gets no time to finish
		defer release()
	}
	ticket, err := r.Line.ask(r.life, question{Subject: noting, Type: resourceType})
	if err != nil {
		return refusal(err), nil
	}
	reply, err := r.change(terraform, p, request)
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
