package engine

import (
	"context"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Installed has the fields of the root package's.
type Installed struct {
	Binary    install.Binary
	Providers []install.Provider
}

// Install stores the binary, and the module's providers with their schemas.
func (e *Engine) Install(ctx context.Context, request Request) (installed Installed, err error) {
	installer, err := e.installerFor(request)
	if err != nil {
		return installed, err
	}
	if installed.Binary, err = installer.Binary(ctx); err != nil {
		return installed, err
	}
	err = e.withProvidersOf(ctx, request, installed.Binary, func(ctx context.Context, needed providers.Request) (err error) {
		installed.Providers, err = installer.Providers(ctx, needed.Wanted())
		needed.StoreSchemas(ctx, installed.Providers)
		return err
	})
	return installed, err
}

// Check finds what Install would store, and never writes to Dir.
func (e *Engine) Check(ctx context.Context, request Request) (installed Installed, err error) {
	installer, err := e.installerFor(request)
	if err != nil {
		return installed, err
	}
	if installed.Binary, err = installer.Check(ctx); err != nil {
		return installed, err
	}
	err = e.withProvidersOf(ctx, request, installed.Binary, func(ctx context.Context, needed providers.Request) (err error) {
		installed.Providers, err = installer.CheckProviders(ctx, needed.Wanted())
		return err
	})
	return installed, err
}

// withProvidersOf calls use with what the request's module needs, if it has a module.
func (e *Engine) withProvidersOf(ctx context.Context, request Request, binary install.Binary, use func(context.Context, providers.Request) error) error {
	if request.Source == "" && request.Files == nil {
		return nil
	}
	request = request.withoutID() // so that nothing private is left in Dir
	request.InPlace = false
	request.PreferInPlace = false
	return e.look(ctx, request, func(t *turn, ctx context.Context) error {
		run := t.runner(ctx, binary)
		module, err := t.prepareModule(ctx, run, worktree.Request{Deployment: t.Deployment, OnlyToRead: true})
		if err != nil {
			return err
		}
		return use(ctx, t.providerRequest(run, module))
	})
}

// Describe fetches the deployed module and reads it, without its children.
func (e *Engine) Describe(ctx context.Context, request Request) (top *tfconfig.Module, err error) {
	err = e.look(ctx, request, func(t *turn, ctx context.Context) (err error) {
		top, err = worktree.Load(ctx, t.runner(ctx, install.Binary{}), t.moduleRequest(worktree.SourceOnly, ""))
		return err
	})
	return top, err
}
