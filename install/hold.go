package install

import (
	"context"
	"sync"

	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
)

// Hold keeps Prune, in any process, away from what one run uses. It works on a
// read-only store, is safe for concurrent use, and ends if its process dies.
type Hold struct {
	installer *Installer

	mu       sync.Mutex
	releases map[*pkgstore.Entry]func()
}

// Hold returns an empty hold. Get the binary and providers through it, and
// release it when the run is over.
func (i *Installer) Hold() *Hold { return &Hold{installer: i} }

// Binary is Installer.Binary, and holds the result.
func (h *Hold) Binary(ctx context.Context) (Binary, error) {
	return (&call{Installer: h.installer, hold: h}).binary(ctx)
}

// Providers is Installer.Providers, and holds the results.
func (h *Hold) Providers(ctx context.Context, req ProviderRequest) ([]Provider, error) {
	return (&call{Installer: h.installer, hold: h}).allProviders(ctx, req)
}

// Release lets go of everything. It may be called more than once.
func (h *Hold) Release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, release := range h.releases {
		release()
	}
	h.releases = nil
}

func (h *Hold) add(ctx context.Context, entry *pkgstore.Entry) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.releases[entry] != nil {
		return nil
	}
	release, err := entry.Use(ctx)
	if err != nil {
		return err
	}
	if h.releases == nil {
		h.releases = map[*pkgstore.Entry]func(){}
	}
	h.releases[entry] = release
	return nil
}
