package report

import (
	"context"
	"log/slog"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
)

// Event mirrors the root package's, which documents it. So do EventKind and Phase.
type Event struct {
	Kind        EventKind
	ID          string
	Phase       Phase
	Elapsed     time.Duration
	Err         error
	Resource    exec.Progress
	Message     string
	Done, Total int64
}

// EventKind says what an Event reports.
type EventKind string

// The kinds of event.
const (
	EventPhaseStart EventKind = "phase-start"
	EventPhaseEnd   EventKind = "phase-end"
	EventResource   EventKind = "resource"
	EventDownload   EventKind = "download"
	EventNotice     EventKind = "notice"
	EventRecovered  EventKind = "recovered"
	EventWarning    EventKind = "warning"
)

// Phase is a stretch of a call.
type Phase string

// The phases, in order.
const (
	PhaseWait      Phase = "wait"
	PhaseInstall   Phase = "install"
	PhaseModule    Phase = "module"
	PhaseInit      Phase = "init"
	PhaseState     Phase = "state"
	PhaseProviders Phase = "providers"
	PhasePlan      Phase = "plan"
	PhaseApprove   Phase = "approve"
	PhaseApply     Phase = "apply"
)

func (r *Reporter) emit(ctx context.Context, event Event) {
	event.ID = r.id
	if r.listener.Logger != nil {
		logEvent(ctx, r.listener.Logger, event)
	}
	if r.listener.OnEvent != nil {
		r.listener.OnEvent(ctx, event)
	}
}

func logEvent(ctx context.Context, logger *slog.Logger, e Event) {
	id := slog.String("id", e.ID)
	switch e.Kind {
	case EventPhaseStart:
		logger.DebugContext(ctx, "phase started", id, "phase", e.Phase)
	case EventPhaseEnd:
		if e.Err != nil {
			logger.InfoContext(ctx, "phase failed", id, "phase", e.Phase, "elapsed", e.Elapsed, "reason", string(fault.Of(e.Err)), "error", e.Err.Error())
		} else {
			logger.DebugContext(ctx, "phase ended", id, "phase", e.Phase, "elapsed", e.Elapsed)
		}
	case EventResource:
		logger.InfoContext(ctx, "resource "+string(e.Resource.Stage), id, "address", e.Resource.Address, "action", e.Resource.Action)
	case EventDownload:
		logger.DebugContext(ctx, e.Message, id, "done", e.Done, "total", e.Total)
	case EventNotice, EventRecovered:
		logger.InfoContext(ctx, e.Message, id)
	case EventWarning:
		logger.WarnContext(ctx, e.Message, id)
	}
}
