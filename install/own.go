package install

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

const (
	// storesDir has a store for each origin that differs from that of the directory's own Installer.
	storesDir = "stores"
	// privateDir, in there, has the stores that a login has filled. Their names are digests of it.
	privateDir = "private"
)

// derivation ties an Installer to the one that it was made from.
type derivation struct {
	base  *Installer
	owner string
	// cli and baseCLI are the configurations as they were then, so that a package is fetched with
	// the login that it is stored under.
	cli, baseCLI *cliconfig.Config
}

// For returns an Installer with another configuration for the same directory, such as one tenant's. It
// shares a package with i only if both get it from the same places with the same logins, and with any
// other such Installer likewise. An HTTPClient that is not i's counts as a login that only the owner
// has, and an empty owner is nobody else. The CLI configuration is read once, so call For for each run.
func (i *Installer) For(owner string, cfg Config) (*Installer, error) {
	own, err := New(i.dir, cfg)
	if err != nil {
		return nil, err
	}
	d := &derivation{base: i, owner: cmp.Or(owner, rand.Text())}
	if d.cli, err = own.cliConfig(); err != nil {
		return nil, err
	}
	if d.baseCLI, err = i.cliConfig(); err != nil {
		return nil, err
	}
	own.derived = d
	from := own.binaryOrigin(d.cli)
	isBases := from == i.binaryOrigin(d.baseCLI)
	isSameRelease := own.cfg.Product == i.cfg.Product && own.cfg.Version == i.cfg.Version
	// What the product's own site has signed is everybody's, unless it would displace the base's binary.
	own.binaries = i.binaries
	if !isBases && (isSameRelease || from != origin{}) {
		own.binaries = i.storeFor(from, binariesDir)
	}
	if isBases && isSameRelease {
		own.local = i.local
	} else {
		own.onlyFrom = true
	}
	return own, nil
}

// origin describes where a package comes from, and as whom. The zero value is a product's own site.
type origin struct{ places, logins string }

func (o *origin) addPlace(place ...any) { o.places += fmt.Sprintf("%q\n", place) }

// addLogins adds all with which the Installer may log in at a site.
func (o *origin) addLogins(i *Installer, cli *cliconfig.Config, site *url.URL) {
	if login := cli.Login(site.Host); login != "" || site.User != nil {
		o.logins += fmt.Sprintf("%q %q\n", login, site.User)
	}
	if d := i.derived; d != nil && i.cfg.HTTPClient != nil && i.cfg.HTTPClient != d.base.cfg.HTTPClient {
		o.logins += fmt.Sprintf("client of %q\n", d.owner)
	}
}

func (i *Installer) binaryOrigin(cli *cliconfig.Config) (o origin) {
	switch {
	case i.cfg.From != "":
		o.addPlace("from", i.cfg.From)
	case i.cfg.Mirror != "" || i.cfg.SigningKey != "":
		o.addPlace(i.site.String(), i.cfg.SigningKey)
		o.addLogins(i, cli, i.site)
	}
	return o
}

func (i *Installer) providerOrigin(cli *cliconfig.Config, address tfaddr.Provider) (o origin) {
	for _, method := range i.methods(cli) {
		mirror, err := url.Parse(method.URL)
		switch {
		case !method.Serves(address.String(), i.product.registry):
		case method.Path != "" || method.Unsupported != "" || err != nil:
			o.addPlace(method.Path, method.Unsupported)
		case method.URL != "":
			o.addPlace(method.URL)
			o.addLogins(i, cli, mirror)
		default:
			services := cli.Services[address.Hostname.String()]
			o.addPlace("registry", services)
			o.addLogins(i, cli, &url.URL{Host: address.Hostname.String()})
			if service, err := url.Parse(services["providers.v1"]); err == nil && service.Host != "" {
				o.addLogins(i, cli, service)
			}
		}
	}
	return o
}

// providerStore returns the store that holds a provider for this Installer.
func (i *Installer) providerStore(address tfaddr.Provider) *pkgstore.Store {
	d := i.derived
	if d == nil {
		return i.providers
	}
	from := i.providerOrigin(d.cli, address)
	if from == d.base.providerOrigin(d.baseCLI, address) {
		return d.base.providers
	}
	return d.base.storeFor(from, providersDir)
}

// storeFor keeps each store, which remembers the files that it has hashed.
func (i *Installer) storeFor(from origin, kind string) *pkgstore.Store {
	dir := filepath.Join(i.dir, storesDir)
	if from.logins != "" {
		dir = i.privateStores()
	}
	// The name is long enough that no tenant can find another origin with the same one.
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", from.places, from.logins))
	dir = filepath.Join(dir, hex.EncodeToString(digest[:16]), kind)
	store, _ := i.stores.LoadOrStore(dir, pkgstore.Open(dir))
	return store.(*pkgstore.Store) //nolint:forcetypeassert // It holds no other kind.
}

func (i *Installer) privateStores() string { return filepath.Join(i.dir, storesDir, privateDir) }

// makePrivateStores comes before a store makes its directories, which it opens to everyone.
func (i *Installer) makePrivateStores() error {
	if err := pkgstore.MakeDirs(filepath.Dir(i.privateStores())); err != nil {
		return err
	}
	return os.MkdirAll(i.privateStores(), 0o700)
}

// storeDirs returns dir and all in it that may have stores of their own.
func storeDirs(dir string) []string {
	dirs := []string{dir}
	for _, parent := range []string{filepath.Join(dir, storesDir), filepath.Join(dir, storesDir, privateDir)} {
		found, _ := os.ReadDir(parent) // There is seldom one.
		for _, item := range found {
			if item.IsDir() && item.Name() != privateDir {
				dirs = append(dirs, filepath.Join(parent, item.Name()))
			}
		}
	}
	return dirs
}
