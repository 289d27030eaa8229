package tfsafe

import (
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/report"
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
	// EventRecovered sets Message and Resource.Address, for an object that an interrupted
	// apply had made, and that is now in the state.
	EventRecovered EventKind = "recovered"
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

func newEvent(e report.Event) Event {
	return Event{
		Kind: EventKind(e.Kind), ID: e.ID, Phase: Phase(e.Phase), Elapsed: e.Elapsed, Err: e.Err,
		Resource: e.Resource, Message: e.Message, Done: e.Done, Total: e.Total,
	}
}
