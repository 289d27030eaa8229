package install

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/fetch/signature"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

const (
	binariesDir  = "bin"
	providersDir = "providers"
)

// Installer provides one pinned binary, and any providers. It is safe for
// concurrent use, and between calls holds no file, connection or goroutine.
type Installer struct {
	dir     string
	cfg     Config
	product traits
	site    *url.URL
	keys    *signature.Keys
	mirrors []cliconfig.Method
	client  *download.Client

	binaries  *pkgstore.Store
	providers *pkgstore.Store
	// local is the last binary that was examined outside the store.
	local *atomic.Pointer[localBinary]

	// derived is nil unless For has made the Installer. stores are those of the Installers that it has made, by directory.
	derived *derivation
	stores  sync.Map
	// onlyFrom is set if a binary that an init container has left in dir is meant for another Installer.
	onlyFrom bool
}

// New returns an Installer for dir, which is the engine's Dir. It checks the
// configuration and writes nothing. Its errors match ErrInvalid.
func New(dir string, cfg Config) (*Installer, error) {
	i, err := newInstaller(dir, cfg)
	if err != nil {
		return nil, err
	}
	var ok bool
	if i.cfg.Version, ok = exact(cfg.Version); !ok {
		return nil, fault.Invalid.Errorf("the %s version must be exact, such as %s, and is %q", i.product.title, i.product.pin, cfg.Version)
	}
	return i, nil
}

func newInstaller(dir string, cfg Config) (*Installer, error) {
	if dir == "" {
		return nil, fault.Invalid.Errorf("no directory was given to install into")
	}
	cfg.Product, cfg.Credentials = cmp.Or(cfg.Product, Terraform), maps.Clone(cfg.Credentials)
	cfg.CLIConfigData = slices.Clone(cfg.CLIConfigData)
	var err error
	for _, path := range []*string{&dir, &cfg.From, &cfg.CLIConfig} {
		if *path, err = absolute(*path); err != nil {
			return nil, err
		}
	}
	i := &Installer{
		dir: dir, cfg: cfg, client: &download.Client{HTTP: cfg.HTTPClient}, local: &atomic.Pointer[localBinary]{},
		binaries:  pkgstore.Open(filepath.Join(dir, binariesDir)),
		providers: pkgstore.Open(filepath.Join(dir, providersDir)),
	}
	if i.product, err = cfg.Product.traits(); err != nil {
		return nil, err
	}
	if i.site, err = parseSite("mirror", cmp.Or(cfg.Mirror, i.product.site)); err != nil {
		return nil, err
	}
	if cfg.SigningKey != "" {
		if i.keys, err = signature.ParseKeys(cfg.SigningKey); err != nil {
			return nil, fault.Invalid.Errorf("the key must be the text of an armoured OpenPGP public key: %w", err)
		}
	}
	if i.mirrors, err = mirrorMethods(cfg.ProviderMirrors); err != nil {
		return nil, err
	}
	if _, err := i.cliConfig(); err != nil {
		return nil, err
	}
	return i, nil
}

func (i *Installer) cliConfig() (*cliconfig.Config, error) {
	if i.derived != nil {
		return i.derived.cli, nil
	}
	return cliconfig.Load(i.cfg.CLIConfig, i.cfg.CLIConfigData, i.cfg.Credentials)
}

// Repair is for when Terraform or a provider has failed to start. It hashes the
// binary and the providers of req afresh, whatever their timestamps say, and
// replaces what is damaged. A provider that no hash vouched for is also
// compared with its source, which may have been fixed since.
//
// It reports whether it changed anything, in which case another try is worthwhile.
func (i *Installer) Repair(ctx context.Context, req ProviderRequest) (repaired bool, err error) {
	c := &call{Installer: i, depth: pkgstore.Everything}
	if _, err = c.binary(ctx); err == nil {
		_, err = c.allProviders(ctx, req)
	}
	return c.changed, err
}
