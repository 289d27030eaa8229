package pkgstore

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
)

// Writer is the right to change one package, which one process has at a time.
type Writer struct {
	*Entry
	unlock func()
}

// ReadOnly reports whether err came from a store that this process cannot write to.
func ReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// Full reports whether err came from a volume, or a quota, with no room left.
func Full(err error) bool {
	const windowsDiskFull = syscall.Errno(112)
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || (runtime.GOOS == "windows" && errors.Is(err, windowsDiskFull))
}

// Lock waits for the right to change the package.
func (e *Entry) Lock(ctx context.Context) (*Writer, error) {
	if err := e.prepare(); err != nil {
		return nil, err
	}
	unlock, err := filelock.Lock(ctx, e.aside(locksDir, ".write"), fileMode)
	if err != nil {
		return nil, err
	}
	return e.writer(unlock), nil
}

// tryLock returns nil if another process is at work.
func (e *Entry) tryLock() (*Writer, error) {
	if err := e.prepare(); err != nil {
		return nil, err
	}
	unlock, err := filelock.TryLock(e.aside(locksDir, ".write"), fileMode)
	if unlock == nil {
		return nil, err
	}
	return e.writer(unlock), nil
}

func (e *Entry) writer(unlock func()) *Writer {
	// A writer that was killed may have been writing the marker.
	siblings, _ := os.ReadDir(filepath.Dir(e.Dir))
	for _, sibling := range siblings {
		if debris, _ := filepath.Match("."+filepath.Base(e.markerPath())+".*", sibling.Name()); debris {
			_ = os.Remove(filepath.Join(filepath.Dir(e.Dir), sibling.Name()))
		}
	}
	return &Writer{e, unlock}
}

func (e *Entry) prepare() error {
	root := e.store.root
	if err := e.store.checkFormat(); err != nil {
		return err
	}
	if err := MakeDirs(filepath.Join(root, locksDir)); err != nil {
		return err
	}
	if file := filepath.Join(root, formatFile); StampOf(file).Size == 0 {
		// Processes race to write it, and on Windows the losers get an error.
		if err := atomicfile.Write(file, []byte(strconv.Itoa(format)+"\n"), fileMode); err != nil && StampOf(file).Size == 0 {
			return err
		}
	}
	// Both locks exist before the package does, for users who cannot create them.
	for _, lock := range []string{e.aside(locksDir, ".write"), e.aside(locksDir, ".use")} {
		if StampOf(lock).Mode&fileMode == fileMode {
			continue
		}
		file, err := os.OpenFile(lock, os.O_CREATE|os.O_RDONLY, fileMode)
		if err != nil {
			return err
		}
		_ = file.Close()
		_ = os.Chmod(lock, fileMode)
	}
	return nil
}

// Unlock removes whatever is staged, and lets the next writer in.
func (w *Writer) Unlock() {
	_ = os.RemoveAll(w.aside(stagingDir, ""))
	w.unlock()
}

// Stage is an empty place on the store's own volume.
type Stage struct {
	// Dir, which does not exist yet, is for the package's files.
	Dir string
	// Archive is a path for a download.
	Archive string
}

// Stage clears the staging area, where a killed writer may have left files.
func (w *Writer) Stage() (Stage, error) {
	area := w.aside(stagingDir, "")
	// Windows cannot delete a program that the killed writer had started and that
	// still runs. The new stage has a name of its own, so that is no obstacle.
	_ = os.RemoveAll(area)
	if err := MakeDirs(area); err != nil {
		return Stage{}, err
	}
	dir, err := os.MkdirTemp(area, "")
	openUp(dir)
	return Stage{Dir: filepath.Join(dir, "files"), Archive: filepath.Join(dir, "archive")}, err
}

// Publish moves the staged files into place, and then writes their marker. A
// package that is there already is set aside, so that no file in use is rewritten.
func (w *Writer) Publish(stage Stage, m Marker) error {
	if err := settle(stage.Dir); err != nil {
		return err
	}
	if err := w.Quarantine(""); err != nil {
		return err
	}
	err := patiently(func() error {
		if err := MakeDirs(filepath.Dir(w.Dir)); err != nil {
			return err
		}
		return os.Rename(stage.Dir, w.Dir)
	})
	if err != nil {
		return err
	}
	atomicfile.SyncDir(filepath.Dir(w.Dir))
	if m.Stamps, err = w.survey(); err == nil {
		err = w.writeMarker(m)
	}
	if err != nil {
		_ = os.RemoveAll(w.Dir)
		return err
	}
	_ = os.Remove(w.aside(quarantineDir, ".txt"))
	w.touch()
	w.turn <- struct{}{}
	w.seen = nil
	<-w.turn
	return nil
}

// settle makes files durable and readable by all. It also dates them back: the
// clock of a file system is coarse, and a write in the same tick must still show.
func settle(dir string) error {
	past := time.Now().Add(-3 * time.Second)
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		_ = os.Chtimes(path, past, past)
		if entry.IsDir() {
			openUp(path)
			atomicfile.SyncDir(path)
			return nil
		}
		mode, access := fs.FileMode(fileMode), os.O_RDONLY // a file open for writing cannot be started
		if StampOf(path).Mode&0o111 != 0 {
			mode = execMode
		}
		if runtime.GOOS == "windows" {
			access = os.O_RDWR // needed there to sync
		}
		_ = os.Chmod(path, mode)
		return patiently(func() error {
			file, err := os.OpenFile(path, access, 0)
			if err != nil {
				return err
			}
			return errors.Join(file.Sync(), file.Close())
		})
	})
}

// Amend replaces the marker of a package that has just passed inspection.
func (w *Writer) Amend(m Marker) error { return w.writeMarker(m) }

// RestoreMode gives the executable its execute bit back.
func (w *Writer) RestoreMode(d *DamageError) error { return os.Chmod(d.Path, execMode) }

// Quarantine takes the package out of use. It keeps the files, in place of the
// last ones set aside, and the problem for LastDamage.
func (w *Writer) Quarantine(problem string) error {
	if err := w.removeMarker(); err != nil {
		return err
	}
	area := w.aside(quarantineDir, "")
	if problem != "" && MakeDirs(filepath.Dir(area)) == nil {
		_ = atomicfile.Write(area+".txt", []byte(problem), fileMode)
	}
	if _, err := os.Lstat(w.Dir); err != nil {
		return nil
	}
	if MakeDirs(filepath.Dir(area)) == nil && os.RemoveAll(area) == nil && os.Rename(w.Dir, area) == nil {
		return nil
	}
	// A full disk, or an overlay file system, cannot move the directory.
	return patiently(func() error { return os.RemoveAll(w.Dir) })
}

func (w *Writer) removeMarker() error {
	err := patiently(func() error { return os.Remove(w.markerPath()) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	atomicfile.SyncDir(filepath.Dir(w.Dir))
	return err
}

// DropQuarantined deletes the files that were set aside, and reports whether
// there were any.
func (w *Writer) DropQuarantined() bool {
	area := w.aside(quarantineDir, "")
	return StampOf(area) != Stamp{} && os.RemoveAll(area) == nil
}

// LastDamage says why an absent package was quarantined, or returns "".
func (e *Entry) LastDamage() string {
	text, _ := os.ReadFile(e.aside(quarantineDir, ".txt"))
	return string(text)
}

// Restamp records in the marker what the last inspection hashed, so that the
// next process need not. It tries once, since the store may be read-only.
func (e *Entry) Restamp() {
	e.turn <- struct{}{}
	v := e.seen
	due := v != nil && v.damage == nil && !v.restamped && !maps.Equal(v.stamps, v.marker.Stamps)
	if due {
		v.restamped = true
	}
	<-e.turn
	if !due {
		return
	}
	w, _ := e.tryLock()
	if w == nil {
		return
	}
	defer w.Unlock()
	if StampOf(e.markerPath()) == v.markerStamp {
		m := *v.marker
		m.Stamps = v.stamps
		_ = e.writeMarker(m)
	}
}

// patiently retries on Windows, where scanners and readers hold files for a moment.
func patiently(change func() error) error {
	err := change()
	for tries := 0; runtime.GOOS == "windows" && err != nil && !errors.Is(err, fs.ErrNotExist) && tries < 40; tries++ {
		time.Sleep(50 * time.Millisecond)
		err = change()
	}
	return err
}

// Busy reports whether a writer may be filling the package, without locking.
func (e *Entry) Busy() bool { return StampOf(e.aside(stagingDir, "")) != Stamp{} }
