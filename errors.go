package tfsafe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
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
// only, so one that is left there cannot accept a later one.
type IncidentError struct {
	// Reason is StateLost, BackendChanged, StateOwned, StateNotSaved or OutcomeUnknown.
	Reason string
	Token  string
	// Owner is the ID of the deployment that has the state (StateOwned).
	Owner string
	// Path is the file that holds the only current state (StateNotSaved).
	Path string
	// Addresses may have been created, and StackTrace is that of a provider that
	// crashed meanwhile (OutcomeUnknown).
	Addresses  []string
	StackTrace string

	problem, remedy string
	cause           error
}

func (e *IncidentError) Error() string {
	message := fmt.Sprintf("%s. %s by accepting %s", e.problem, e.remedy, e.Token)
	if e.problem == "" { // made by a fake
		message = e.Reason + ": go on by accepting " + e.Token
	}
	if e.cause != nil {
		return message + "\n" + e.cause.Error()
	}
	if first, _, _ := strings.Cut(strings.TrimSpace(e.StackTrace[strings.Index(e.StackTrace, "\n")+1:]), "\n"); first != "" {
		return message + "\nThe provider crashed: " + first
	}
	return message
}

// Unwrap returns the reason's sentinel, and the failure that led to the incident.
func (e *IncidentError) Unwrap() []error {
	if e.cause == nil {
		return []error{fault.Reason(e.Reason)}
	}
	return []error{fault.Reason(e.Reason), e.cause}
}

// raise returns the incident, unless the caller has accepted it.
func (r *run) raise(ctx context.Context, incident *IncidentError) error {
	if !slices.ContainsFunc(r.deployment.Accept, func(token string) bool { return strings.TrimSpace(token) == incident.Token }) {
		return incident
	}
	r.notify(ctx, "going on, as %s was accepted: %s", incident.Token, incident.problem)
	return nil
}
