package tfsafe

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
)

// reporter is the way out for one call's events, warnings and errors. It takes raw
// text, and hides the secrets in it.
type reporter struct {
	config  *Config
	id      string
	secrets *inputs.Secrets
	// tree is nil until the call has its turn.
	tree *workcopy.Copy
	// log is the caller's, or nil.
	log      io.Writer
	warnings []Diagnostic
	warned   map[string]bool
}

// reporterKey finds the reporter in a context that has been through the installer.
type reporterKey struct{}

func (e *Engine) newReporter(id string) *reporter {
	return &reporter{config: &e.config, id: id, secrets: &inputs.Secrets{}, warned: map[string]bool{}}
}

func (e *Engine) forwardInstallEvent(ctx context.Context, event install.Event) {
	if own := e.config.Install.OnEvent; own != nil {
		own(ctx, event)
	}
	r, ok := ctx.Value(reporterKey{}).(*reporter)
	if !ok {
		r = e.newReporter("")
	}
	kind := EventNotice
	if event.Kind == install.Downloading {
		kind = EventDownload
	}
	r.emit(ctx, Event{Kind: kind, Message: r.secrets.Text(event.Message), Done: event.Bytes, Total: event.Total})
}

func (r *reporter) emit(ctx context.Context, event Event) {
	event.ID = r.id
	logEvent(ctx, r.config.Logger, event)
	if r.config.OnEvent != nil {
		r.config.OnEvent(ctx, event)
	}
}

// phase reports a phase's start, and returns the function that reports its end.
func (r *reporter) phase(ctx context.Context, phase Phase) func(*error) {
	start := time.Now()
	r.emit(ctx, Event{Kind: EventPhaseStart, Phase: phase})
	return func(err *error) {
		r.emit(ctx, Event{Kind: EventPhaseEnd, Phase: phase, Elapsed: time.Since(start), Err: r.Error(ctx, *err)})
	}
}

func (r *reporter) Initializing(ctx context.Context) func(*error) { return r.phase(ctx, PhaseInit) }

func (r *reporter) Notify(ctx context.Context, format string, args ...any) {
	r.emit(ctx, Event{Kind: EventNotice, Message: r.secrets.Text(inUsersTerms(r.tree, fmt.Sprintf(format, args...)))})
}

// Warn reports each warning once, though both plan and apply may give it.
func (r *reporter) Warn(ctx context.Context, warnings ...Diagnostic) {
	for _, warning := range r.hideInDiagnostics(warnings) {
		if text := warning.String(); !r.warned[text] {
			r.warned[text], r.warnings = true, append(r.warnings, warning)
			r.emit(ctx, Event{Kind: EventWarning, Message: text})
			r.Log(ctx, "Warning: "+text)
		}
	}
}

func (r *reporter) progress(ctx context.Context, progress exec.Progress) {
	progress.Address = r.secrets.Address(progress.Address)
	r.emit(ctx, Event{Kind: EventResource, Resource: progress})
}

func (r *reporter) recovered(ctx context.Context, address string, tainted bool) {
	address = r.secrets.Address(address)
	message := "recovered " + address + ", which an interrupted apply had made"
	if tainted {
		message += "; it is tainted, since its creation may not have finished"
	}
	r.emit(ctx, Event{Kind: EventRecovered, Message: message, Resource: exec.Progress{Address: address}})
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
	case EventNotice, EventRecovered:
		logger.InfoContext(ctx, e.Message, id)
	case EventWarning:
		logger.WarnContext(ctx, e.Message, id)
	}
}
