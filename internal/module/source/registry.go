package source

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	goversion "github.com/hashicorp/go-version"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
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
	full := source
	if location, _ := splitSubdir(source); strings.Count(location, "/") == 2 {
		full = tfconfig.DefaultRegistry(f.OpenTofu) + "/" + source
	}
	module, err := tfaddr.ParseModuleSource(full)
	if err != nil {
		return Module{}, fault.Invalid.Errorf("a version is for a registry address such as namespace/name/system, "+
			"which %q is not: leave it out, and use ?ref= for git", redact.URL(source))
	}
	allowed, err := goversion.NewConstraint(constraint)
	if err != nil {
		return Module{}, fault.Invalid.Errorf(`the module's version must be like "1.2.0" or "~> 1.2": %w`, err)
	}
	// A published version does not change, so an exact one needs no request.
	subdir, ok := f.hasRelease(ctx, module.Package.String(), strings.TrimLeft(constraint, "=v "))
	if !ok {
		if subdir, err = f.fetchNewest(ctx, module.Package, allowed); err != nil {
			return Module{}, err
		}
	}
	return f.module(path.Join(subdir, module.Subdir))
}

func (f Fetcher) fetchNewest(ctx context.Context, pkg tfaddr.ModulePackage, allowed goversion.Constraints) (subdir string, err error) {
	l := listing{Fetcher: f, host: pkg.Host.String(), name: pkg.String()}
	l.client = registry.Client{Downloader: f.downloader(), Config: f.Registries, OnRetry: f.onRetry(ctx)}
	service, err := l.client.Discover(ctx, l.host, registry.Modules)
	if err != nil {
		return "", err
	}
	l.base = service.JoinPath(pkg.Namespace, pkg.Name, pkg.TargetSystem)
	version, err := l.newest(ctx, allowed)
	if err != nil {
		return "", err
	}
	if subdir, ok := f.hasRelease(ctx, l.name, version); ok {
		return subdir, nil
	}
	location, err := l.locate(ctx, version)
	if err != nil {
		return "", err
	}
	if subdir, err = f.follow(ctx, location, 0); err != nil {
		return "", err
	}
	return subdir, f.noteRelease(ctx, l.name, version, subdir)
}

// newest returns a version as Terraform asks for it: in three parts, without a v.
func (l listing) newest(ctx context.Context, allowed goversion.Constraints) (string, error) {
	var reply struct {
		Modules  []struct{ Versions []struct{ Version string } }
		Warnings []string
	}
	found, err := l.client.Document(ctx, l.host, l.base.JoinPath("versions"), &reply)
	if err != nil {
		return "", err
	}
	if found == nil || len(reply.Modules) == 0 {
		return "", fault.DownloadFailed.Errorf("the registry has no module %s: check the address, and the token if it is private", l.name)
	}
	for _, warning := range reply.Warnings {
		l.notify(ctx, "%s: its registry warns: %s", l.name, warning)
	}
	var newest *goversion.Version
	for _, listed := range reply.Modules[0].Versions {
		if v, err := goversion.NewVersion(listed.Version); err == nil && allows(allowed, v) && (newest == nil || v.GreaterThan(newest)) {
			newest = v
		}
	}
	if newest == nil {
		return "", fault.DownloadFailed.Errorf("no version of %s matches %q: ask for one that is published", l.name, allowed)
	}
	return newest.String(), nil
}

// allows takes a prerelease only if a constraint names it exactly, as Terraform does.
func allows(constraints goversion.Constraints, v *goversion.Version) bool {
	named := slices.ContainsFunc(constraints, func(c *goversion.Constraint) bool {
		exact, err := goversion.NewVersion(strings.Trim(c.String(), "= "))
		return err == nil && exact.Equal(v)
	})
	return constraints.Check(v) && (v.Prerelease() == "" || named)
}

// locate asks where a version's package is. Terraform's registries answer in a
// header, and OpenTofu's in a JSON body.
func (l listing) locate(ctx context.Context, version string) (pointer, error) {
	p := pointer{from: l.base.JoinPath(version, "download")}
	request, err := l.client.Request(ctx, l.host, p.from)
	if err != nil {
		return p, err
	}
	request.OnHeader = func(header http.Header) { p.to = header.Get(pointerHeader) }
	text, _, err := l.downloader().Document(ctx, request)
	if err != nil {
		return p, err
	}
	var body struct{ Location string }
	_ = json.Unmarshal(text, &body) // there may be none
	if l.OpenTofu || p.to == "" {
		p.to = cmp.Or(body.Location, p.to)
	}
	if p.to == "" {
		return p, fault.DownloadFailed.Errorf("%s does not say where the module is", download.Display(p.from))
	}
	return p, nil
}
