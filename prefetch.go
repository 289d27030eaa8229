package tfsafe

import (
	"context"

	"github.com/tfsafe/tfsafe/install"
)

// Installed is what a deployment needs from the store.
type Installed struct {
	Binary    install.Binary
	Providers []install.Provider
}

// Install stores the binary and, if the deployment has a module, the providers that
// it and its children need. Deploy does the same by itself: this is for an image or
// an init container, and leaves nothing in Dir that another user could not use.
func (e *Engine) Install(ctx context.Context, d Deployment) (Installed, error) {
	return e.prefetch(ctx, d, e.installer.Binary, e.installer.Providers)
}

// Check reports whether Install has nothing left to do. It never writes to Dir.
func (e *Engine) Check(ctx context.Context, d Deployment) (Installed, error) {
	return e.prefetch(ctx, d, e.installer.Check, e.installer.CheckProviders)
}

func (e *Engine) prefetch(ctx context.Context, d Deployment,
	binary func(context.Context) (install.Binary, error),
	providers func(context.Context, install.ProviderRequest) ([]install.Provider, error),
) (installed Installed, err error) {
	if installed.Binary, err = binary(ctx); err != nil || d.Source == "" && d.Files == nil {
		return installed, err
	}
	err = e.doTemporary(ctx, d, func(c *call, ctx context.Context) (Result, error) {
		run := c.runner(ctx, installed.Binary)
		prepared, err := c.prepareModule(ctx, run, opening{})
		if err == nil {
			installed.Providers, err = providers(ctx, c.providerRequest(run, prepared).Wanted())
		}
		return Result{}, err
	})
	return installed, err
}
