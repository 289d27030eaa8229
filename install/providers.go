package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/fetch/providersource"
)

// ProviderRequest lists the providers that a module needs.
//
// A provider's version is the lock file's; else the preferred one, while that
// meets the constraints; else the newest that does. Offline, or when no source
// can be reached, the newest in the store is taken. A locked or preferred version
// that cannot be had is an error matching ErrNotReady.
type ProviderRequest struct {
	// Required maps a source address to its version constraints, "" for any. An
	// address without a host gets the product's default registry.
	Required map[string]string
	// LockFile is the path of the module's .terraform.lock.hcl, which need not
	// exist. Its versions and hashes are enforced. It is never written.
	LockFile string
	// Preferred maps a source address to the version that was used last time. It also
	// serves the same provider in the other product's default registry.
	Preferred map[string]string
	// Upgrade takes the newest versions, whatever is preferred. If the lock file has an
	// older one, that is an error matching ErrInvalid.
	Upgrade bool
	// UpgradeProviders is like Upgrade for these source addresses alone. One that is not
	// required is an error matching ErrInvalid.
	UpgradeProviders []string
}

// Provider is a verified provider in the store. Its files are never rewritten.
type Provider struct {
	// Source is the full address: host, namespace and type.
	Source  string
	Version string
	// Dir holds the package and nothing else, so it suits dev_overrides.
	Dir string
	// Path is the executable, in Dir.
	Path string
	// Hash is the package's h1: hash, as a lock file has it.
	Hash string
}

// Providers returns the requested providers in order of address, first
// installing or repairing them if need be.
//
// A stored provider that the lock file or Preferred picks costs a few stats: no
// hashing, process or network.
func (i *Installer) Providers(ctx context.Context, req ProviderRequest) ([]Provider, error) {
	return (&call{Installer: i}).allProviders(ctx, req)
}

// CheckProviders is like Providers, but never writes or downloads: it chooses
// among the stored versions, and names damage instead of repairing it.
func (i *Installer) CheckProviders(ctx context.Context, req ProviderRequest) ([]Provider, error) {
	return (&call{Installer: i, checkOnly: true}).allProviders(ctx, req)
}

// need is what a request says about one provider.
type need struct {
	*call
	subject
	address   tfaddr.Provider
	stored    *pkgstore.Store
	allowed   constraints
	preferred string
	upgrade   bool
	lockFile  string
	locks     map[tfaddr.Provider]lock

	// sources is loaded on first use, which the warm path never reaches.
	sources func() ([]providersource.Source, error)
}

func (c *call) allProviders(ctx context.Context, req ProviderRequest) ([]Provider, error) {
	needs, err := c.needs(req)
	if err != nil {
		return nil, err
	}
	providers := make([]Provider, len(needs))
	for k, n := range needs {
		n.sources = n.lazySources(ctx)
		if providers[k], err = n.provide(ctx); err != nil {
			return nil, err
		}
	}
	return providers, nil
}

// needs checks the whole request before anything is fetched.
func (c *call) needs(req ProviderRequest) ([]*need, error) {
	locks, err := readLocks(req.LockFile)
	if err != nil {
		return nil, err
	}
	needs := map[string]*need{}
	for _, source := range slices.Sorted(maps.Keys(req.Required)) {
		address, err := parseAddress(source, c.product.registry)
		if err != nil {
			return nil, err
		}
		if address.IsBuiltIn() {
			continue
		}
		name := address.String()
		if needs[name] == nil {
			needs[name] = &need{call: c, subject: subject{name: name, onEvent: c.cfg.OnEvent},
				address: address, stored: c.providerStore(address), upgrade: req.Upgrade, lockFile: req.LockFile, locks: locks}
		}
		if err := needs[name].allowed.add(req.Required[source]); err != nil {
			return nil, fault.Invalid.Errorf("%s: %w", name, err)
		}
	}
	preferred := map[tfaddr.Provider]string{}
	for source, version := range req.Preferred {
		if address, err := parseAddress(source, c.product.registry); err == nil {
			preferred[address] = version
		}
	}
	for _, n := range needs {
		twin, _ := providersource.Twin(n.address)
		n.preferred = cmp.Or(preferred[n.address], preferred[twin])
	}
	if err := c.markUpgrades(needs, req.UpgradeProviders); err != nil {
		return nil, err
	}
	ordered := make([]*need, 0, len(needs))
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		ordered = append(ordered, needs[name])
	}
	return ordered, nil
}

// markUpgrades lets an address also name the same provider in the other product's default registry.
func (c *call) markUpgrades(needs map[string]*need, sources []string) error {
	for _, source := range sources {
		address, err := parseAddress(source, c.product.registry)
		twin, _ := providersource.Twin(address)
		var named *need
		if err == nil {
			named = cmp.Or(needs[address.String()], needs[twin.String()])
		}
		if named == nil {
			inUse := cmp.Or(strings.Join(slices.Sorted(maps.Keys(needs)), ", "), "there is none")
			return fault.Invalid.Errorf("the provider %.200q cannot be upgraded: name one that is in use by its address (%s)", source, inUse)
		}
		named.upgrade = true
	}
	return nil
}

// provide picks a version and stores it.
func (n *need) provide(ctx context.Context) (Provider, error) {
	version, err := n.pinned(ctx)
	if err != nil {
		return Provider{}, err
	}
	if version != "" {
		provider, err := n.store(ctx, version)
		if errors.Is(err, errNoSource) && version == n.preferred && n.locks[n.address].version == "" {
			err = fmt.Errorf("%w; or ask for an upgrade, to leave %s, the version that was last applied", err, version)
		}
		return provider, err
	}
	if version, err = n.resolve(ctx); err != nil {
		return Provider{}, err
	}
	provider, err := n.store(ctx, version)
	if stored := n.newestStored(); errors.Is(err, errUnwritable) && stored != "" && stored != version && !n.upgrade {
		n.emit(ctx, Fallback, "using the stored %s, not %s, because %v", stored, version, errUnwritable)
		return n.store(ctx, stored)
	}
	return provider, err
}

func (n *need) store(ctx context.Context, version string) (Provider, error) {
	f := &fetch{need: n, subject: subject{n.name, version, n.onEvent}}
	if locked := n.locks[n.address]; locked.version == version {
		f.lockedHashes = locked.hashes
	}
	j := job{subject: f.subject, entry: n.stored.Entry(n.name, version), corrupt: fault.CorruptProvider, accept: f.accept, fill: f.fill}
	j.obtainable = func() error { return f.obtainable(ctx) }
	marker, err := n.ensure(ctx, j)
	if err == nil && n.depth == pkgstore.Everything && !marker.Vouched && len(f.lockedHashes) == 0 {
		marker, err = f.compareWithSource(ctx, j, marker)
	}
	if err != nil {
		return Provider{}, err
	}
	return Provider{n.name, version, j.entry.Dir, filepath.Join(j.entry.Dir, marker.Executable), marker.Hashes[0]}, nil
}
