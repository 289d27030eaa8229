package recording

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
)

// Storage keeps one deployment's items by name. The root package's Stash describes the methods.
type Storage interface {
	Put(ctx context.Context, name string, data []byte) error
	Get(ctx context.Context, name string) ([]byte, error)
	List(ctx context.Context) ([]string, error)
	Delete(ctx context.Context, name string) error
}

// Dir is a [Storage] of private files. The directory exists only while it holds any.
type Dir string

// Path returns the path of an item's file.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Put implements [Storage].
func (d Dir) Put(_ context.Context, name string, data []byte) error {
	err := atomicfile.Write(d.Path(name), data, 0o600)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	atomicfile.SyncDir(filepath.Dir(string(d)))
	return atomicfile.Write(d.Path(name), data, 0o600)
}

// Get implements [Storage].
func (d Dir) Get(_ context.Context, name string) ([]byte, error) { return os.ReadFile(d.Path(name)) }

// List implements [Storage].
func (d Dir) List(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		// A write that was cut off leaves ".NAME.123". It is listed so that it goes with its run.
		names = append(names, strings.TrimPrefix(entry.Name(), "."))
	}
	return names, err
}

// Delete implements [Storage].
func (d Dir) Delete(_ context.Context, name string) error {
	for _, file := range []string{name, "." + name} {
		if err := os.Remove(d.Path(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_ = os.Remove(string(d)) // This fails, as it should, while the directory holds more.
	return nil
}
