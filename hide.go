package tfsafe

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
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
	return r.hideInError(reason, err)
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

func (r *reporter) hideInError(reason fault.Reason, err error) error {
	message, copies := err.Error(), []error{reason}
	// What a caller has to pass back is never touched.
	var verbatim []string
	if incident, ok := errors.AsType[*ledger.Incident](err); ok {
		copies, verbatim = append(copies, r.publicIncident(incident)), append(verbatim, incident.Token)
	}
	var failures []error
	for _, failed := range failuresIn(err) {
		// Their messages are cut to length, so they are made again from whole, hidden texts.
		hidden := r.hideInFailure(failed)
		failures, message = append(failures, hidden), strings.ReplaceAll(message, failed.Error(), hidden.Error())
	}
	if lock, ok := errors.AsType[*exec.LockError](err); ok {
		copies, verbatim = append(copies, r.hideInLock(lock)), append(verbatim, lock.ID)
	}
	verbatim = append(verbatim, digestInText.FindAllString(message, -1)...)
	return &hiddenError{message: r.secrets.Redactor(inputs.Marked).Text(inUsersTerms(r.tree, message), verbatim...), copies: append(copies, failures...), raw: err}
}

// digestInText matches a plan's digest where AcceptDigest names it.
var digestInText = regexp.MustCompile(fmt.Sprintf(`digest,? [0-9a-f]{%d}\b`, basisDigits+wholeDigits))

// failuresIn returns every failed command in an error's tree.
func failuresIn(err error) (failures []*exec.Error) {
	switch e := err.(type) { //nolint:errorlint // this is the walk that errors.As does
	case *exec.Error:
		return []*exec.Error{e}
	case interface{ Unwrap() error }:
		return failuresIn(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range e.Unwrap() {
			failures = append(failures, failuresIn(part)...)
		}
	}
	return failures
}

func (r *reporter) publicIncident(incident *ledger.Incident) *IncidentError {
	public := &IncidentError{
		Reason: string(incident.Reason), Token: incident.Token, Owner: incident.Owner, Path: incident.Path,
		Addresses: slices.Clone(incident.Addresses), StackTrace: r.secrets.Text(incident.StackTrace),
		problem: r.secrets.Text(incident.Problem), remedy: incident.Remedy,
	}
	for address, id := range incident.IDs {
		if public.IDs == nil {
			public.IDs = map[string]string{}
		}
		public.IDs[address] = r.secrets.Text(id)
	}
	if incident.Cause != nil {
		public.cause = r.hideInError(fault.Of(incident.Cause), incident.Cause)
	}
	return public
}

// hideInLock returns a copy. The failure inside a LockError is out of a copy's reach,
// so that one is changed in place: no rule reads it once it has been found to be a lock.
func (r *reporter) hideInLock(lock *exec.LockError) *exec.LockError {
	if cause, ok := errors.AsType[*exec.Error](lock); ok {
		*cause = *r.hideInFailure(cause)
	}
	hidden := *lock
	hidden.Who = r.secrets.Text(lock.Who)
	return &hidden
}

func (r *reporter) hideInFailure(failed *exec.Error) *exec.Error {
	hidden := *failed
	hidden.Diagnostics, hidden.StackTrace = r.hideInDiagnostics(failed.Diagnostics), r.secrets.Text(failed.StackTrace)
	return &hidden
}

func (r *reporter) hideInDiagnostics(raw []Diagnostic) (hidden []Diagnostic) {
	for _, d := range raw {
		if r.secrets.Withholds(d.Address, d.Summary) {
			d.Detail = strings.TrimPrefix(wording.ExitStatus(d.Detail)+"; "+withheld, "; ")
			d.Code, d.Values = "", nil
		}
		d = diagnosticInUsersTerms(r.tree, d)
		redactor := r.secrets.Redactor(inputs.Marked)
		d.Summary, d.Detail, d.References = redactor.Text(d.Summary), redactor.Text(d.Detail), redactor.Texts(d.References)
		d.Address, d.Values = r.secrets.Address(d.Address), slices.DeleteFunc(slices.Clone(d.Values), r.secrets.Reveals)
		if redactor.Holds(d.Code) {
			d.Code = ""
		}
		hidden = append(hidden, d)
	}
	return hidden
}

const withheld = "the details are withheld, as they may hold a sensitive value"

func hideInChanges(secrets *inputs.Secrets, raw []Change) (hidden []Change) {
	for _, c := range raw {
		c.Address, c.MovedFrom, c.Attributes = secrets.Address(c.Address), secrets.Address(c.MovedFrom), slices.Clone(c.Attributes)
		for i, attribute := range c.Attributes {
			c.Attributes[i] = exec.Attribute(planfile.Attribute(attribute).Hidden(secrets.Redactor(inputs.Marked)))
		}
		hidden = append(hidden, c)
	}
	slices.SortStableFunc(hidden, func(a, b Change) int { return strings.Compare(a.Address, b.Address) })
	return hidden
}
