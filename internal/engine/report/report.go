// Package report is the one way out for a call's events, logs, warnings and errors. It takes
// raw text, hides the secrets in it, and puts it in the user's terms.
package report

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// Listener is the caller's side of all reports. Each of its fields can be nil.
type Listener struct {
	Logger  *slog.Logger
	OnEvent func(context.Context, Event)
	// PublicIncident returns the error that callers find with errors.As. The incident that it
	// gets has its secrets hidden.
	PublicIncident func(ledger.Incident) error
}

// Reporter serves one call.
type Reporter struct {
	// Secrets grow as the call learns of more.
	Secrets *inputs.Secrets

	listener Listener
	id       string
	// tree is nil until the call has its turn.
	tree *workcopy.Copy
	// log is the caller's, or nil. debugLog is the path of Terraform's own, if there is one.
	log      io.Writer
	debugLog string
	warnings []exec.Diagnostic
	warned   map[string]bool
}

// New returns the reporter of a call for the deployment id. log can be nil.
func New(listener Listener, id string, log io.Writer) *Reporter {
	return &Reporter{Secrets: &inputs.Secrets{}, listener: listener, id: id, log: log, warned: map[string]bool{}}
}

// UseTree has later reports name the user's files in place of the working tree's.
func (r *Reporter) UseTree(tree *workcopy.Copy) { r.tree = tree }

// Phase reports a phase's start, and returns the function that reports its end.
func (r *Reporter) Phase(ctx context.Context, phase Phase) func(*error) {
	if r.listener.Logger == nil && r.listener.OnEvent == nil {
		return func(*error) {}
	}
	start := time.Now()
	r.emit(ctx, Event{Kind: EventPhaseStart, Phase: phase})
	return func(err *error) {
		r.emit(ctx, Event{Kind: EventPhaseEnd, Phase: phase, Elapsed: time.Since(start), Err: r.Error(ctx, *err)})
	}
}

// Notify reports a fallback, a repair, or a choice that was made.
func (r *Reporter) Notify(ctx context.Context, format string, args ...any) {
	message := inUsersTerms(r.tree, fmt.Sprintf(format, args...))
	r.emit(ctx, Event{Kind: EventNotice, Message: r.Secrets.Text(message)})
}

// Warn reports each warning once, though both plan and apply may give it.
func (r *Reporter) Warn(ctx context.Context, warnings ...exec.Diagnostic) {
	for _, warning := range r.hideInDiagnostics(warnings) {
		text := warning.String()
		if r.warned[text] {
			continue
		}
		r.warned[text] = true
		r.warnings = append(r.warnings, warning)
		r.emit(ctx, Event{Kind: EventWarning, Message: text})
		r.Log(ctx, "Warning: "+text)
	}
}

// Warnf reports a warning of tfsafe's own.
func (r *Reporter) Warnf(ctx context.Context, summary, format string, args ...any) {
	r.Warn(ctx, exec.Diagnostic{Warning: true, Summary: summary, Detail: fmt.Sprintf(format, args...)})
}

// Warnings returns those reported so far, with their secrets hidden.
func (r *Reporter) Warnings() []exec.Diagnostic { return r.warnings }

// Progress reports news of one resource during an apply.
func (r *Reporter) Progress(ctx context.Context, progress exec.Progress) {
	progress.Address = r.Secrets.Address(progress.Address)
	r.emit(ctx, Event{Kind: EventResource, Resource: progress})
}

// Recovered reports an object that an interrupted apply had made, and that is now in the state.
func (r *Reporter) Recovered(ctx context.Context, address string, tainted bool) {
	address = r.Secrets.Address(address)
	message := "recovered " + address + ", which an interrupted apply had made"
	if tainted {
		message += "; it is tainted, since its creation may not have finished"
	}
	r.emit(ctx, Event{Kind: EventRecovered, Message: message, Resource: exec.Progress{Address: address}})
}

// Installing passes on an event of the installer.
func (r *Reporter) Installing(ctx context.Context, event install.Event) {
	kind := EventNotice
	if event.Kind == install.Downloading {
		kind = EventDownload
	}
	r.emit(ctx, Event{Kind: kind, Message: r.Secrets.Text(event.Message), Done: event.Bytes, Total: event.Total})
}
