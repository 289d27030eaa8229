package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/archive"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/fetch/release"
)

// Binary is a verified Terraform or OpenTofu.
type Binary struct {
	Product Product
	Version string
	// Path is absolute.
	Path string
	// SHA256 is that of the executable, in hexadecimal.
	SHA256 string
}

// Binary returns the pinned binary, first installing or repairing it if need
// be. It looks in the store, then at Config.From or for a binary that an init
// container left in the directory, and last at the release site.
//
// When the binary is ready the call costs three stats, so make it before every run.
func (i *Installer) Binary(ctx context.Context) (Binary, error) {
	return (&call{Installer: i}).binary(ctx)
}

// Check is like Binary, but never writes or downloads: it names damage instead
// of repairing it. It returns a local binary that Binary would adopt where it is.
func (i *Installer) Check(ctx context.Context) (Binary, error) {
	return (&call{Installer: i, checkOnly: true}).binary(ctx)
}

func (c *call) binary(ctx context.Context) (Binary, error) {
	j := job{
		subject:    subject{string(c.cfg.Product), c.cfg.Version, c.cfg.OnEvent},
		entry:      c.binaries.Entry(string(c.cfg.Product), c.cfg.Version),
		corrupt:    fault.CorruptBinary,
		obtainable: c.binaryObtainable,
	}
	j.fill = func(ctx context.Context, w *pkgstore.Writer, _ *pkgstore.Marker) error {
		return c.fillBinary(ctx, j.subject, w)
	}
	marker, err := c.ensure(ctx, j)
	if err == nil {
		path := filepath.Join(j.entry.Dir, marker.Executable)
		return Binary{c.cfg.Product, c.cfg.Version, path, marker.Files[marker.Executable].SHA256}, nil
	}
	if !errors.Is(err, errUnwritable) && (!c.checkOnly || fault.Of(err) != fault.NotReady) {
		return Binary{}, err
	}
	path, searchErr := c.findLocal()
	switch {
	case path != "":
		binary, err := c.useInPlace(ctx, j.subject, path)
		if err != nil {
			return Binary{}, c.explain(ctx, j, err)
		}
		return binary, nil
	case searchErr != nil:
		return Binary{}, fmt.Errorf("%w; %w", err, searchErr)
	case len(c.localPaths()) == 0:
		return Binary{}, err
	default:
		return Binary{}, fmt.Errorf("%w (also looked at %s)", err, strings.Join(c.localPaths(), ", "))
	}
}

func (c *call) binaryObtainable() error {
	path, err := c.findLocal()
	if path == "" && err == nil && c.cfg.Offline {
		stored := filepath.Join(c.binaries.Entry(string(c.cfg.Product), c.cfg.Version).Dir, c.product.executable())
		return fault.NotReady.Errorf("it is not installed, and downloads are off; looked at %s: run tfsafe install on this directory, or name a local binary in From (--from)",
			strings.Join(append([]string{stored}, c.localPaths()...), ", "))
	}
	return err
}

func (c *call) fillBinary(ctx context.Context, s subject, w *pkgstore.Writer) error {
	if err := c.binaryObtainable(); err != nil {
		return err
	}
	if path, _ := c.findLocal(); path != "" {
		err := c.adopt(ctx, s, w, path)
		if fault.Of(err) != fault.CorruptBinary || c.cfg.From != "" || c.cfg.Offline {
			return err
		}
		s.emit(ctx, Fallback, "downloading, because %v", err)
	} else if marker := c.orphanMarker(); marker != "" {
		s.emit(ctx, Fallback, "downloading, because there is no binary beside %s", marker)
	}
	return c.downloadBinary(ctx, s, w)
}

// adopt stores a copy, so that a later change to the original changes nothing.
func (c *call) adopt(ctx context.Context, s subject, w *pkgstore.Writer, path string) error {
	// A wrong binary is met on every try, so find it out before copying.
	if pkgstore.Executable(pkgstore.StampOf(path).Mode) {
		if err := c.verifyBinary(ctx, path, path); fault.Of(err) == fault.VersionMismatch {
			return err
		}
	}
	stage, err := w.Stage()
	if err != nil {
		return err
	}
	files, err := archive.CopyFile(ctx, path, stage.Dir, c.product.executable())
	if archive.IsBad(err) {
		return fault.CorruptBinary.Errorf("%s %w", path, err)
	} else if err != nil {
		return err
	}
	if len(files) != 1 {
		return fault.CorruptBinary.Errorf("%s is no longer a file", path)
	}
	return c.publishBinary(ctx, s, w, stage, files[0], path, false)
}

func (c *call) downloadBinary(ctx context.Context, s subject, w *pkgstore.Writer) error {
	cli, err := c.cliConfig()
	if err != nil {
		return err
	}
	site := release.Site{Client: c.client, Request: s.watch(ctx), Keys: c.keys}
	site.URL = c.site
	if c.cfg.Mirror != "" {
		if site.Token, err = cli.Token(ctx, c.site.Host); err != nil {
			return fault.DownloadFailed.Wrap(err)
		}
	}
	archives, err := c.product.find(site, ctx, c.cfg.Version)
	if err != nil {
		return err
	}
	stage, err := w.Stage()
	if err != nil {
		return err
	}
	file, origin, err := site.Unpack(ctx, archives, stage.Archive, stage.Dir, c.product.executable())
	if err != nil {
		return err
	}
	return c.publishBinary(ctx, s, w, stage, file, origin, true)
}

func (c *call) publishBinary(ctx context.Context, s subject, w *pkgstore.Writer, stage pkgstore.Stage, file archive.File, origin string, signed bool) error {
	path, shown := filepath.Join(stage.Dir, file.Name), origin
	if signed {
		shown = file.Name + " in " + origin
	}
	if err := makeExecutable(ctx, s, path, shown, file); err != nil {
		return err
	}
	if err := c.verifyBinary(ctx, path, shown); err != nil {
		return err
	}
	err := w.Publish(stage, pkgstore.Marker{Origin: origin, Executable: file.Name, Vouched: signed, Files: manifest(file)})
	if err == nil {
		s.emit(ctx, Installed, "installed from %s", origin)
	}
	return err
}

// makeExecutable restores what many ways of copying and zipping lose.
func makeExecutable(ctx context.Context, s subject, path, shown string, file archive.File) error {
	if file.Executable || pkgstore.Executable(0) {
		return nil
	}
	s.emit(ctx, Repairing, "%s has no execute bit; setting it on the stored copy", shown)
	return os.Chmod(path, 0o755)
}

func manifest(files ...archive.File) map[string]pkgstore.File {
	m := make(map[string]pkgstore.File, len(files))
	for _, file := range files {
		m[file.Name] = pkgstore.File{Size: file.Size, SHA256: file.SHA256}
	}
	return m
}
