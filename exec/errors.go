package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// An error's message is cut to suit a log record. Its fields are whole.
const (
	maxShownDiagnostics = 10
	maxShownText        = 2000
)

// Diagnostic is an error or warning of Terraform's.
type Diagnostic struct {
	Warning         bool
	Summary, Detail string
	// Address is the resource concerned, if any.
	Address string
	// File and Line locate the cause, if it is in a file.
	File string
	Line int
	// References names what the faulty expression uses, such as "var.size".
	References []string
	// Code is the source at that line, and Values are like `var.size is 5`. Only validate, plan
	// and apply give them, and each is left out if it may hold a secret.
	Code   string
	Values []string
}

// String returns the diagnostic for a person to read.
func (d Diagnostic) String() string {
	place := slices.Clone(d.References)
	if d.Address != "" {
		place = slices.Insert(place, 0, d.Address)
	}
	if d.File != "" {
		place = append(place, fmt.Sprintf("%s line %d", d.File, d.Line))
	}
	text := clip(d.Summary)
	if len(place) > 0 {
		text += " (" + strings.Join(place, ", ") + ")"
	}
	if d.Detail != "" {
		text += ": " + clip(d.Detail)
	}
	if d.Code != "" {
		text += fmt.Sprintf("\n  %d: %s", d.Line, clip(d.Code))
	}
	for _, value := range d.Values {
		text += "\n  " + clip(value)
	}
	return text
}

func (d Diagnostic) means(meaning wording.Meaning) bool {
	return !d.Warning && wording.Means(meaning, d.Summary+": "+d.Detail)
}

// clip keeps both ends, as the cause is often named last.
func clip(text string) string {
	if len(text) <= maxShownText {
		return text
	}
	const half = maxShownText / 2
	return strings.ToValidUTF8(fmt.Sprintf("%s [%d bytes cut] %s", text[:half], len(text)-2*half, text[len(text)-half:]), "")
}

// Stop says how far a cancellation had to go.
type Stop string

// The steps of a cancellation.
const (
	// Interrupted means that Terraform stopped in order, within the grace period.
	Interrupted Stop = "interrupted"
	// InterruptedTwice means that it quit without waiting for its providers.
	InterruptedTwice Stop = "interrupted twice"
	// Killed means that it may not have saved its state or freed its lock.
	Killed Stop = "killed"
)

// Error is a command that failed.
type Error struct {
	// Command is its name, such as "apply".
	Command string
	// ExitCode is -1 if a signal ended it.
	ExitCode int
	// Stop is empty unless the context ended while it ran.
	Stop        Stop
	Diagnostics []Diagnostic
	// StackTrace is that of a provider, or of Terraform, that crashed.
	StackTrace string

	status string
}

func (e *Error) Error() string {
	var lines []string
	for _, d := range e.Diagnostics {
		if !d.Warning {
			lines = append(lines, d.String())
		}
	}
	if more := len(lines) - maxShownDiagnostics; more > 0 {
		lines = append(lines[:maxShownDiagnostics], fmt.Sprintf("[%d more errors cut]", more))
	}
	if len(lines) == 0 {
		lines = []string{cmp.Or(e.status, fmt.Sprint("exit status ", e.ExitCode))}
	}
	if e.StackTrace != "" {
		lines = append(lines, clip(e.StackTrace))
	}
	outcome := "failed"
	if e.Stop != "" {
		outcome = "was " + string(e.Stop)
	}
	return fmt.Sprintf("%s %s: %s", e.Command, outcome, strings.Join(lines, "\n"))
}

func (e *Error) means(meaning wording.Meaning) bool {
	return slices.ContainsFunc(e.Diagnostics, func(d Diagnostic) bool { return d.means(meaning) })
}

// LockError is a state lock that another run holds, or that a run could not free.
type LockError struct {
	// These describe the holder, as far as the backend reveals it.
	ID, Who, Operation string
	Created            time.Time
	// Left is set if the command did all its work, and then could not free its
	// own lock. After an apply the changes are made and the state is saved.
	Left bool

	cause *Error
}

func (e *LockError) Error() string {
	if e.Left {
		message := "the run succeeded, but its state lock was not released; unlock the state with the lock ID that the next call reports"
		if e.cause != nil {
			message += ": " + e.cause.Error()
		}
		return message
	}
	message := "the state is locked"
	if e.Who != "" {
		message += fmt.Sprintf(" by %s (%s, since %s)", e.Who, e.Operation, e.Created.Format(time.RFC3339))
	}
	if e.ID == "" {
		return message + ": wait for the other run to end"
	}
	return message + ": wait for that run, or if it is dead, unlock the state with lock ID " + e.ID
}

// Unwrap returns the command's [*Error].
func (e *LockError) Unwrap() error {
	if e.cause == nil {
		return nil
	}
	return e.cause
}

// failure returns the error for a command that has ended badly.
func (w *Workdir) failure(ctx context.Context, c command, result supervise.Result) error {
	stderr, _ := os.ReadFile(c.log.Stderr()) // without it there is still the exit status
	e := newError(c.name, string(stderr))
	e.ExitCode, e.status = result.ExitCode, result.Status
	e.Stop = []Stop{"", Interrupted, InterruptedTwice, Killed}[result.Stop]
	if c.stream != nil {
		e.Diagnostics = slices.Concat(c.stream.diagnostics, e.Diagnostics)
	}
	if c.inspect != nil {
		c.inspect(e)
	}
	classified := w.withReason(e, cmp.Or(c.otherwise, fault.Failed))
	if result.Unsent != nil {
		return fault.Canceled.Errorf("%w: the interrupt could not be sent (%w), so Terraform had no chance to stop in order: %w", ctx.Err(), result.Unsent, e)
	}
	if e.Stop != "" {
		return fault.Canceled.Errorf("%w: %w", ctx.Err(), e)
	}
	return classified
}

func newError(name, stderr string) *Error {
	e := &Error{Command: name, ExitCode: 1, StackTrace: wording.StackTrace(stderr)}
	for _, m := range wording.Parse(strings.Replace(stderr, e.StackTrace, "", 1)) {
		e.Diagnostics = append(e.Diagnostics, Diagnostic{Warning: m.Warning, Summary: m.Summary, Detail: m.Detail, File: m.File, Line: m.Line})
	}
	return e
}

func (w *Workdir) withReason(e *Error, otherwise fault.Reason) error {
	classified := classify(e, otherwise)
	if lock, ok := errors.AsType[*LockError](classified); ok && lock.Left {
		// On these, Terraform names a lock of its own by an ID that force-unlock refuses.
		if backend, _ := statefile.ReadBackend(w.dataFile(secretfile.BackendRecord)); backend.Type == "cloud" || backend.Type == "remote" {
			lock.ID = ""
		}
	}
	return classified
}

func classify(e *Error, otherwise fault.Reason) error {
	// What a resource reports is about its own cloud, not about our backend.
	own := &Error{Diagnostics: slices.DeleteFunc(slices.Clone(e.Diagnostics), func(d Diagnostic) bool {
		return d.Warning || d.Address != ""
	})}
	inFile := slices.ContainsFunc(own.Diagnostics, func(d Diagnostic) bool { return d.File != "" })
	switch {
	case own.means(wording.StateNotSaved):
		return fault.StateNotSaved.Wrap(e)
	case own.means(wording.LockNotReleased) && !slices.ContainsFunc(e.Diagnostics, otherError):
		return fault.StateLocked.Wrap(lockError(e, wording.LockNotReleased))
	case own.means(wording.LockHeld) && !own.means(wording.LockNotReleased) && !inFile:
		return fault.StateLocked.Wrap(lockError(e, wording.LockHeld))
	case own.means(wording.NoWorkspaces):
		return fault.NoWorkspaces.Wrap(e)
	case own.means(wording.ModuleNotFetched):
		return fault.DownloadFailed.Wrap(e)
	case own.means(wording.WrongVersion):
		return fault.VersionMismatch.Wrap(e)
	case own.means(wording.BadVariable), e.Command == "init" && own.means(wording.BadBackendSettings):
		return fault.Invalid.Wrap(e)
	case inFile, e.ExitCode != 1, own.means(wording.PushConflict):
		return fault.Failed.Wrap(e)
	case own.means(wording.LockNotAcquired), own.means(wording.BackendFailed):
		return fault.BackendUnreachable.Wrap(e)
	default:
		return otherwise.Wrap(e)
	}
}

func otherError(d Diagnostic) bool { return !d.Warning && !d.means(wording.LockNotReleased) }

func lockError(e *Error, meaning wording.Meaning) *LockError {
	d := e.Diagnostics[slices.IndexFunc(e.Diagnostics, func(d Diagnostic) bool { return d.means(meaning) })]
	holder := wording.LockHolder(d.Summary + "\n" + d.Detail)
	created, _ := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", holder["Created"])
	return &LockError{
		ID: holder["ID"], Who: holder["Who"], Operation: holder["Operation"], Created: created,
		Left: meaning == wording.LockNotReleased, cause: e,
	}
}
