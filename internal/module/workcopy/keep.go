package workcopy

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// unchanged names a file that exists while the copy is the same as the kept one.
	unchanged = "kept/unchanged"
	// onTrial exists while the copy holds downloads that no later call may find unless
	// they are applied.
	onTrial = "work/on-trial"
)

func (c Copy) kept() Copy { return Copy(c.path("kept")) }

// Touch notes that the copy, or a module downloaded into it, is about to change.
func (c Copy) Touch() { _ = os.Remove(c.path(unchanged)) }

// Keep saves the copy and its downloaded modules for Restore. It links the
// files where it can, and does nothing if they have not changed.
func (c Copy) Keep() error {
	if _, err := os.Stat(c.path(unchanged)); err == nil {
		return nil
	}
	staged := Copy(c.path("kept.new"))
	if err := os.RemoveAll(string(staged)); err != nil {
		return err
	}
	if err := c.linkInto(staged); err != nil {
		return err
	}
	if err := os.RemoveAll(string(c.kept())); err != nil {
		return err
	}
	if err := os.Rename(string(staged), string(c.kept())); err != nil {
		return err
	}
	if err := os.RemoveAll(c.path(onTrial)); err != nil {
		return err
	}
	return os.WriteFile(c.path(unchanged), nil, 0o600)
}

// BeginTrial notes that modules are about to be upgraded. Keep makes that last.
func (c Copy) BeginTrial() error { return os.WriteFile(c.path(onTrial), nil, 0o600) }

// UndoTrial brings back the kept copy if an upgrade was begun and never kept.
func (c Copy) UndoTrial() error {
	if _, err := os.Stat(c.path(onTrial)); err != nil {
		return nil //nolint:nilerr // there is seldom one
	}
	if _, err := c.Restore(); err != nil {
		return err
	}
	return os.Remove(c.path(onTrial))
}

// Restore brings back the copy that was last kept, and reports whether there is one.
func (c Copy) Restore() (bool, error) {
	if c.kept().contents().Module == "" {
		return false, nil
	}
	if err := c.write(contents{}, nil); err != nil {
		return false, err
	}
	if err := os.RemoveAll(c.path(modulesDir)); err != nil {
		return false, err
	}
	return true, c.kept().linkInto(c)
}

func (c Copy) linkInto(other Copy) error {
	names := append([]string{manifest}, c.contents().Paths...)
	_ = filepath.WalkDir(c.path(modulesDir), func(name string, item fs.DirEntry, err error) error {
		if err != nil { // there may be no modules
			return err
		}
		if item.Name() == ".git" && item.IsDir() {
			return fs.SkipDir
		}
		names = append(names, modulesDir+filepath.ToSlash(strings.TrimPrefix(name, c.path(modulesDir))))
		return nil
	})
	for _, name := range names {
		if err := link(c.path(name), other.path(name)); err != nil {
			return err
		}
	}
	return nil
}

func link(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return nil //nolint:nilerr // a run has deleted it
	}
	if info.IsDir() {
		return os.MkdirAll(to, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	_ = os.Remove(to)
	// Terraform rewrites its manifest in place.
	if filepath.Base(from) != "modules.json" && os.Link(from, to) == nil {
		return nil
	}
	return fileEntry(from, info).copyTo(to)
}
