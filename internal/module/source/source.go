// Package source fetches a module: from a directory, an archive, git or a registry.
//
// Terraform can do that too, but only with credentials in git's arguments, and
// without telling whether anything has changed.
package source

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

// Fetcher fetches for one deployment.
type Fetcher struct {
	// Dir is private, and keeps the last download.
	Dir string
	// Env is git's environment.
	Env map[string]string
	// Credentials maps a host, or the start of a URL, to a token or "user:password".
	Credentials map[string]string
	Registries  *cliconfig.Config
	Client      *http.Client
	OpenTofu    bool
}

// Module is a module on disk, not to be written to.
type Module struct {
	Dir string
	// Package is the download that holds Dir at Subdir, or empty.
	Package, Subdir string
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
		return localModule(a.location)
	}
	if err := f.fetch(ctx, a); err != nil {
		return Module{}, err
	}
	return f.module(a.subdir)
}

func (f Fetcher) fetch(ctx context.Context, a address) error {
	if a.kind == git {
		return f.fromGit(ctx, a)
	}
	return f.fromArchive(ctx, a)
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

func localModule(name string) (Module, error) {
	dir, err := filepath.Abs(name)
	if err == nil {
		// Terraform, too, takes ".." from where the directory really is.
		dir, err = filepath.EvalSymlinks(dir)
	}
	if errors.Is(err, os.ErrNotExist) {
		return Module{}, fault.Invalid.Errorf("there is no directory or archive %q: check the path, "+
			"or give a version if it is a registry address", redact.URL(name))
	}
	return Module{Dir: dir}, fault.Invalid.Wrap(err)
}

func (f Fetcher) packageDir() string { return filepath.Join(f.Dir, "source") }

func (f Fetcher) module(subdir string) (Module, error) {
	if subdir = filepath.Clean(filepath.FromSlash(strings.Trim(subdir, "/"))); !filepath.IsLocal(subdir) {
		return Module{}, fault.Invalid.Errorf("the subdirectory %q leads out of the package", subdir)
	}
	// A star stands for the one top directory that a release archive has.
	if rest, ok := strings.CutPrefix(subdir, "*"); ok {
		if tops, _ := os.ReadDir(f.packageDir()); len(tops) == 1 {
			subdir = tops[0].Name() + rest
		}
	}
	dir := filepath.Join(f.packageDir(), subdir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Module{}, fault.Invalid.Errorf("the package has no directory %q: check the part of the source after //", subdir)
	}
	return Module{Dir: dir, Package: f.packageDir(), Subdir: filepath.ToSlash(subdir)}, nil
}

// has reports whether the kept download is the one that stamp names.
func (f Fetcher) has(stamp ...string) bool {
	kept, _ := os.ReadFile(f.packageDir() + ".stamp")
	_, err := os.Stat(f.packageDir())
	return err == nil && string(kept) == digest.Of(stamp...)
}

// replace has fill make a new download. The stamp is written last.
func (f Fetcher) replace(fill func(dir string) error, stamp ...string) error {
	dir := f.packageDir()
	for _, name := range []string{dir + ".stamp", dir + ".registry", dir} {
		if err := os.RemoveAll(name); err != nil {
			return err
		}
	}
	if err := fill(dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return os.WriteFile(dir+".stamp", []byte(digest.Of(stamp...)), 0o600)
}

func (f Fetcher) downloader() *download.Client { return &download.Client{HTTP: f.Client} }

// prefixOf returns the start of the URLs that a key of Credentials is for.
func prefixOf(key string) string {
	if !strings.Contains(key, "://") {
		key = "https://" + key
	}
	return strings.TrimSuffix(key, "/") + "/"
}
