package gateway

import (
	"context"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

// Fields of the calls that plan and apply one change, which protocols 5 and 6 share.
const (
	requestType        protowire.Number = 1
	requestPriorState  protowire.Number = 2
	requestPlanned     protowire.Number = 3
	plannedDiagnostics protowire.Number = 4
	appliedDiagnostics protowire.Number = 3
)

// record passes on the calls that plan and apply a change, and tells the apply's host of them.
func (r *relay) record(ctx context.Context, method string, request frame) (frame, error) {
	p, err := r.start("")
	if err != nil {
		return nil, err
	}
	if method == r.methods.apply {
		return r.apply(ctx, p, request)
	}
	resourceType := string(wire.Message(request).Get(requestType))
	creates := isNull(wire.Message(request).Get(requestPriorState))
	reply, err := p.invoke(ctx, method, request)
	if creates && err == nil && !reportsError(wire.Message(reply), plannedDiagnostics) {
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

// announcement returns what the host is told of a request to apply a change.
func (r *relay) announcement(request wire.Message) question {
	q := question{Subject: noting, Type: string(request.Get(requestType))}
	objectType := r.Schema.typeOf(q.Type)
	planned := request.Get(requestPlanned)
	q.Attributes, _ = toJSON(planned, objectType) // Without them, no secret is found.
	prior := request.Get(requestPriorState)
	if isNull(prior) {
		return q
	}
	q.Subject = updating
	if isNull(planned) {
		q.Subject = deleting
	}
	attributes, _ := toJSON(prior, objectType) // Without them, the host knows no such object.
	q.Prior = PriorOf(q.Type, statefile.Instance{Attributes: attributes})
	return q
}

// apply announces a change to the host, and records the answer, even if Terraform dies meanwhile.
func (r *relay) apply(terraform context.Context, p *upstream, request frame) (frame, error) {
	if release, err := r.Line.Log.Hold(); err == nil { // Without it the change merely gets no time to finish.
		defer release()
	}
	change := r.announcement(wire.Message(request))
	ticket, err := r.Line.ask(r.life, change)
	switch {
	case err != nil && change.Subject == noting:
		return refusal("The create was not begun", "tfsafe could not record it: "+err.Error()), nil
	case err != nil && change.Subject == deleting:
		return refusal("The delete was not begun", "tfsafe could not record a create, so the object might not have been made again: "+err.Error()), nil
	}
	if ticket.NoDrain {
		defer context.AfterFunc(r.unstopped, func() { r.stopWithin(0) })()
	}
	reply, err := r.change(terraform, p, request)
	if err != nil || ticket.File == "" {
		return reply, err
	}
	// Terraform gets the answer whatever becomes of its record, and may well save it.
	if answer, err := r.Schema.answer(change.Type, wire.Message(reply), change.Subject == deleting); err == nil {
		answer.Secret = r.Schema.unknownAmong(change.Type, ticket.Secrets)
		data := answer.Seal(ticket.Key)
		_ = atomicfile.Write(ticket.File, data, 0o600)
		_, _ = r.Line.ask(r.life, question{Subject: answered, Index: ticket.Index, Answer: data})
	}
	return reply, nil
}

// refusal is the reply of a provider that has done nothing. Terraform keeps the object that it had, if any.
func refusal(summary, detail string) frame {
	diagnostic := wire.Message{}.WithNumber(diagnosticSeverity, severityError).
		WithText(diagnosticSummary, summary).
		WithText(diagnosticDetail, detail)
	return frame(wire.Message{}.With(appliedDiagnostics, diagnostic))
}

func reportsError(reply wire.Message, diagnostics protowire.Number) bool {
	return slices.ContainsFunc(reply.All(diagnostics), func(d wire.Message) bool { return d.Get(diagnosticSeverity).Number() == severityError })
}
