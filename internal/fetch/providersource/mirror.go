package providersource

import (
	"context"
	"maps"
	"net/url"
	"slices"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/fetch/registry"
)

// Mirror speaks the provider network mirror protocol.
type Mirror struct {
	Client registry.Client
	URL    *url.URL
}

type versionIndex struct {
	Archives map[string]struct {
		URL    string
		Hashes []string
	}
}

func (m Mirror) String() string { return download.Display(m.URL) }

func (m Mirror) get(ctx context.Context, provider tfaddr.Provider, name string, v any) (*url.URL, error) {
	return m.Client.Document(ctx, m.URL.Host, m.URL.JoinPath(provider.Hostname.String(), provider.Namespace, provider.Type, name), v)
}

// Versions implements Source.
func (m Mirror) Versions(ctx context.Context, provider tfaddr.Provider) ([]string, error) {
	var index struct{ Versions map[string]struct{} }
	_, err := m.get(ctx, provider, "index.json", &index)
	return slices.Collect(maps.Keys(index.Versions)), err
}

// Locate implements Source.
func (m Mirror) Locate(ctx context.Context, provider tfaddr.Provider, version string) ([]Package, error) {
	var index versionIndex
	source, err := m.get(ctx, provider, version+".json", &index)
	archive, ok := index.Archives[pkgstore.Platform]
	if err != nil || !ok {
		return nil, err
	}
	location, err := registry.Link(source, archive.URL)
	if err != nil {
		return nil, err
	}
	return []Package{{URL: location, Hashes: archive.Hashes}}, nil
}
