package pkgstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/tfsafe/tfsafe/internal/fetch/execformat"
)

// ErrAbsent means that a package has no marker.
var ErrAbsent = errors.New("not in the store")

// DamageError is a difference between a package and its marker.
type DamageError struct {
	Path    string
	Problem string
	// OnlyMode is set if the content is right and the execute bit is all that is wrong.
	OnlyMode bool
}

func (d *DamageError) Error() string { return d.Path + " " + d.Problem }

// Depth is how much Inspect takes on trust.
type Depth int

const (
	// Changed hashes only the files whose stamps have changed.
	Changed Depth = iota
	// Everything hashes every file.
	Everything
)

// verdict is the result of an inspection, good while no stamp changes. Being in
// memory, it also serves a store whose markers cannot be brought up to date.
type verdict struct {
	marker      *Marker
	markerStamp Stamp
	stamps      map[string]Stamp
	damage      error
	restamped   bool
}

// Inspect returns the marker of a package that matches it, or else ErrAbsent
// or a *DamageError. It never writes. When nothing has changed since the last call
// it costs one stat for the marker and for each file and directory.
func (e *Entry) Inspect(ctx context.Context, depth Depth) (*Marker, error) {
	v, err := e.verdict(ctx, depth)
	switch {
	case err != nil:
		return nil, err
	case v.damage != nil:
		return nil, v.damage
	default:
		return v.marker, nil
	}
}

func (e *Entry) verdict(ctx context.Context, depth Depth) (*verdict, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	markerStamp := StampOf(e.markerPath())
	if v := e.seen; v != nil && depth == Changed && v.markerStamp == markerStamp && e.unchanged(v.stamps) {
		return v, nil
	}
	if err := e.store.checkFormat(); err != nil {
		return nil, err
	}
	marker, err := e.readMarker()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, ErrAbsent
	} else if err != nil {
		return nil, err
	}
	// Stamps are taken first, so that a write during hashing shows next time.
	v := &verdict{marker: marker, markerStamp: markerStamp}
	if v.stamps, err = e.survey(); err != nil {
		return nil, err
	}
	if e.seen != nil && e.seen.damage != nil {
		depth = Everything // the marker's stamps may have missed that damage
	}
	v.damage = e.compare(ctx, marker, v.stamps, depth)
	if _, ok := errors.AsType[*DamageError](v.damage); v.damage != nil && !ok {
		return nil, v.damage
	}
	e.seen = v
	return v, nil
}

func (e *Entry) unchanged(stamps map[string]Stamp) bool {
	for name, want := range stamps {
		if StampOf(e.path(name)) != want {
			return false
		}
	}
	return true
}

// survey stamps everything in the package. A directory's stamp shows a new file.
func (e *Entry) survey() (map[string]Stamp, error) {
	stamps := map[string]Stamp{".": {}}
	err := fs.WalkDir(os.DirFS(e.Dir), ".", func(name string, _ fs.DirEntry, err error) error {
		stamps[name] = StampOf(e.path(name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil
		}
		return err
	})
	return stamps, err
}

func (e *Entry) compare(ctx context.Context, m *Marker, stamps map[string]Stamp, depth Depth) error {
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		got, want, problem := stamps[name], m.Files[name], ""
		switch {
		case got == Stamp{} || !got.Mode.IsRegular():
			return &DamageError{Path: e.path(name), Problem: "is missing"}
		case got.Size != want.Size:
			problem = fmt.Sprintf("has %d bytes, not %d", got.Size, want.Size)
			if got.Size < want.Size {
				problem = "is cut short: it " + problem
			}
		case depth == Everything || got != m.Stamps[name]:
			sum, err := HashFile(ctx, e.path(name))
			if errors.Is(err, syscall.EIO) || errors.Is(err, fs.ErrNotExist) {
				problem = "cannot be read: " + err.Error()
			} else if err != nil {
				return err
			} else if sum != want.SHA256 {
				problem = "has changed: its SHA-256 is " + sum + ", not " + want.SHA256
			}
		}
		if problem != "" {
			return e.diagnose(m, name, problem)
		}
	}
	for name, got := range stamps {
		// Finder and NFS leave hidden files, which Terraform never runs.
		if _, ok := m.Files[name]; !ok && !got.Mode.IsDir() && filepath.Base(name)[0] != '.' {
			return &DamageError{Path: e.path(name), Problem: "is not part of the package"}
		}
	}
	if !Executable(stamps[m.Executable].Mode) {
		return &DamageError{Path: e.path(m.Executable), Problem: "has no execute bit", OnlyMode: true}
	}
	return nil
}

// diagnose prefers what an executable's headers show: "is for arm64".
func (e *Entry) diagnose(m *Marker, name, problem string) *DamageError {
	if name == m.Executable {
		err := execformat.Check(e.path(name), runtime.GOOS, runtime.GOARCH)
		if found, ok := errors.AsType[*execformat.Error](err); ok && !errors.Is(err, execformat.ErrScript) {
			problem = found.Problem
		}
	}
	return &DamageError{Path: e.path(name), Problem: problem}
}

// Executable reports whether a file of this mode can be started.
func Executable(mode fs.FileMode) bool { return runtime.GOOS == "windows" || mode&0o100 != 0 }

// HashFile returns a file's SHA-256 in hexadecimal.
func HashFile(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash, buffer := sha256.New(), make([]byte, 256<<10)
	for ctx.Err() == nil {
		n, err := io.CopyBuffer(hash, io.LimitReader(file, 16<<20), buffer)
		if err != nil || n == 0 {
			return hex.EncodeToString(hash.Sum(nil)), err
		}
	}
	return "", ctx.Err()
}
