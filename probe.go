package tfsafe

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/backend"
)

// Probe reports what the deployment's backend can do. It takes no lock and changes
// no state, though some backends create an empty record when they are first read.
// A backend that cannot be reached, or refuses the login, is an error.
//
// Locking is only inferred from the settings: see [Engine.ProbeLocking].
func (e *Engine) Probe(ctx context.Context, d Deployment) (found backend.Capabilities, err error) {
	_, err = e.do(ctx, d, observing, func(r *run, ctx context.Context) (err error) {
		found, err = r.probe(ctx)
		return err
	})
	return found, err
}

// ProbeLocking is like Probe, and also tries whether locks exclude: it holds the
// state's lock for a moment, and asks for it a second time. A run that starts in
// that moment finds the state locked. It needs the variables and providers that a
// plan needs, but touches no resource and writes no state.
func (e *Engine) ProbeLocking(ctx context.Context, d Deployment) (found backend.Capabilities, err error) {
	_, err = e.do(ctx, d, observing, func(r *run, ctx context.Context) error {
		capabilities, err := r.probe(ctx)
		if err == nil && !r.location.Hosted() { // where the plan would run on the service
			capabilities.Locking, err = r.tryLocking(ctx)
		}
		if err == nil {
			found = capabilities
		}
		return err
	})
	return found, err
}

func (r *run) probe(ctx context.Context) (found backend.Capabilities, err error) {
	// Reading is the proof of a connection: on http, listing makes no request.
	err = r.steps(ctx, r.open, r.readState)
	if errors.Is(err, ErrNoWorkspaces) && r.deployment.Workspace != "" { // which is an answer
		err = r.switchTo(ctx, Destination{Backend: r.deployment.Backend})
	}
	if err != nil {
		return found, err
	}
	found = r.location.Capabilities()
	switch _, err := r.workdir.Workspaces(ctx); {
	case errors.Is(err, ErrNoWorkspaces):
		found.Workspaces = seen(backend.No, "the backend refused to list workspaces, as it has none")
	case err != nil:
		return backend.Capabilities{}, err
	case found.Workspaces.Support != backend.No: // a cloud block lists its one workspace
		found.Workspaces = seen(backend.Yes, "the backend listed its workspaces")
	}
	return found, nil
}

func (r *run) tryLocking(ctx context.Context) (backend.Capability, error) {
	err := errors.Join(r.checkVariables(), r.supplyProviders(ctx))
	if err == nil && !r.workspaceMissing { // for which the default workspace stands in
		err = createPrivately(r.location.File)
	}
	if err != nil {
		return backend.Capability{}, err
	}
	excludes, err := r.workdir.LocksExclude(ctx)
	if !excludes {
		return seen(backend.No, "a second command went ahead while the first was at work"), err
	}
	return seen(backend.Yes, "a second command was refused while the first held the lock"), nil
}

func seen(support backend.Support, why string) backend.Capability {
	return backend.Capability{Support: support, Seen: true, Why: why}
}
