// Package engine holds what the packages below it share. Each of those is one step
// of a call, and the root package's pipeline joins them.
package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Reporter tells the caller how a call proceeds. It takes raw text, and hides the secrets.
type Reporter interface {
	// Notify reports a fallback, a repair, or a choice that was made.
	Notify(ctx context.Context, format string, args ...any)
	Warn(ctx context.Context, warnings ...exec.Diagnostic)
	// Initializing reports that init starts, and returns the function that reports its end.
	Initializing(ctx context.Context) func(*error)
}

// Purpose is what a call is for.
type Purpose int

// The purposes.
const (
	Deploying Purpose = iota
	Observing
	Destroying
	// Maintaining works on the state alone.
	Maintaining
)

// NeedsSource reports whether a call must have the module as it is now, and cannot do
// with the copy that was last applied.
func (p Purpose) NeedsSource() bool { return p == Deploying || p == Observing }

// Means reports whether err is a command's failure with an error of that meaning.
func Means(err error, meaning wording.Meaning) bool {
	failed, ok := errors.AsType[*exec.Error](err)
	return ok && slices.ContainsFunc(failed.Diagnostics, func(d exec.Diagnostic) bool {
		return !d.Warning && wording.Means(meaning, d.Summary+": "+d.Detail)
	})
}
