// Package workcopy keeps a deployment's working tree: a private copy of its module, so
// that the caller's files are never written to, amid all that surrounds the source.
package workcopy

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Names in this package are separated by slashes, and relative to the private directory.
const (
	workDir      = "work"
	lockFile     = workDir + "/.terraform.lock.hcl"
	manifestFile = workDir + "/files.json"
)

// Copy is the working tree in one private directory.
type Copy struct {
	dir string
	manifest
	// verified is set once this call has made every file right, so that any later
	// change is a run's doing.
	verified bool
}

// manifest is what the copy took from the source, as opposed to what runs made.
type manifest struct {
	ModuleDir string   `json:"module"`
	SourceDir string   `json:"from,omitempty"`
	Paths     []string `json:"paths"`
	At        Place    `json:"place,omitempty"`
	Subdir    string   `json:"subdir,omitempty"`
	// Versions has an entry for each regular file.
	Versions map[string]version `json:"versions,omitempty"`
	// Delivered are the files around the source that runs have made.
	Delivered []string `json:"delivered,omitempty"`
}

// Open takes a manifest that is missing or damaged as empty.
func Open(dir string) *Copy {
	c := &Copy{dir: dir}
	data, _ := os.ReadFile(c.path(manifestFile))
	if json.Unmarshal(data, &c.manifest) != nil || !c.Place().Valid() || !inTree(c.ModuleDir) {
		c.manifest = manifest{}
	}
	c.Paths = slices.DeleteFunc(c.Paths, func(name string) bool { return !inTree(name) && name != lockFile })
	return c
}

func inTree(name string) bool { return strings.HasPrefix(path.Clean(name)+"/", workDir+"/_/") }

func (c *Copy) path(name string) string { return filepath.Join(c.dir, filepath.FromSlash(name)) }

// name is the inverse of path.
func (c *Copy) name(path string) string {
	name, _ := filepath.Rel(c.dir, path) // empty for another volume
	return filepath.ToSlash(name)
}

func (c *Copy) save() error {
	data, _ := json.Marshal(c.manifest) // strings only
	return atomicfile.Write(c.path(manifestFile), data, 0o600)
}

// Place is where the root module is now. A manifest that names no place is at the unnamed one.
func (m manifest) Place() Place { return cmp.Or(m.At, UnnamedPlace) }

// Root returns the directory of the root module.
func (c *Copy) Root() string { return c.path(c.Place().root()) }

// Module returns the directory of the copied module, relative to Root.
func (c *Copy) Module() string {
	module, _ := filepath.Rel(c.Root(), c.path(c.ModuleDir)) // both are absolute
	return filepath.ToSlash(module)
}

// Levels returns the directory of the copied module, and all above it in the tree.
func (c *Copy) Levels() (dirs []string) {
	for _, name := range upFrom(c.ModuleDir) {
		dirs = append(dirs, c.path(name))
	}
	return dirs
}

// From returns the caller's directory that the copy was made from, if it was.
func (c *Copy) From() string { return c.SourceDir }

// LockFile returns where the module's dependency lock file is, if it has one.
// Terraform does not get to see it: the provider store honours it.
func (c *Copy) LockFile() string { return c.path(lockFile) }

// Refresh makes the copy match the source, at that place. Files that have left the
// source are dropped, and files that runs made are kept.
func (c *Copy) Refresh(source Source, place Place) error {
	module, entries, err := list(source, place)
	if err != nil {
		return err
	}
	now := manifest{ModuleDir: module, At: place, Subdir: source.Subdir}
	if source.Package == "" {
		now.SourceDir = source.Dir
	}
	return c.write(now, entries)
}

func (c *Copy) write(now manifest, entries map[string]entry) error {
	c.verified = false
	if err := c.Unlink(); err != nil {
		return err
	}
	tree, err := os.OpenRoot(c.dir) // through which no link leads a write to the caller's files
	if err != nil {
		return err
	}
	defer tree.Close()
	now.Paths = slices.Sorted(maps.Keys(entries))
	now.Versions = c.Versions
	now.Delivered = c.Delivered
	if now.ModuleDir != c.ModuleDir || now.SourceDir != c.SourceDir || now.Subdir != c.Subdir || !slices.Equal(now.Paths, c.Paths) {
		if err := c.rearrange(tree, now, entries); err != nil {
			return err
		}
	}
	if err := tree.MkdirAll(c.Place().root(), 0o700); err != nil {
		return err
	}
	return c.updateAll(tree, entries)
}

// rearrange clears the way for the files of another manifest, and saves that before they
// are written, so that a crash leaves none unlisted.
func (c *Copy) rearrange(tree *os.Root, now manifest, entries map[string]entry) (err error) {
	c.Touch()
	aroundModule := slices.ContainsFunc(now.Paths, func(name string) bool { return name != lockFile && !now.inModule(name) })
	if aroundModule || now.ModuleDir != c.ModuleDir {
		if err := c.removeAllLinks(); err != nil {
			return err
		}
	}
	switch {
	case c.ModuleDir == "": // so that no dropped configuration outlives a lost manifest
		for _, name := range namesOn(c.path(now.ModuleDir)) {
			if tfconfig.IsConfig(name) || tfconfig.IsAutoVars(name) {
				err = errors.Join(err, tree.RemoveAll(now.ModuleDir+"/"+name))
			}
		}
	case now.Place() != c.Place():
		err = c.moveTo(tree, now.Place())
	default:
		err = c.dropAllBut(tree, entries)
	}
	if err := errors.Join(err, tree.MkdirAll(workDir, 0o700)); err != nil {
		return err
	}
	c.manifest = now
	return c.save()
}

// dropAllBut keeps a directory in which a run has made files.
func (c *Copy) dropAllBut(tree *os.Root, wanted map[string]entry) error {
	for _, name := range slices.Backward(c.Paths) {
		if _, ok := wanted[name]; ok {
			continue
		}
		if info, err := tree.Lstat(name); err != nil {
			continue
		} else if err := tree.Remove(name); err != nil && !info.IsDir() {
			return err
		}
		for _, parent := range upFrom(path.Dir(name)) {
			if tree.Remove(parent) != nil {
				break
			}
		}
	}
	return nil
}

// ChildPath is where Terraform itself would put a module called name, relative to
// the root. Using the same place keeps path.module as it is in an adopted state.
func ChildPath(name, subdir string) string { return path.Join(modulesDir, name, subdir) }

const modulesDir = ".terraform/modules"
