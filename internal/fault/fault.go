// Package fault gives every tfsafe error one of a fixed set of reasons.
//
// A Reason is itself an error, so public packages export the constants as
// sentinels for errors.Is.
package fault

import (
	"context"
	"errors"
	"fmt"
)

// Reason names a kind of failure. The names are frozen: callers store them.
type Reason string

// The reasons. docs/recovery.md says what each means.
const (
	Invalid            Reason = "Invalid"
	NotReady           Reason = "NotReady"
	VersionMismatch    Reason = "VersionMismatch"
	CorruptBinary      Reason = "CorruptBinary"
	BadSignature       Reason = "BadSignature"
	DownloadFailed     Reason = "DownloadFailed"
	CorruptProvider    Reason = "CorruptProvider"
	NoWorkspaces       Reason = "NoWorkspaces"
	BackendChanged     Reason = "BackendChanged"
	BackendUnreachable Reason = "BackendUnreachable"
	StateLocked        Reason = "StateLocked"
	StateOwned         Reason = "StateOwned"
	StateLost          Reason = "StateLost"
	StateNotSaved      Reason = "StateNotSaved"
	OutcomeUnknown     Reason = "OutcomeUnknown"
	Refused            Reason = "Refused"
	Canceled           Reason = "Canceled"
	NoInterpreter      Reason = "NoInterpreter"
	OutputMissing      Reason = "OutputMissing"
	OutputMismatch     Reason = "OutputMismatch"
	Failed             Reason = "Failed"
)

func (r Reason) Error() string { return string(r) }

// Terminal reports whether trying again unchanged cannot help, or is unsafe.
func (r Reason) Terminal() bool {
	switch r {
	case Invalid, VersionMismatch, BadSignature, NoWorkspaces, BackendChanged, StateOwned,
		StateLost, OutcomeUnknown, Refused, NoInterpreter, OutputMissing, OutputMismatch:
		return true
	default:
		return false
	}
}

// Errorf is fmt.Errorf for an error with this reason. The reason is not part
// of the message, and outranks that of any error it wraps.
func (r Reason) Errorf(format string, args ...any) error {
	return r.Wrap(fmt.Errorf(format, args...))
}

// Wrap gives err this reason. It returns nil for nil.
func (r Reason) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &reasoned{reason: r, err: err}
}

type reasoned struct {
	reason Reason
	err    error
}

func (e *reasoned) Error() string   { return e.err.Error() }
func (e *reasoned) Unwrap() []error { return []error{e.reason, e.err} }

// Of returns the outermost reason in err's tree. An error without one is
// Canceled if it stems from a context, else Failed. Nil has the empty reason.
func Of(err error) Reason {
	if err == nil {
		return ""
	}
	if reason, ok := errors.AsType[Reason](err); ok {
		return reason
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return Canceled
	}
	return Failed
}
