package install

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
)

// sharedDir is where Radius keeps the binary that its recipes share.
const sharedDir = ".terraform-global"

// localPaths lists where a binary may be, outside the store.
func (i *Installer) localPaths() []string {
	if i.cfg.From != "" && !pkgstore.StampOf(i.cfg.From).Mode.IsDir() {
		return []string{i.cfg.From}
	}
	if i.cfg.From == "" && i.onlyFrom {
		return nil
	}
	dir, name := cmp.Or(i.cfg.From, i.dir), i.product.executable()
	return []string{filepath.Join(dir, name), filepath.Join(dir, sharedDir, name)}
}

// findLocal returns the first local binary, or "". It is an error for
// Config.From to name none.
func (i *Installer) findLocal() (string, error) {
	paths := i.localPaths()
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path, nil
		}
	}
	if i.cfg.From != "" {
		return "", fault.NotReady.Errorf("there is no binary to adopt at %s", strings.Join(paths, " or "))
	}
	return "", nil
}

// orphanMarker finds an init container's claim that it has left a binary.
func (i *Installer) orphanMarker() string {
	if i.onlyFrom {
		return ""
	}
	markers := []string{filepath.Join(i.dir, ".terraform-source"), filepath.Join(i.dir, sharedDir, ".terraform-ready")}
	if n := slices.IndexFunc(markers, func(path string) bool { return pkgstore.StampOf(path) != pkgstore.Stamp{} }); n >= 0 {
		return markers[n]
	}
	return ""
}

// localBinary is a binary that was verified where it lies.
type localBinary struct {
	Binary
	stamp pkgstore.Stamp
}

// useInPlace serves a local binary that cannot be copied into the store.
func (c *call) useInPlace(ctx context.Context, s subject, path string) (Binary, error) {
	stamp := pkgstore.StampOf(path)
	known := c.local.Load()
	unchanged := known != nil && known.Path == path && known.stamp == stamp
	if unchanged && c.depth == pkgstore.Changed {
		return known.Binary, nil
	}
	if err := c.verifyBinary(ctx, path, path); err != nil {
		return Binary{}, err
	}
	sum, err := pkgstore.HashFile(ctx, path)
	if err != nil {
		return Binary{}, err
	}
	if unchanged && sum != known.SHA256 {
		return Binary{}, fault.CorruptBinary.Errorf("%s has changed: its SHA-256 is %s, not %s", path, sum, known.SHA256)
	}
	binary := Binary{c.cfg.Product, c.cfg.Version, path, sum}
	if !c.checkOnly {
		s.emit(ctx, Fallback, "using %s where it is, because %v", path, errUnwritable)
	}
	c.local.Store(&localBinary{binary, stamp})
	return binary, nil
}
