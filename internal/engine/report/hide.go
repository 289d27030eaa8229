package report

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
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Error returns err as a caller may see it: with one reason, and with no secret.
func (r *Reporter) Error(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	reason := fault.Of(err)
	_, fromTerraform := errors.AsType[*exec.Error](err)
	if ctx.Err() != nil && !fromTerraform && errors.Is(err, ctx.Err()) {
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

func (r *Reporter) hideInError(reason fault.Reason, err error) error {
	message := err.Error()
	copies := []error{reason}
	// What a caller has to pass back is never touched.
	var verbatim []string
	if incident, ok := errors.AsType[*ledger.Incident](err); ok && r.listener.PublicIncident != nil {
		copies = append(copies, r.listener.PublicIncident(r.hideInIncident(*incident)))
		verbatim = append(verbatim, incident.Token)
	}
	var failures []error
	for _, failed := range failuresIn(err) {
		// Their messages are cut to length, so they are made again from whole, hidden texts.
		hidden := r.hideInFailure(failed)
		failures = append(failures, hidden)
		message = strings.ReplaceAll(message, failed.Error(), hidden.Error())
	}
	if lock, ok := errors.AsType[*exec.LockError](err); ok {
		copies = append(copies, r.hideInLock(lock))
		verbatim = append(verbatim, lock.ID)
	}
	verbatim = append(verbatim, digestInText.FindAllString(message, -1)...)
	message = r.Secrets.Redactor(inputs.Marked).Text(inUsersTerms(r.tree, message), verbatim...)
	return &hiddenError{message: message, copies: append(copies, failures...), raw: err}
}

// DigestDigits is the length of a plan's digest.
const DigestDigits = 56

// digestInText matches a plan's digest where an approver's refusal names it.
var digestInText = regexp.MustCompile(fmt.Sprintf(`digest,? [0-9a-f]{%d}\b`, DigestDigits))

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

func (r *Reporter) hideInIncident(incident ledger.Incident) ledger.Incident {
	incident.Addresses = slices.Clone(incident.Addresses)
	incident.StackTrace = r.Secrets.Text(incident.StackTrace)
	incident.Problem = r.Secrets.Text(incident.Problem)
	raw := incident.IDs
	incident.IDs = nil
	if len(raw) > 0 {
		incident.IDs = map[string]string{}
	}
	for address, id := range raw {
		incident.IDs[address] = r.Secrets.Text(id)
	}
	if incident.Cause != nil {
		incident.Cause = r.hideInError(fault.Of(incident.Cause), incident.Cause)
	}
	return incident
}

// hideInLock returns a copy. The failure inside a LockError is out of a copy's reach,
// so that one is changed in place: no rule reads it once it has been found to be a lock.
func (r *Reporter) hideInLock(lock *exec.LockError) *exec.LockError {
	if cause, ok := errors.AsType[*exec.Error](lock); ok {
		*cause = *r.hideInFailure(cause)
	}
	hidden := *lock
	hidden.Who = r.Secrets.Text(lock.Who)
	return &hidden
}

func (r *Reporter) hideInFailure(failed *exec.Error) *exec.Error {
	hidden := *failed
	hidden.Diagnostics = r.hideInDiagnostics(failed.Diagnostics)
	hidden.StackTrace = r.Secrets.Text(failed.StackTrace)
	return &hidden
}

func (r *Reporter) hideInDiagnostics(raw []exec.Diagnostic) (hidden []exec.Diagnostic) {
	for _, d := range raw {
		if r.Secrets.Withholds(d.Address, d.Summary) {
			d.Detail = strings.TrimPrefix(wording.ExitStatus(d.Detail)+"; "+withheld, "; ")
			d.Code = ""
			d.Values = nil
		}
		d = diagnosticInUsersTerms(r.tree, d)
		redactor := r.Secrets.Redactor(inputs.Marked)
		ofResource := r.Secrets.RedactorFor(d.Address)
		// Hiding a number that is always there would tell the secret.
		status := slices.DeleteFunc([]string{wording.ExitStatus(d.Detail)}, func(text string) bool { return text == "" })
		d.Summary = ofResource.Text(redactor.Text(d.Summary))
		d.Detail = ofResource.Text(redactor.Text(d.Detail), status...)
		d.References = redactor.Texts(d.References)
		d.Address = r.Secrets.Address(d.Address)
		d.Values = slices.DeleteFunc(slices.Clone(d.Values), r.Secrets.Reveals)
		if redactor.Holds(d.Code) {
			d.Code = ""
		}
		hidden = append(hidden, d)
	}
	return hidden
}

const withheld = "the details are withheld, as they may hold a sensitive value"
