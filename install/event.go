package install

import (
	"context"
	"fmt"
	"time"

	"github.com/tfsafe/tfsafe/internal/fetch/download"
)

// EventKind says what an Event reports. More kinds may be added.
type EventKind string

// The kinds of event.
const (
	// Resolved reports the version chosen for a provider that nothing pinned.
	Resolved EventKind = "resolved"
	// Downloading reports progress: at the start, about once a second, and at the end.
	Downloading EventKind = "downloading"
	// Installed reports that a package has been verified and stored.
	Installed EventKind = "installed"
	// Repairing reports damage, and what is being done about it.
	Repairing EventKind = "repairing"
	// Fallback reports that something failed or was passed over, or that a registry
	// gave a warning, and the work goes on.
	Fallback EventKind = "fallback"
)

// Event is something that an Installer did. It holds no secrets.
type Event struct {
	Kind EventKind
	// Name is a Product, or a provider's source address.
	Name string
	// Version is empty while none has been chosen.
	Version string
	// Message is a whole sentence for people. Its wording may change.
	Message string
	// Bytes and Total are a download's progress. Total is 0 while unknown.
	Bytes, Total int64
}

// subject is the binary or provider that one call is working on.
type subject struct {
	name, version string
	onEvent       func(context.Context, Event)
}

func (s subject) String() string {
	if s.version == "" {
		return s.name
	}
	return s.name + " " + s.version
}

func (s subject) emit(ctx context.Context, kind EventKind, format string, args ...any) {
	s.send(ctx, Event{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

func (s subject) send(ctx context.Context, event Event) {
	if s.onEvent != nil {
		event.Name, event.Version, event.Message = s.name, s.version, s.String()+": "+event.Message
		s.onEvent(ctx, event)
	}
}

// watch returns a request whose retries and progress become events.
func (s subject) watch(ctx context.Context) download.Request {
	var last time.Time
	return download.Request{
		OnRetry: func(err error) { s.emit(ctx, Fallback, "trying again: %v", err) },
		OnProgress: func(done, total int64) {
			if done != total && time.Since(last) < time.Second {
				return
			}
			last = time.Now()
			message := fmt.Sprintf("downloaded %.1f MB", float64(done)/1e6)
			if total > 0 {
				message += fmt.Sprintf(" of %.1f MB", float64(total)/1e6)
			}
			s.send(ctx, Event{Kind: Downloading, Message: message, Bytes: done, Total: total})
		},
	}
}
