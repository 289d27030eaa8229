package source

import (
	"context"
	"net/url"
	"os"
	"path"
	"strings"

	goversion "github.com/hashicorp/go-version"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/registry"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// listing speaks the module registry protocol for one module.
type listing struct {
	Fetcher
	client     registry.Client
	host, name string
	base       *url.URL
}

func (f Fetcher) fromRegistry(ctx context.Context, source, constraint string) (Module, error) {
	if location, _ := splitSubdir(source); strings.Count(location, "/") == 2 {
		source = tfconfig.DefaultRegistry(f.OpenTofu) + "/" + source
	}
	module, err := tfaddr.ParseModuleSource(source)
	if err != nil {
		return Module{}, fault.Invalid.Errorf("a version is for a registry address such as namespace/name/system, "+
			"which %q is not: leave it out, and use ?ref= for git", redact.URL(source))
	}
	allowed, err := goversion.NewConstraint(constraint)
	if err != nil {
		return Module{}, fault.Invalid.Errorf(`the module's version must be like "1.2.0" or "~> 1.2": %w`, err)
	}
	// A published version does not change, so an exact one needs no request.
	if subdir, ok := f.published(module.Package.String(), strings.TrimLeft(constraint, "=v ")); ok {
		return f.module(path.Join(subdir, module.Subdir))
	}
	r, err := f.discover(ctx, module.Package)
	if err != nil {
		return Module{}, err
	}
	version, err := r.newest(ctx, allowed)
	if err != nil {
		return Module{}, err
	}
	subdir, ok := f.published(r.name, strings.TrimPrefix(version, "v"))
	if !ok {
		if subdir, err = r.download(ctx, version); err != nil {
			return Module{}, err
		}
	}
	return f.module(path.Join(subdir, module.Subdir))
}

// published reports whether the kept download is that version, and where in it the
// module is.
func (f Fetcher) published(name, version string) (subdir string, ok bool) {
	note, _ := os.ReadFile(f.packageDir() + ".registry")
	_, err := os.Stat(f.packageDir())
	subdir, ok = strings.CutPrefix(string(note), name+" "+version+" ")
	return subdir, ok && err == nil
}

func (f Fetcher) discover(ctx context.Context, pkg tfaddr.ModulePackage) (*listing, error) {
	r := &listing{Fetcher: f, client: registry.Client{Downloader: f.downloader(), Config: f.Registries}, host: pkg.Host.String(), name: pkg.String()}
	base, err := r.client.Discover(ctx, r.host, registry.Modules)
	if err != nil {
		return nil, err
	}
	r.base = base.JoinPath(pkg.Namespace, pkg.Name, pkg.TargetSystem)
	return r, nil
}

func (r *listing) newest(ctx context.Context, allowed goversion.Constraints) (string, error) {
	var reply struct {
		Modules []struct{ Versions []struct{ Version string } }
	}
	if _, err := r.client.Document(ctx, r.host, r.base.JoinPath("versions"), &reply); err != nil {
		return "", err
	}
	var newest *goversion.Version
	for _, module := range reply.Modules[:min(1, len(reply.Modules))] {
		for _, listed := range module.Versions {
			if v, err := goversion.NewVersion(listed.Version); err == nil && allowed.Check(v) && (newest == nil || v.GreaterThan(newest)) {
				newest = v
			}
		}
	}
	if newest == nil {
		return "", fault.DownloadFailed.Errorf("no version of %s matches %q: ask for one that is published", r.name, allowed)
	}
	return newest.Original(), nil
}

func (r *listing) download(ctx context.Context, version string) (subdir string, err error) {
	from := r.base.JoinPath(version, "download")
	request, err := r.client.Request(ctx, r.host, from)
	if err != nil {
		return "", err
	}
	location, err := r.downloader().Pointer(ctx, request)
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(location, "/") || strings.HasPrefix(location, "./") || strings.HasPrefix(location, "../") {
		if u, err := from.Parse(location); err == nil {
			location = u.String()
		}
	}
	a, err := parse(location)
	if err != nil {
		return "", err
	}
	if a.kind == local {
		return "", fault.DownloadFailed.Errorf("the registry points %s at a path on this machine", r.name)
	}
	if err := r.fetch(ctx, a); err != nil {
		return "", redact.New(redact.InURL(location)).Error(err)
	}
	note := r.name + " " + strings.TrimPrefix(version, "v") + " " + a.subdir
	return a.subdir, os.WriteFile(r.packageDir()+".registry", []byte(note), 0o600)
}
