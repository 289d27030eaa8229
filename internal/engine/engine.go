// Package engine carries out the root package's verbs. Each verb reads from top to bottom in a
// file of its own: start with deploy.go.
//
// call.go gives a verb its turn and cleans up after it. steps.go has the steps that the verbs
// share, and the interfaces through which those reach the outside: setup.go puts Terraform behind
// them, and the simulation puts its model there.
package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"path/filepath"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/report"
)

// Config is the root package's, in the engine's types.
type Config struct {
	inputs.Config
	report.Listener
	// Pool can be nil.
	Pool *providers.Pool
}

// Request is the root package's Deployment, in the engine's types.
type Request struct {
	inputs.Deployment
	// Approve, if set, returns nil to have the plan applied. It can call describe to have
	// the plan's values and digest filled in.
	Approve func(ctx context.Context, saved *plan.Saved, describe func(context.Context) error) error

	// owner is set once ID no longer tells whose request this is.
	owner string
}

// withoutID is for a look that is to leave no trace in Dir.
func (r Request) withoutID() Request {
	r.owner = cmp.Or(r.owner, r.ID, rand.Text())
	r.ID = ""
	return r
}

// Engine holds what all calls share.
type Engine struct {
	config    Config
	installer *install.Installer
	// slots holds a value for each call that is under way.
	slots chan struct{}
}

// New checks the configuration. It installs and writes nothing.
func New(config Config) (_ *Engine, err error) {
	if config.Config, err = config.WithDefaults(); err != nil {
		return nil, err
	}
	e := &Engine{config: config, slots: make(chan struct{}, config.MaxConcurrent)}
	if e.installer, err = install.New(config.Dir, e.forwardingEvents(config.Install)); err != nil {
		return nil, err
	}
	return e, nil
}

// reporterKey finds a call's reporter in a context that has been through the installer, which all calls share.
type reporterKey struct{}

func (e *Engine) forwardingEvents(config install.Config) install.Config {
	own := config.OnEvent
	config.OnEvent = func(ctx context.Context, event install.Event) {
		if own != nil {
			own(ctx, event)
		}
		reporter, ok := ctx.Value(reporterKey{}).(*report.Reporter)
		if !ok {
			reporter = report.New(e.config.Listener, "", nil)
		}
		reporter.Installing(ctx, event)
	}
	return config
}

// installerFor returns the engine's, unless the deployment has a configuration of its own.
func (e *Engine) installerFor(request Request) (*install.Installer, error) {
	if request.OwnInstall == nil {
		return e.installer, nil
	}
	return e.installer.For(cmp.Or(request.owner, request.ID), e.forwardingEvents(*request.OwnInstall))
}

func (e *Engine) runsDir() string    { return filepath.Join(e.config.Dir, "runs") }
func (e *Engine) ownTempDir() string { return filepath.Join(e.config.Dir, "tmp") }
