package workcopy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

const (
	keptDir = "kept"
	// unchanged names a file that exists while the copy is the same as the kept one.
	unchanged = keptDir + "/unchanged"
	// onTrial exists while the copy holds downloads that no later call may find unless
	// they are applied.
	onTrial = workDir + "/on-trial"
)

// Kept returns the copy that was last applied, or nil. It is only to be read.
func (c *Copy) Kept() *Copy {
	if kept := Open(c.path(keptDir)); kept.ModuleDir != "" {
		return kept
	}
	return nil
}

// Touch notes that the copy, or a module downloaded into it, is about to change.
func (c *Copy) Touch() { _ = os.Remove(c.path(unchanged)) }

// Keep saves the copy and its downloaded modules for Restore, unless they have not changed. It
// returns the paths that were too large to be copied.
func (c *Copy) Keep() (tooLarge []string, err error) {
	tree, err := os.OpenRoot(c.dir)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	if _, err := tree.Stat(unchanged); err == nil {
		return nil, nil
	}
	const staged = keptDir + ".new"
	if err := errors.Join(tree.RemoveAll(staged), c.stage(tree, staged)); err != nil {
		return nil, err
	}
	if err := tree.RemoveAll(keptDir); err != nil {
		return nil, err
	}
	if err := errors.Join(tree.Rename(staged, keptDir), tree.RemoveAll(onTrial)); err != nil {
		return nil, err
	}
	return c.tooLarge, tree.WriteFile(unchanged, nil, 0o600)
}

func (c *Copy) stage(tree *os.Root, staged string) error {
	if err := tree.MkdirAll(staged+"/"+workDir, 0o700); err != nil {
		return err
	}
	secret := secretfile.LaidInCopy(c.dir).Paths()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Paths, c.downloads())))) {
		if slices.Contains(secret, c.path(name)) {
			continue
		}
		if err := c.hardLink(tree, name, staged+"/"+name); err != nil {
			return err
		}
	}
	kept := Copy{dir: c.path(staged), manifest: c.manifest}
	kept.Versions = nil
	return kept.save()
}

// downloads lists the modules that Terraform has downloaded, and its record of them.
func (c *Copy) downloads() (names []string) {
	_ = filepath.WalkDir(filepath.Join(c.Root(), modulesDir), func(file string, item fs.DirEntry, err error) error {
		if err != nil { // there may be no modules
			return err
		}
		if item.Name() == ".git" && item.IsDir() {
			return fs.SkipDir
		}
		names = append(names, c.name(file))
		return nil
	})
	return names
}

func (c *Copy) hardLink(tree *os.Root, from, to string) error {
	info, err := tree.Lstat(from)
	if err != nil {
		return nil //nolint:nilerr // a run has deleted it
	}
	// Terraform rewrites its manifest in place.
	if info.Mode().IsRegular() && path.Base(from) != "modules.json" && tree.MkdirAll(path.Dir(to), 0o700) == nil && tree.Link(from, to) == nil {
		return nil
	}
	return diskEntry(c.path(from), info).copyTo(tree, to)
}

// BeginTrial notes that modules are about to be upgraded. Keep makes that last.
func (c *Copy) BeginTrial() error {
	if err := os.MkdirAll(c.path(workDir), 0o700); err != nil {
		return err
	}
	return os.WriteFile(c.path(onTrial), nil, 0o600)
}

// UndoTrial brings back the kept copy if an upgrade was begun and never kept.
func (c *Copy) UndoTrial() error {
	if _, err := os.Stat(c.path(onTrial)); err != nil {
		return nil //nolint:nilerr // there is none
	}
	if _, err := c.Restore(); err != nil {
		return err
	}
	return os.Remove(c.path(onTrial))
}

// Restore brings back the copy that was last kept, and reports whether there is one.
func (c *Copy) Restore() (bool, error) {
	kept := c.Kept()
	if kept == nil {
		return false, nil
	}
	entries := map[string]entry{}
	for _, name := range kept.Paths {
		if info, err := os.Lstat(kept.path(name)); err == nil {
			entries[name] = diskEntry(kept.path(name), info)
		}
	}
	if err := os.RemoveAll(filepath.Join(c.Root(), modulesDir)); err != nil {
		return false, err
	}
	// This also undoes a trial, which a cancel must not leave half undone.
	if err := c.write(context.Background(), kept.manifest, entries); err != nil {
		return false, err
	}
	tree, err := os.OpenRoot(c.dir)
	if err != nil {
		return false, err
	}
	defer tree.Close()
	for _, name := range kept.downloads() {
		if _, written := entries[name]; !written {
			err = errors.Join(err, c.hardLink(tree, keptDir+"/"+name, name))
		}
	}
	return err == nil, err
}
