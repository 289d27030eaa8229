// Package workcopy keeps a deployment's private copy of its module, so that the
// caller's files are never written to.
package workcopy

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

const (
	// root is where Terraform runs. Its depth leaves room for what a module
	// reaches through "..", so that the path never has to change.
	root       = "work/_/_/_/_/_/_"
	modulesDir = root + "/.terraform/modules"
	lockFile   = "work/.terraform.lock.hcl"
	manifest   = "work/files.json"
	// Smaller files are compared by content, larger ones by size and time.
	compareLimit = 1 << 20
)

// Copy is the directory that holds a copy, among other things.
type Copy string

// Root returns the directory of the root module.
func (c Copy) Root() string { return c.path(root) }

// LockFile returns where the module's dependency lock file is, if it has one.
// Terraform does not get to see it: the provider store honours it.
func (c Copy) LockFile() string { return c.path(lockFile) }

func (c Copy) path(name string) string { return filepath.Join(string(c), filepath.FromSlash(name)) }

// contents is what the copy took from the source, as opposed to what runs made.
type contents struct {
	Module string   `json:"module"`
	From   string   `json:"from,omitempty"`
	Paths  []string `json:"paths"`
}

func (c Copy) contents() contents {
	var found contents
	if data, err := os.ReadFile(c.path(manifest)); err == nil {
		_ = json.Unmarshal(data, &found) // written atomically
	}
	found.Paths = slices.DeleteFunc(found.Paths, func(name string) bool { return !filepath.IsLocal(name) })
	return found
}

// Module returns the directory of the copied module, relative to Root.
func (c Copy) Module() string {
	module, _ := filepath.Rel(c.Root(), c.path(c.contents().Module)) // both are absolute
	return filepath.ToSlash(module)
}

// From returns the caller's directory that the copy was made from, if it was.
func (c Copy) From() string { return c.contents().From }

// Refresh makes the copy match the source. Files that have left the source are
// dropped, and files that runs made are kept.
func (c Copy) Refresh(source Source) error {
	module, entries, err := list(source)
	if err != nil {
		return err
	}
	now := contents{Module: module}
	if source.Package == "" {
		now.From = source.Dir
	}
	return c.write(now, entries)
}

func (c Copy) write(now contents, entries map[string]entry) error {
	if err := os.MkdirAll(c.Root(), 0o700); err != nil {
		return err
	}
	before := c.contents()
	now.Paths = slices.Sorted(maps.Keys(entries))
	if before.Module != now.Module || before.From != now.From || !slices.Equal(before.Paths, now.Paths) {
		c.Touch()
		for _, name := range slices.Backward(before.Paths) {
			if _, wanted := entries[name]; !wanted {
				if err := c.drop(name); err != nil {
					return err
				}
			}
		}
		// The manifest is written before the files, so that a crash leaves none unlisted.
		data, _ := json.Marshal(now) // strings only
		if err := atomicfile.Write(c.path(manifest), data, 0o600); err != nil {
			return err
		}
	}
	for _, name := range now.Paths {
		if target := c.path(name); !entries[name].matches(target) {
			c.Touch()
			if err := entries[name].copyTo(target); err != nil {
				return err
			}
		}
	}
	return nil
}

// drop removes a file or directory, but keeps a directory in which a run has made files.
func (c Copy) drop(name string) error {
	info, err := os.Lstat(c.path(name))
	if err != nil {
		return nil //nolint:nilerr // it is gone already
	}
	if err := os.Remove(c.path(name)); !info.IsDir() && err != nil {
		return err
	}
	return nil
}

// entry is a file or directory to copy.
type entry struct {
	open func() (fs.File, error)
	info fs.FileInfo
	mode fs.FileMode
	// onDisk is false for a file that is laid over the source.
	onDisk bool
}

func (e entry) read(limit int64) ([]byte, error) {
	file, err := e.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return bounded.ReadAll(file, limit)
}

// checksum lets files of any size be compared in little memory.
func (e entry) checksum() ([]byte, error) {
	file, err := e.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}

func (e entry) matches(target string) bool {
	info, err := os.Lstat(target)
	switch {
	case err != nil:
		return false
	case e.info.IsDir():
		return info.IsDir()
	case !info.Mode().IsRegular() || info.Size() != e.info.Size() || !sameMode(info.Mode().Perm(), e.mode):
		return false
	case info.Size() > compareLimit && e.info.ModTime().Unix() > 1:
		return info.ModTime().Equal(e.info.ModTime())
	}
	want, wantErr := e.checksum()
	have, haveErr := fileEntry(target, info).checksum()
	return wantErr == nil && haveErr == nil && bytes.Equal(want, have)
}

func sameMode(a, b fs.FileMode) bool { return a == b || filepath.Separator == '\\' }

// copyTo makes a new file, and so leaves the kept copy's link to the old one alone.
func (e entry) copyTo(target string) error {
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	if e.info.IsDir() {
		return os.MkdirAll(target, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	from, err := e.open()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, e.mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Chmod(e.mode), to.Close()); err != nil {
		return err
	}
	return os.Chtimes(target, e.info.ModTime(), e.info.ModTime())
}

func fileEntry(name string, info fs.FileInfo) entry {
	return entry{open: func() (fs.File, error) { return os.Open(name) }, info: info, mode: info.Mode().Perm() | 0o600, onDisk: true}
}

// ChildPath is where Terraform itself would put a module called name, relative to
// the root. Using the same place keeps path.module as it is in an adopted state.
func ChildPath(name, subdir string) string { return path.Join(".terraform/modules", name, subdir) }
