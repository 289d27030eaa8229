package pkgstore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
)

// Use keeps Prune away from the package until release is called. The package
// may have gone just before, so inspect it afterwards.
func (e *Entry) Use(ctx context.Context) (release func(), err error) {
	lock := e.aside(locksDir, ".use")
	if StampOf(lock) == (Stamp{}) {
		if err := e.prepare(); ReadOnly(err) {
			return func() {}, nil // a copy without its hidden files, which nobody prunes
		} else if err != nil {
			return nil, err
		}
	}
	unlock, err := filelock.RLock(ctx, lock, fileMode)
	if err != nil {
		return nil, err
	}
	return func() { e.touch(); unlock() }, nil
}

// NoteUse records, where it can, that the package is wanted. It writes at most
// once a minute, and costs nothing in between.
func (e *Entry) NoteUse() {
	now := time.Now().Unix()
	if last := e.noted.Load(); now-last >= 60 && e.noted.CompareAndSwap(last, now) {
		e.touch()
	}
}

func (e *Entry) touch() {
	now := time.Now()
	_ = os.Chtimes(e.aside(locksDir, ".use"), now, now)
}

// Pruned is a package that Prune removed.
type Pruned struct {
	Name, Version, Dir string
	Size               int64
}

// Prune removes the packages that nobody holds and nobody has used since
// cutoff, and what killed writers left. Names have depth path elements.
func (s *Store) Prune(ctx context.Context, depth int, cutoff time.Time, dryRun bool) ([]Pruned, error) {
	if err := s.checkFormat(); err != nil {
		return nil, err
	}
	// A killed writer can leave files without a marker, and damage the reverse.
	places, err := fs.Glob(os.DirFS(s.root), strings.Repeat("[^.]*/", depth+1)+"[^.]*_*")
	if err != nil {
		return nil, err
	}
	for i, place := range places {
		places[i] = strings.TrimSuffix(place, ".json")
	}
	slices.Sort(places)
	var pruned []Pruned
	for _, place := range slices.Compact(places) {
		if ctx.Err() != nil {
			return pruned, ctx.Err()
		}
		name, version, platform := path.Dir(path.Dir(place)), path.Base(path.Dir(place)), path.Base(place)
		if host, rest, ok := strings.Cut(name, "/"); ok {
			name = strings.ReplaceAll(host, "_", ":") + "/" + rest
		}
		e := s.newEntry(name, version, platform)
		size := sizeOf(e.Dir)
		removed, removeErr := e.removeIfIdle(cutoff, dryRun)
		if removed {
			pruned = append(pruned, Pruned{name, version, e.Dir, size})
		}
		err = errors.Join(err, removeErr)
	}
	if !dryRun {
		err = errors.Join(err, s.sweep(stagingDir, time.Now()), s.sweep(quarantineDir, cutoff))
	}
	return pruned, err
}

func (e *Entry) removeIfIdle(cutoff time.Time, dryRun bool) (bool, error) {
	if _, err := e.readMarker(); fault.Of(err) == fault.Invalid {
		return false, err
	}
	use := e.aside(locksDir, ".use")
	if StampOf(use) == (Stamp{}) {
		return false, nil // not put here by a store: a mirror's own files, perhaps
	}
	release, err := filelock.TryLock(use, fileMode)
	if release == nil {
		return false, err
	}
	defer release()
	if idle := StampOf(use).Modified <= cutoff.UnixNano(); !idle || dryRun {
		return idle, nil
	}
	w, err := e.tryLock()
	if w == nil {
		return false, err
	}
	defer w.Unlock()
	if err := w.removeMarker(); err != nil {
		return false, err
	}
	if err := patiently(func() error { return os.RemoveAll(e.Dir) }); err != nil {
		return false, err
	}
	_ = os.Remove(filepath.Dir(e.Dir)) // unless it holds another platform
	return true, nil
}

// sweep clears what is older than cutoff from an area, unless its writer is at work.
func (s *Store) sweep(area string, cutoff time.Time) error {
	items, _ := os.ReadDir(filepath.Join(s.root, area))
	var errs error
	for _, item := range items {
		target := filepath.Join(s.root, area, item.Name())
		if stamp := StampOf(target); max(stamp.Modified, stamp.Changed) > cutoff.UnixNano() {
			continue
		}
		unlock, err := filelock.TryLock(filepath.Join(s.root, locksDir, strings.TrimSuffix(item.Name(), ".txt")+".write"), fileMode)
		if unlock != nil {
			_ = os.RemoveAll(target) // on Windows a program in it may still run; the next sweep gets it
			unlock()
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += StampOf(path).Size
		}
		return nil
	})
	return size
}
