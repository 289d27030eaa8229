package install

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	goversion "github.com/hashicorp/go-version"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/features"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Resolution is the version that ResolveVersion chose. Copy Version and From
// into the Config.
type Resolution struct {
	Version string
	// From is the local binary to adopt, if there is one.
	From string
	// Why says, for people, where the version came from: "from .terraform-version".
	Why string
}

// ResolveVersion picks an exact version for the module in moduleDir, which may
// be empty, in the way of a command-line tool. It takes the first of:
//
//  1. cfg.Version;
//  2. the nearest .terraform-version (or .opentofu-version) or .tool-versions
//     in moduleDir or above it;
//  3. the version of cfg.From, or of a binary that an init container left in dir;
//  4. the newest binary stored in dir that meets the module's required_version;
//  5. the binary on PATH, if it meets required_version;
//  6. a built-in pin, or else a version that required_version names.
//
// It never writes, and never uses the network, so nothing means "the latest
// release". A file that cannot be understood is an error matching ErrInvalid.
// A controller should pin Config.Version instead.
func ResolveVersion(ctx context.Context, dir, moduleDir string, cfg Config) (Resolution, error) {
	if cfg.Version != "" {
		i, err := New(dir, cfg)
		if err != nil {
			return Resolution{}, err
		}
		return Resolution{i.cfg.Version, cfg.From, "as asked"}, nil
	}
	i, err := newInstaller(dir, cfg)
	if err != nil {
		return Resolution{}, err
	}
	r := &resolver{Installer: i}
	if err := r.readModule(ctx, moduleDir); err != nil {
		return Resolution{}, err
	}
	found, err := r.resolve(ctx, moduleDir)
	switch {
	case ctx.Err() != nil:
		return Resolution{}, fault.Canceled.Wrap(ctx.Err())
	case err != nil:
		return Resolution{}, err
	case !r.meets(found.Version):
		return Resolution{}, fault.VersionMismatch.Errorf("%s %s (%s) does not meet the module's required_version, %q: change one of them",
			r.product.title, found.Version, found.Why, r.constraintsOn(found.Version))
	}
	if found.From == "" {
		found.From = cfg.From
	}
	return found, nil
}

type resolver struct {
	*Installer
	// The fields of [tfconfig.Module] describe these.
	required, ofOpenTofu goversion.Constraints
}

func (r *resolver) readModule(ctx context.Context, dir string) error {
	if dir == "" {
		return nil
	}
	module, err := tfconfig.Load(ctx, dir, r.cfg.Product == OpenTofu)
	if ctx.Err() != nil {
		return fault.Canceled.Wrap(ctx.Err())
	}
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	if r.required, err = parseConstraints(module.RequiredVersion, dir); err != nil {
		return err
	}
	r.ofOpenTofu, err = parseConstraints(module.OpenTofuVersion, dir)
	return err
}

func parseConstraints(texts []string, dir string) (all goversion.Constraints, err error) {
	for _, text := range texts {
		parsed, err := goversion.NewConstraint(text)
		if err != nil {
			return nil, fault.Invalid.Errorf("the required_version %q in %s is not valid: %w", text, dir, err)
		}
		all = append(all, parsed...)
	}
	return all, nil
}

// constraintsOn returns those that the binary of a version would hold itself to. One
// that does not know language blocks cannot load a module that has them.
func (r *resolver) constraintsOn(version string) goversion.Constraints {
	if features.Of(r.cfg.Product == OpenTofu, version).OwnVersionConstraints {
		return r.ofOpenTofu
	}
	return r.allConstraints()
}

func (r *resolver) allConstraints() goversion.Constraints {
	return slices.Concat(r.required, slices.DeleteFunc(slices.Clone(r.ofOpenTofu), func(c *goversion.Constraint) bool {
		return slices.ContainsFunc(r.required, c.Equals)
	}))
}

// meets judges a prerelease by its core version, as Terraform judges itself.
func (r *resolver) meets(version string) bool {
	v, err := goversion.NewVersion(version)
	return err == nil && r.constraintsOn(version).Check(v.Core())
}

func (r *resolver) resolve(ctx context.Context, moduleDir string) (Resolution, error) {
	file, wish, err := r.findVersionFile(moduleDir)
	if err != nil {
		return Resolution{}, err
	}
	if version, ok := exact(wish); ok {
		return Resolution{Version: version, Why: "from " + file}, nil
	}
	switch wish {
	case "":
		return r.available(ctx)
	case "min-required":
		if named := r.namedVersions(); len(named) > 0 {
			return Resolution{Version: named[0], Why: "the least that required_version allows, as " + file + " asks"}, nil
		}
		return Resolution{}, fault.Invalid.Errorf("%s says min-required, but required_version names no least version", file)
	case "system":
		if found, ok := r.onPath(ctx); ok {
			return found, nil
		}
		return Resolution{}, fault.NotReady.Errorf("%s asks for the system's %s, but PATH has none that suits the module", file, r.product.command)
	default:
		return Resolution{}, fault.Invalid.Errorf("%s says %q, which is not an exact version: write one, such as %s, or pass --version",
			file, firstLine(wish), r.product.pin)
	}
}

// available picks a version when no file names one.
func (r *resolver) available(ctx context.Context) (Resolution, error) {
	path, err := r.findLocal()
	if err != nil {
		return Resolution{}, err
	}
	if path != "" {
		title, version, err := identify(ctx, path)
		if err != nil {
			return Resolution{}, fault.CorruptBinary.Errorf("%s %w", path, err)
		}
		if title != r.product.title {
			return Resolution{}, fault.VersionMismatch.Errorf("%s is %s %s, not %s: change the product", path, title, version, r.product.title)
		}
		return Resolution{version, path, "the version of " + path}, nil
	}
	for _, version := range slices.Backward(sortVersions(r.binaries.Versions(string(r.cfg.Product)))) {
		if r.meets(version) && !strings.Contains(version, "-") {
			return Resolution{Version: version, Why: "already installed in " + r.dir}, nil
		}
	}
	if found, ok := r.onPath(ctx); ok {
		return found, nil
	}
	if r.meets(r.product.pin) {
		return Resolution{Version: r.product.pin, Why: "the built-in default"}, nil
	}
	if named := r.namedVersions(); len(named) > 0 {
		return Resolution{Version: named[len(named)-1], Why: fmt.Sprintf("named by required_version %q", r.allConstraints())}, nil
	}
	return Resolution{}, fault.Invalid.Errorf("no installed %s, nor the default %s, meets required_version %q: pass --version, or write %s",
		r.product.title, r.product.pin, r.allConstraints(), r.product.versionFile)
}

// onPath passes over version managers' shell shims, which could download.
func (r *resolver) onPath(ctx context.Context) (Resolution, bool) {
	path, err := exec.LookPath(r.product.command)
	if err != nil {
		return Resolution{}, false
	}
	title, version, err := identify(ctx, path)
	if _, ok := exact(version); err == nil && (!ok || title != r.product.title || !r.meets(version)) {
		err = fmt.Errorf("is %s %s", title, version)
	}
	if err != nil {
		subject{name: string(r.cfg.Product), onEvent: r.cfg.OnEvent}.emit(ctx, Fallback, "not using %s, which %v", path, err)
		return Resolution{}, false
	}
	return Resolution{version, path, "found on PATH at " + path}, true
}

// namedVersions lists the bounds in required_version that it also allows, oldest first.
func (r *resolver) namedVersions() []string {
	var named []string
	for _, constraint := range r.allConstraints() {
		if v, err := goversion.NewVersion(strings.Trim(constraint.String(), "<>=!~ \t")); err == nil && r.meets(v.String()) {
			named = append(named, v.String())
		}
	}
	return sortVersions(named)
}
