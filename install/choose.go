package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/providersource"
	"github.com/tfsafe/tfsafe/internal/fetch/registry"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

// pinned returns the version that the lock file or an earlier run picks, if any.
func (n *need) pinned(ctx context.Context) (string, error) {
	locked, err := n.locked(ctx)
	switch {
	case err != nil:
		return "", err
	case locked != "" && n.upgrade:
		return locked, n.refuseUpgradePast(ctx, locked)
	case locked != "":
		return locked, nil
	case !n.upgrade && n.allowed.allow(n.preferred):
		return n.preferred, nil
	default:
		return "", nil
	}
}

// locked returns the lock file's version, if it has one.
func (n *need) locked(ctx context.Context) (string, error) {
	if locked, listed := n.locks[n.address]; listed {
		if !n.allowed.allow(locked.version) {
			return "", fault.Invalid.Errorf("%s is locked to %s in the module's lock file, but the module needs %s: %s", n.name, locked.version, n.allowed, n.howToUnlock())
		}
		return locked.version, nil
	}
	// The other product's lock names the version, but has the hashes of other builds.
	twin, hasTwin := providersource.Twin(n.address)
	version := n.locks[twin].version
	if !hasTwin || !n.allowed.allow(version) {
		return "", nil
	}
	if version != n.preferred {
		n.emit(ctx, Fallback, "the lock file lists only %s; taking its version, %s, without its hashes", twin, version)
	}
	return version, nil
}

// refuseUpgradePast refuses an upgrade that the next run would undo. One that finds nothing
// newer goes ahead, since it is also how child modules are upgraded.
func (n *need) refuseUpgradePast(ctx context.Context, locked string) error {
	newest, err := n.resolve(ctx)
	if err != nil || n.allowed.newest([]string{locked, newest}) == locked {
		return err
	}
	return fault.Invalid.Errorf("%s cannot be upgraded to %s, since the module's lock file locks it to %s: %s", n.name, newest, locked, n.howToUnlock())
}

func (n *need) howToUnlock() string {
	return fmt.Sprintf("update the lock file with %q, or remove it", n.product.command+" init -upgrade")
}

func (n *need) newestStored() string { return n.allowed.newest(n.stored.Versions(n.name)) }

// resolve finds the newest version that meets the constraints.
func (n *need) resolve(ctx context.Context) (string, error) {
	stored := n.newestStored()
	version, where := stored, "in the store"
	switch {
	case n.checkOnly && stored == "":
		return "", fault.NotReady.Errorf("%s (%s) is not installed in %s: run tfsafe install with this module", n.name, n.allowed, n.dir)
	case n.checkOnly, n.cfg.Offline && stored != "" && !n.upgrade:
	default:
		offered, err := n.newestOffered(ctx)
		switch {
		case ctx.Err() != nil:
			return "", fault.Canceled.Errorf("%s: %w", n.name, ctx.Err())
		case err == nil:
			version, where = offered, "on offer"
		case stored == "" || fault.Of(err) == fault.Invalid || (n.upgrade && !errors.Is(err, errNoSource)):
			return "", fmt.Errorf("%s: %w", n.name, err)
		default:
			n.emit(ctx, Fallback, "choosing among the stored versions: %v", err)
		}
	}
	subject{n.name, version, n.onEvent}.emit(ctx, Resolved, "chosen as the newest %s (%s)", where, n.allowed)
	return version, nil
}

// errNoSource is in the error for a provider that every source says it lacks.
var errNoSource = errors.New("no source has it")

func (n *need) newestOffered(ctx context.Context) (string, error) {
	sources, err := n.sources()
	if err != nil {
		return "", err
	}
	var offered []string
	var failures []error
	for _, source := range sources {
		versions, err := source.Versions(ctx, n.address)
		offered = append(offered, versions...)
		if err != nil {
			failures = append(failures, err)
		}
	}
	version := n.allowed.newest(offered)
	switch {
	case version != "":
		for _, failure := range failures {
			n.emit(ctx, Fallback, "passing over a source: %v", failure)
		}
		return version, nil
	case len(failures) > 0:
		return "", worst(failures)
	case len(offered) > 0:
		return "", n.notFound(sources, fmt.Sprintf("in a version that meets %q (there is %s)", n.allowed, summarise(offered)))
	default:
		return "", n.notFound(sources, "for this platform")
	}
}

func (n *need) notFound(sources []providersource.Source, qualifier string) error {
	places := []string{"the store in " + n.dir}
	for _, source := range sources {
		places = append(places, source.String())
	}
	remedy := "check its address and version, or add it to a mirror"
	if n.cfg.Offline {
		remedy = "downloads are off, so run tfsafe install with this module"
	}
	return fault.NotReady.Errorf("%w %s; looked in %s: %s", errNoSource, qualifier, strings.Join(places, ", "), remedy)
}

// worst tells of every source's failure, under the reason that fits the whole.
// That is terminal only if no source could come right.
func worst(failures []error) error {
	err, reason := failures[0], fault.Of(failures[0])
	for _, next := range failures[1:] {
		err = fmt.Errorf("%w; and %w", err, next)
		if reason.Terminal() || fault.Of(next) == fault.CorruptProvider {
			reason = fault.Of(next)
		}
	}
	return reason.Wrap(err)
}

func (n *need) lazySources(ctx context.Context) func() ([]providersource.Source, error) {
	return sync.OnceValues(func() ([]providersource.Source, error) {
		cli, err := n.cliConfig()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(cli.DevOverrides, n.isNamed) {
			n.emit(ctx, Fallback, "its dev_overrides entry in the CLI configuration is ignored: only verified providers run")
		}
		client := registry.Client{Downloader: n.client, Config: cli, OnRetry: n.watch(ctx).OnRetry}
		var sources []providersource.Source
		for _, method := range n.methods(cli) {
			switch {
			case !method.Serves(n.name, n.product.registry):
			case method.Path != "":
				sources = append(sources, providersource.Directory(method.Path))
			case n.cfg.Offline:
			case method.Unsupported != "":
				sources = append(sources, providersource.Unsupported(method.Unsupported))
			case method.URL != "":
				base, err := parseProviderMirror(method.URL)
				if err != nil {
					return nil, err
				}
				sources = append(sources, providersource.Mirror{Client: client, URL: base})
			default:
				sources = append(sources, n.registrySource(ctx, client))
			}
		}
		return sources, nil
	})
}

func (n *need) registrySource(ctx context.Context, client registry.Client) *providersource.Registry {
	enforced := func(variable string) bool { return n.cfg.Product == OpenTofu && os.Getenv(variable) == "true" }
	return &providersource.Registry{
		Client: client, Host: n.address.Hostname.String(),
		RefuseUnsigned: enforced("OPENTOFU_ENFORCE_GPG_VALIDATION"), RefuseExpired: enforced("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
		OnWarning: func(text string) { n.emit(ctx, Fallback, "its registry warns: %s", text) },
	}
}

func (n *need) isNamed(source string) bool {
	address, err := parseAddress(source, n.product.registry)
	return err == nil && address == n.address
}

func (i *Installer) methods(cli *cliconfig.Config) []cliconfig.Method {
	switch {
	case len(i.mirrors) > 0:
		return i.mirrors
	case len(cli.Methods) > 0:
		return cli.Methods
	default:
		return []cliconfig.Method{{}}
	}
}
