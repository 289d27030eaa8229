package workcopy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Unlink removes the links. What a run has made beside them goes to the real
// directories, where plain Terraform would have put it.
func (c *Copy) Unlink() error {
	data, err := os.ReadFile(c.path(linksFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var mirrors map[string]mirror
	if json.Unmarshal(data, &mirrors) != nil {
		return errors.Join(c.removeAllLinks(), os.Remove(c.path(linksFile)))
	}
	delivered := slices.Clone(c.Delivered)
	for _, dir := range slices.Sorted(maps.Keys(mirrors)) {
		if inTree(dir) && isDir(c.path(dir)) {
			err = errors.Join(err, c.unlinkIn(dir, mirrors[dir]))
		}
	}
	if !slices.Equal(delivered, c.Delivered) {
		err = errors.Join(err, c.save())
	}
	return errors.Join(err, os.Remove(c.path(linksFile)))
}

// removeAllLinks takes the lasting ones too.
func (c *Copy) removeAllLinks() (err error) {
	for _, dir := range upFrom(c.ModuleDir) {
		err = errors.Join(err, c.unlinkIn(dir, mirror{ForTerraform: true}))
	}
	return err
}

func (c *Copy) unlinkIn(dir string, m mirror) (err error) {
	names := namesOn(c.path(dir))
	for _, name := range names {
		here := c.path(dir + "/" + name)
		_, listed := slices.BinarySearch(c.Paths, dir+"/"+name)
		_, private := slices.BinarySearch(m.Private, name)
		switch target := c.linkAt(dir + "/" + name); {
		case listed, target != "" && m.Lasting && !within(c.dir, target):
		case target != "", m.Copies[name] != "" && m.Copies[name] == stampOf(here):
			err = errors.Join(err, os.Remove(here))
		case !private && !m.ForTerraform:
			err = errors.Join(err, c.deliver(here, filepath.Join(m.Real, name)))
		}
	}
	// To delete a link leaves its file. Only one that a run has made is deleted with it.
	c.Delivered = slices.DeleteFunc(c.Delivered, func(file string) bool {
		_, there := slices.BinarySearch(names, filepath.Base(file))
		if there || m.ForTerraform || filepath.Dir(file) != m.Real || !isDir(c.Root()) {
			return false
		}
		_ = os.Remove(file) // it may be gone
		return true
	})
	return err
}

func (c *Copy) deliver(from, to string) error {
	if err := move(from, to); err != nil {
		return fmt.Errorf("the module has written %s, which stays in its private copy only: %w", to, err)
	}
	if !isDir(to) && !slices.Contains(c.Delivered, to) {
		c.Delivered = append(c.Delivered, to)
	}
	return nil
}

// move merges a directory into one that exists, and works between file systems.
func move(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil || !isDir(to) && os.Rename(from, to) == nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(to, info.Mode().Perm())
		for _, name := range namesOn(from) {
			err = errors.Join(err, move(filepath.Join(from, name), filepath.Join(to, name)))
		}
	} else if isDir(to) {
		err = fs.ErrExist
	} else {
		err = copyFile(diskEntry(from, info), to)
	}
	if err != nil {
		return err
	}
	return os.Remove(from)
}

func copyFile(e entry, to string) error {
	dir, err := os.OpenRoot(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer dir.Close()
	return e.copyTo(dir, filepath.Base(to))
}
