package tfsafe

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/tfsafe/tfsafe/exec"
)

// EventKind says what an [Event] reports. Later versions may add kinds.
type EventKind string

// The kinds of event, with the fields that each sets.
const (
	// EventPhaseStart sets Phase.
	EventPhaseStart EventKind = "phase-start"
	// EventPhaseEnd sets Phase, Elapsed, and Err if the phase failed.
	EventPhaseEnd EventKind = "phase-end"
	// EventResource sets Resource.
	EventResource EventKind = "resource"
	// EventDownload sets Message, Done and Total.
	EventDownload EventKind = "download"
	// EventNotice sets Message, for a fallback, a repair, or a choice that was made.
	EventNotice EventKind = "notice"
	// EventWarning sets Message.
	EventWarning EventKind = "warning"
)

// Phase is a stretch of a run. Those with nothing to do may be left out.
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

// Event is news from a run. It holds no secret.
type Event struct {
	Kind EventKind
	// ID is the deployment's.
	ID       string
	Phase    Phase
	Elapsed  time.Duration
	Err      error
	Resource exec.Progress
	Message  string
	// Done and Total count bytes. Total is not positive if it is unknown.
	Done, Total int64
}

// runKey finds the run in a context that has been through the installer.
type runKey struct{}

func (r *run) emit(ctx context.Context, event Event) {
	event.ID, event.Message = r.deployment.ID, r.redactor.Text(event.Message)
	logEvent(ctx, r.config.Logger, event)
	if r.config.OnEvent != nil {
		r.config.OnEvent(ctx, event)
	}
}

func logEvent(ctx context.Context, logger *slog.Logger, e Event) {
	id := slog.String("id", e.ID)
	switch e.Kind {
	case EventPhaseStart:
		logger.DebugContext(ctx, "phase started", id, "phase", e.Phase)
	case EventPhaseEnd:
		if e.Err != nil {
			logger.InfoContext(ctx, "phase failed", id, "phase", e.Phase, "elapsed", e.Elapsed, "reason", Reason(e.Err), "error", e.Err.Error())
		} else {
			logger.DebugContext(ctx, "phase ended", id, "phase", e.Phase, "elapsed", e.Elapsed)
		}
	case EventResource:
		logger.InfoContext(ctx, "resource "+string(e.Resource.Stage), id, "address", e.Resource.Address, "action", e.Resource.Action)
	case EventDownload:
		logger.DebugContext(ctx, e.Message, id, "done", e.Done, "total", e.Total)
	case EventNotice:
		logger.InfoContext(ctx, e.Message, id)
	case EventWarning:
		logger.WarnContext(ctx, e.Message, id)
	}
}

// phase reports a phase's start, and returns the function that reports its end.
func (r *run) phase(ctx context.Context, phase Phase) func(*error) {
	start := time.Now()
	r.emit(ctx, Event{Kind: EventPhaseStart, Phase: phase})
	return func(err *error) {
		r.emit(ctx, Event{Kind: EventPhaseEnd, Phase: phase, Elapsed: time.Since(start), Err: r.finalError(ctx, *err)})
	}
}

func (r *run) notify(ctx context.Context, format string, args ...any) {
	r.emit(ctx, Event{Kind: EventNotice, Message: fmt.Sprintf(format, args...)})
}

// warn reports each warning once, though both plan and apply may give it.
func (r *run) warn(ctx context.Context, warnings ...Diagnostic) {
	for _, warning := range warnings {
		if text := warning.String(); !r.warned[text] {
			r.warned[text] = true
			r.result.Warnings = append(r.result.Warnings, warning)
			r.emit(ctx, Event{Kind: EventWarning, Message: text})
		}
	}
}

func (r *run) reportProgress(ctx context.Context, progress exec.Progress) {
	r.emit(ctx, Event{Kind: EventResource, Resource: progress})
}
