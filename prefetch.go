package tfsafe

import (
	"context"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
)

// Installed is what a deployment needs from the store.
type Installed struct {
	Binary    install.Binary
	Providers []install.Provider
}

// Install stores the binary and, if the deployment has a module, the providers that
// it and its children need, with their schemas. Deploy does the same by itself: this is
// for an image or an init container, and leaves nothing in Dir that another user could not use.
func (e *Engine) Install(ctx context.Context, d Deployment) (Installed, error) {
	return e.prefetch(ctx, d, e.installer.Binary, func(ctx context.Context, request providers.Request) ([]install.Provider, error) {
		installed, err := e.installer.Providers(ctx, request.Wanted())
		request.StoreSchemas(ctx, installed)
		return installed, err
	})
}

// Check reports whether the binary and providers that Install would store are there. It never writes to Dir.
func (e *Engine) Check(ctx context.Context, d Deployment) (Installed, error) {
	return e.prefetch(ctx, d, e.installer.Check, func(ctx context.Context, request providers.Request) ([]install.Provider, error) {
		return e.installer.CheckProviders(ctx, request.Wanted())
	})
}

func (e *Engine) prefetch(ctx context.Context, d Deployment,
	binary func(context.Context) (install.Binary, error),
	store func(context.Context, providers.Request) ([]install.Provider, error),
) (installed Installed, err error) {
	if installed.Binary, err = binary(ctx); err != nil || d.Source == "" && d.Files == nil {
		return installed, err
	}
	err = e.doTemporary(ctx, d, func(c *call, ctx context.Context) (Result, error) {
		run := c.runner(ctx, installed.Binary)
		prepared, err := c.prepareModule(ctx, run, opening{})
		if err == nil {
			installed.Providers, err = store(ctx, c.providerRequest(run, prepared))
		}
		return Result{}, err
	})
	return installed, err
}
