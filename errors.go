package tfsafe

import (
	"cmp"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// The reasons, for [errors.Is]. An error can match several, when one failure caused
// another; [Reason] gives the one that counts.
var (
	ErrInvalid            error = fault.Invalid
	ErrNotReady           error = fault.NotReady
	ErrVersionMismatch    error = fault.VersionMismatch
	ErrCorruptBinary      error = fault.CorruptBinary
	ErrBadSignature       error = fault.BadSignature
	ErrDownloadFailed     error = fault.DownloadFailed
	ErrCorruptProvider    error = fault.CorruptProvider
	ErrNoWorkspaces       error = fault.NoWorkspaces
	ErrBackendChanged     error = fault.BackendChanged
	ErrBackendUnreachable error = fault.BackendUnreachable
	ErrStateLocked        error = fault.StateLocked
	ErrStateOwned         error = fault.StateOwned
	ErrStateLost          error = fault.StateLost
	ErrStateNotSaved      error = fault.StateNotSaved
	ErrOutcomeUnknown     error = fault.OutcomeUnknown
	ErrRefused            error = fault.Refused
	ErrCanceled           error = fault.Canceled
	ErrNoInterpreter      error = fault.NoInterpreter
	ErrOutputMissing      error = fault.OutputMissing
	ErrOutputMismatch     error = fault.OutputMismatch
	ErrFailed             error = fault.Failed
)

// Reason names the kind of an error of any tfsafe package, in a word that suits a
// status condition: "StateLocked" for [ErrStateLocked]. It is empty for nil.
func Reason(err error) string { return string(fault.Of(err)) }

// IsTerminal reports whether trying again unchanged cannot help, or is unsafe.
func IsTerminal(err error) bool { return fault.Of(err).Terminal() }

// IncidentError is trouble with a state that a person may have to decide on. To go
// on regardless, put its Token into [Deployment.Accept]. A token fits one incident
// only, and is dead once that has passed, so one that is left there accepts no later one.
type IncidentError struct {
	// Reason is StateLost, BackendChanged, StateOwned, StateNotSaved or OutcomeUnknown.
	Reason string
	Token  string
	// Owner is the ID of the deployment that has the state (StateOwned).
	Owner string
	// Path is the file that holds the only current state, if there is one (StateNotSaved).
	Path string
	// Addresses may have been created, and StackTrace is that of a provider that
	// crashed meanwhile (OutcomeUnknown). For StateLost and BackendChanged, Addresses
	// are the objects that the last state had and this one lacks, of its newest 200.
	// If it is a provider's settings that have changed, they are those that it no longer finds.
	Addresses  []string
	StackTrace string
	// IDs maps those addresses whose object is known to have been made to its id.
	IDs map[string]string

	problem, remedy string
	cause           error
}

func newIncidentError(i ledger.Incident) error {
	return &IncidentError{
		Reason: string(i.Reason), Token: i.Token, Owner: i.Owner, Path: i.Path, Addresses: i.Addresses,
		StackTrace: i.StackTrace, IDs: i.IDs, problem: i.Problem, remedy: i.Remedy, cause: i.Cause,
	}
}

func (e *IncidentError) Error() string { return e.incident().Error() }

// Unwrap returns the reason's sentinel, and the failure that led to the incident.
func (e *IncidentError) Unwrap() []error { return e.incident().Unwrap() }

func (e *IncidentError) incident() *ledger.Incident {
	// One that a caller or a fake has made has neither text.
	return &ledger.Incident{
		Reason: fault.Reason(e.Reason), Token: e.Token, StackTrace: e.StackTrace, Cause: e.cause,
		Problem: cmp.Or(e.problem, e.Reason), Remedy: cmp.Or(e.remedy, "Go on"),
	}
}
