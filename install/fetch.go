package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/execformat"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/fetch/providersource"
)

// fetch brings one version of a provider into the store.
type fetch struct {
	*need
	subject
	lockedHashes []string
}

// accept holds a stored package to the lock file, which may be another module's
// than the one it was stored for.
func (f *fetch) accept(m *pkgstore.Marker) error {
	if len(m.Hashes) == 0 {
		return &pkgstore.DamageError{Path: f.stored.Entry(f.name, f.version).Dir, Problem: "has a marker without a hash"}
	}
	_, err := f.matchLock("the stored copy, from "+m.Origin+",", m.Hashes)
	return err
}

func (f *fetch) matchLock(shown string, hashes []string) (checked bool, err error) {
	if checked, err = providersource.Match(hashes, f.lockedHashes); err != nil {
		err = fault.CorruptProvider.Errorf("%s does not match the lock file: %s %w; if the package is right, "+
			"add its hashes with \"%s providers lock -platform=%s\"", shown, f.lockFile, err, f.product.command, pkgstore.Platform)
	}
	return checked, err
}

// obtainable spares an offline caller the lock, which it may be unable to take.
func (f *fetch) obtainable(ctx context.Context) error {
	sources, err := f.sources()
	if err != nil || !f.cfg.Offline {
		return err
	}
	for _, source := range sources {
		if packages, err := source.Locate(ctx, f.address, f.version); len(packages) > 0 || err != nil {
			return nil
		}
	}
	return f.notFound(sources, "for "+pkgstore.Platform)
}

// fill tries each copy at each source, once, until one passes every check.
func (f *fetch) fill(ctx context.Context, w *pkgstore.Writer, stored *pkgstore.Marker) error {
	sources, err := f.sources()
	if err != nil {
		return err
	}
	var failures []error
	for _, source := range sources {
		packages, err := source.Locate(ctx, f.address, f.version)
		if err != nil {
			failures = append(failures, err)
		}
		for _, p := range packages {
			err := f.try(ctx, w, p, stored)
			if err == nil {
				for _, failure := range failures {
					f.emit(ctx, Fallback, "a source was passed over: %v", failure)
				}
			}
			if err == nil || ctx.Err() != nil || fault.Of(err) == fault.Failed { // no source can fix our disk
				return err
			}
			failures = append(failures, err)
		}
	}
	if stored != nil && len(failures) == 0 {
		return f.accept(stored)
	}
	if len(failures) == 0 {
		return f.notFound(sources, "for "+pkgstore.Platform)
	}
	return worst(failures)
}

func (f *fetch) try(ctx context.Context, w *pkgstore.Writer, p providersource.Package, stored *pkgstore.Marker) error {
	if stored != nil && len(stored.Hashes) > 1 {
		if same, err := providersource.Match(stored.Hashes, p.Hashes); same && err == nil {
			return f.accept(stored) // a download would bring the same bytes
		}
	}
	stage, err := w.Stage()
	if err != nil {
		return err
	}
	unpacked, err := p.Unpack(ctx, f.client, f.watch(ctx), stage)
	if err != nil {
		return err
	}
	marker, err := f.verify(ctx, p, unpacked, stage.Dir)
	if err != nil {
		return err
	}
	if stored != nil && stored.Hashes[0] == marker.Hashes[0] {
		amended := *stored // the same files, now known by more hashes
		amended.Hashes = append(slices.Clone(stored.Hashes), slices.DeleteFunc(marker.Hashes, func(hash string) bool {
			return slices.Contains(stored.Hashes, hash)
		})...)
		amended.Vouched = stored.Vouched || marker.Vouched
		return w.Amend(amended)
	}
	if stored != nil {
		f.emit(ctx, Repairing, "the stored copy (%s) is quarantined in favour of the one in %s", stored.Hashes[0], p)
	}
	if err := w.Publish(stage, marker); err != nil {
		return err
	}
	if p.Caveat != "" {
		f.emit(ctx, Fallback, "%s", p.Caveat)
	}
	if marker.Vouched {
		f.emit(ctx, Installed, "installed from %s", p)
	} else {
		f.emit(ctx, Installed, "installed from %s; neither that source nor a lock file gives a checksum for it", p)
	}
	return nil
}

// verify looks at the format first, since that names damage best, and starts the
// provider last, once its hashes are known to be right.
func (f *fetch) verify(ctx context.Context, p providersource.Package, u providersource.Unpacked, dir string) (pkgstore.Marker, error) {
	var none pkgstore.Marker
	file, ok := u.Executable(f.address.Type)
	if !ok {
		return none, fault.CorruptProvider.Errorf("%s holds no file named terraform-provider-%s", p, f.address.Type)
	}
	path, shown := filepath.Join(dir, file.Name), fmt.Sprintf("%s in %s", file.Name, p)
	if err := execformat.Check(path, runtime.GOOS, runtime.GOARCH); err != nil && !errors.Is(err, execformat.ErrScript) {
		return none, fault.CorruptProvider.Errorf("%s %w", shown, err)
	}
	bySource, err := providersource.Match(u.Hashes, p.Hashes)
	if err != nil {
		return none, fault.CorruptProvider.Errorf("%s has the wrong checksum: its source %w", p, err)
	}
	byLock, err := f.matchLock(p.String(), u.Hashes)
	if err != nil {
		return none, err
	}
	if err := makeExecutable(ctx, f.subject, path, shown, file); err != nil {
		return none, err
	}
	if err := startProvider(ctx, path); err != nil {
		return none, fault.CorruptProvider.Errorf("%s %w", shown, err)
	}
	return pkgstore.Marker{
		Origin: p.String(), Executable: file.Name, Hashes: u.Hashes, Vouched: bySource || byLock, Files: manifest(u.Files...),
	}, nil
}

// compareWithSource replaces a package whose source has changed. Without a
// checksum, that is the only way to shed damage that came from the source.
func (f *fetch) compareWithSource(ctx context.Context, j job, stored *pkgstore.Marker) (*pkgstore.Marker, error) {
	w, err := j.entry.Lock(ctx)
	if err == nil {
		current, _ := j.entry.Inspect(ctx, pkgstore.Changed)
		err = f.fill(ctx, w, current)
		w.Unlock()
	}
	if err != nil && ctx.Err() == nil {
		f.emit(ctx, Fallback, "the stored copy is kept, but could not be compared with its source: %v", err)
	}
	marker, err := j.inspect(ctx, pkgstore.Changed)
	if err != nil {
		return nil, f.explain(ctx, j, err)
	}
	f.changed = f.changed || marker.Hashes[0] != stored.Hashes[0]
	return marker, nil
}
