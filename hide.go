package tfsafe

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/ledger"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
)

// Error returns err as a caller may see it: with one reason, and with no secret.
func (r *reporter) Error(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	reason := fault.Of(err)
	if _, fromTerraform := errors.AsType[*exec.Error](err); ctx.Err() != nil && !fromTerraform && errors.Is(err, ctx.Err()) {
		reason = fault.Canceled
	}
	return hideInError(r.secrets, reason, err)
}

// hiddenError matches all that the raw error does, and unwraps only to copies.
type hiddenError struct {
	message string
	copies  []error
	raw     error
}

func (e *hiddenError) Error() string        { return e.message }
func (e *hiddenError) Unwrap() []error      { return e.copies }
func (e *hiddenError) Is(target error) bool { return errors.Is(e.raw, target) }
func (e *hiddenError) As(target any) bool {
	return errors.As(errors.Join(e.copies...), target) || errors.As(e.raw, target)
}

func hideInError(secrets *inputs.Secrets, reason fault.Reason, err error) error {
	message, copies := err.Error(), []error{reason}
	// What a caller has to pass back is never touched.
	var verbatim []string
	if incident, ok := errors.AsType[*ledger.Incident](err); ok {
		copies, verbatim = append(copies, publicIncident(secrets, incident)), append(verbatim, incident.Token)
	}
	failed, ran := errors.AsType[*exec.Error](err)
	if lock, ok := errors.AsType[*exec.LockError](err); ok {
		copies, verbatim = append(copies, hideInLock(secrets, lock)), append(verbatim, lock.ID)
	}
	if ran {
		hidden := hideInFailure(secrets, failed)
		// Its message is cut to length, and a cut through a secret would leave a part.
		copies, message = append(copies, hidden), strings.ReplaceAll(message, failed.Error(), hidden.Error())
	}
	return &hiddenError{message: secrets.Redactor().Text(message, verbatim...), copies: copies, raw: err}
}

func publicIncident(secrets *inputs.Secrets, incident *ledger.Incident) *IncidentError {
	public := &IncidentError{
		Reason: string(incident.Reason), Token: incident.Token, Owner: incident.Owner, Path: incident.Path,
		Addresses: slices.Clone(incident.Addresses), StackTrace: secrets.Text(incident.StackTrace),
		problem: secrets.Text(incident.Problem), remedy: incident.Remedy,
	}
	if incident.Cause != nil {
		public.cause = hideInError(secrets, fault.Of(incident.Cause), incident.Cause)
	}
	return public
}

// hideInLock returns a copy. The failure inside a LockError is out of a copy's reach,
// so that one is changed in place: no rule reads it once it has been found to be a lock.
func hideInLock(secrets *inputs.Secrets, lock *exec.LockError) *exec.LockError {
	if cause, ok := errors.AsType[*exec.Error](lock); ok {
		*cause = *hideInFailure(secrets, cause)
	}
	hidden := *lock
	hidden.Who = secrets.Text(lock.Who)
	return &hidden
}

func hideInFailure(secrets *inputs.Secrets, failed *exec.Error) *exec.Error {
	hidden := *failed
	hidden.Diagnostics, hidden.StackTrace = hideInDiagnostics(secrets, failed.Diagnostics), secrets.Text(failed.StackTrace)
	return &hidden
}

func hideInDiagnostics(secrets *inputs.Secrets, raw []Diagnostic) (hidden []Diagnostic) {
	redactor := secrets.Redactor()
	for _, d := range raw {
		d.Summary, d.Detail, d.References = redactor.Text(d.Summary), redactor.Text(d.Detail), redactor.Texts(d.References)
		d.Address = secrets.Address(d.Address)
		hidden = append(hidden, d)
	}
	return hidden
}

func hideInChanges(secrets *inputs.Secrets, raw []Change) (hidden []Change) {
	redactor := secrets.Redactor()
	hideValue := func(value string) string {
		if redactor.Text(value) != value {
			return redact.Mask
		}
		return value
	}
	for _, c := range raw {
		c.Address, c.MovedFrom, c.Attributes = secrets.Address(c.Address), secrets.Address(c.MovedFrom), slices.Clone(c.Attributes)
		for i := range c.Attributes {
			a := &c.Attributes[i]
			a.Path, a.Before, a.After = redactor.Text(a.Path), hideValue(a.Before), hideValue(a.After)
		}
		hidden = append(hidden, c)
	}
	slices.SortStableFunc(hidden, func(a, b Change) int { return strings.Compare(a.Address, b.Address) })
	return hidden
}
