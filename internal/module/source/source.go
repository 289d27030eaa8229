// Package source fetches a module: from a directory, an archive, git or a registry.
//
// Terraform can do that too, but only with credentials in git's arguments, and
// without telling whether anything has changed.
package source

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

// Fetcher fetches for one deployment.
type Fetcher struct {
	// Dir is private, and keeps the last download.
	Dir string
	// Env is git's environment, and says where the netrc file is.
	Env map[string]string
	// Credentials maps a host, or the start of a URL, to a token or "user:password".
	Credentials map[string]string
	Registries  *cliconfig.Config
	Client      *http.Client
	OpenTofu    bool
	// Notify, if set, hears of retries, repairs and a registry's warnings.
	Notify func(ctx context.Context, format string, args ...any)
}

// Module is a module on disk, not to be written to.
type Module struct {
	// Dir has no link in its path.
	Dir string
	// Package is the download that holds Dir at Subdir, or empty. Link is Subdir as the address
	// spells it, if that goes through a link.
	Package, Subdir, Link string
	// Bound is the directory before "//" in the address of a local module, or empty.
	Bound string
	// Revision is a registry's version, or else git's commit, or empty.
	Revision string
}

// Fetch downloads only what has changed since the last call. A source with a
// version is a registry address, and one without never is: a mistyped directory
// must not turn into a stranger's module.
func (f Fetcher) Fetch(ctx context.Context, source, version string) (Module, error) {
	if version != "" {
		return f.fromRegistry(ctx, source, version)
	}
	a, err := parse(source)
	if err != nil {
		return Module{}, err
	}
	if a.kind == local && !isFile(a.location) {
		return localModule(a)
	}
	subdir, err := f.fetch(ctx, a, 0)
	if err != nil {
		return Module{}, err
	}
	return f.module(subdir)
}

// fetch makes the kept download the package at a, and returns where in it the
// module is. Hops counts the servers that have pointed on so far.
func (f Fetcher) fetch(ctx context.Context, a address, hops int) (subdir string, err error) {
	if a.kind == git {
		return a.subdir, f.fromGit(ctx, a)
	}
	next, err := f.fromArchive(ctx, a)
	if err != nil || next == nil {
		return a.subdir, err
	}
	subdir, err = f.follow(ctx, *next, hops)
	return path.Join(subdir, a.subdir), err
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

func localModule(a address) (module Module, err error) {
	// Terraform, too, takes ".." from where the directory really is.
	module.Dir, err = existingPath(a.location)
	if errors.Is(err, os.ErrNotExist) {
		return Module{}, fault.Invalid.Errorf("there is no directory or archive %q: check the path, "+
			"or give a version if it is a registry address", redact.URL(a.location))
	}
	if err == nil && a.bound != "" {
		module.Bound, err = existingPath(a.bound)
	}
	return module, fault.Invalid.Wrap(err)
}

func existingPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// module finds subdir in the kept download. It may be a pattern, as the name of
// a release archive's top directory changes with each version.
func (f Fetcher) module(subdir string) (Module, error) {
	subdir = path.Clean(strings.Trim(filepath.ToSlash(subdir), "/"))
	if !filepath.IsLocal(subdir) {
		return Module{}, fault.Invalid.Errorf("the subdirectory %q leads out of the package", subdir)
	}
	noDirectory := func(name string) bool {
		info, err := os.Stat(filepath.Join(f.packageDir(), name))
		return err != nil || !info.IsDir()
	}
	matches := []string{subdir}
	if noDirectory(subdir) {
		matches, _ = fs.Glob(os.DirFS(f.packageDir()), subdir) // a malformed pattern matches nothing
		matches = slices.DeleteFunc(matches, noDirectory)
	}
	switch len(matches) {
	case 0:
		return Module{}, fault.Invalid.Errorf("the package has no directory %q: check the part of the source after //", subdir)
	case 1:
		return f.moduleAt(matches[0])
	default:
		return Module{}, fault.Invalid.Errorf("the pattern %q matches both %s and %s: narrow the part of the source after //",
			subdir, matches[0], matches[1])
	}
}

// moduleAt follows a subdirectory that is a link, since ".." starts from where that leads.
func (f Fetcher) moduleAt(subdir string) (Module, error) {
	top, topErr := existingPath(f.packageDir())
	dir, dirErr := existingPath(filepath.Join(top, subdir))
	actual, relativeErr := filepath.Rel(top, dir)
	if err := errors.Join(topErr, dirErr, relativeErr); err != nil {
		return Module{}, err
	}
	if !filepath.IsLocal(actual) {
		return Module{}, fault.Invalid.Errorf("the subdirectory %q leads out of the package", subdir)
	}
	module := Module{Dir: dir, Package: top, Subdir: filepath.ToSlash(actual), Revision: f.revision()}
	if module.Subdir != subdir {
		module.Link = subdir
	}
	return module, nil
}

func (f Fetcher) downloader() *download.Client { return &download.Client{HTTP: f.Client} }

func (f Fetcher) notify(ctx context.Context, format string, args ...any) {
	if f.Notify != nil {
		f.Notify(ctx, format, args...)
	}
}

func (f Fetcher) onRetry(ctx context.Context) func(error) {
	return func(err error) { f.notify(ctx, "trying again: %v", err) }
}
