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
// it and its children need, with their schemas. Deploy does the same by itself: this is
// for an image or an init container, and leaves nothing in Dir that another user could not use.
func (e *Engine) Install(ctx context.Context, d Deployment) (Installed, error) {
	installed, err := e.inner.Install(ctx, d.request())
	return Installed(installed), err
}

// Check reports whether the binary and providers that Install would store are there. It never writes to Dir.
func (e *Engine) Check(ctx context.Context, d Deployment) (Installed, error) {
	installed, err := e.inner.Check(ctx, d.request())
	return Installed(installed), err
}
