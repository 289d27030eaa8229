// Package workcopy keeps a deployment's private copy of its module. The copy is made of real
// files, and nothing in it leads to the caller's. A module that reaches out of its directory
// gets its whole package.
package workcopy

import (
	"cmp"
	"context"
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
	"github.com/tfsafe/tfsafe/internal/upgrade"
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
	// tooLarge names the paths that the last refresh has left out.
	tooLarge []string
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
	// InPlace is set if the module runs in SourceDir, and the copy is only for the day that this is gone.
	InPlace bool `json:"in_place,omitempty"`
	// Named are the paths outside the module that it names.
	Named []string `json:"named,omitempty"`
	// Called is the link that a generated root calls the module by, if it does so by one.
	Called string `json:"called,omitempty"`
	// State is the caller's file that holds the deployment's state, if there is one.
	State string `json:"state,omitempty"`
	// Real is set once the tree is known to have no link to the caller's files.
	Real bool `json:"real,omitempty"`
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
	module, _ := filepath.Rel(c.Root(), c.path(cmp.Or(c.Called, c.ModuleDir, c.Place().root()))) // both are absolute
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
func (c *Copy) LockFile() string { return c.path(lockFile) }

// Refresh makes the copy match the source, at that place. Files that have left the
// source are dropped, and files that runs made are kept.
func (c *Copy) Refresh(ctx context.Context, source Source, place Place) error {
	l, err := c.list(ctx, source, place)
	if err != nil {
		return err
	}
	c.tooLarge = l.tooLarge
	now := manifest{ModuleDir: l.module, At: place, Subdir: source.Subdir, InPlace: source.InPlace, Named: l.named}
	if source.Package == "" {
		now.SourceDir = source.Dir
	}
	if source.Child != "" && source.Link != "" {
		now.Called = path.Join(place.root(), ChildPath(source.Child, source.Link))
	}
	return c.write(ctx, now, l.entries)
}

// LeaveOut takes the deployment's own state out of the copy, for this call and all later ones.
func (c *Copy) LeaveOut(state string) error {
	if actual, err := filepath.EvalSymlinks(filepath.Dir(state)); err == nil {
		state = filepath.Join(actual, filepath.Base(state))
	}
	if c.State == state || c.SourceDir == "" {
		return nil
	}
	c.State = state
	c.Paths = slices.DeleteFunc(c.Paths, func(name string) bool {
		relative, _ := filepath.Rel(c.ModuleDir, name)
		return c.isState(filepath.Join(c.SourceDir, relative)) && os.Remove(c.path(name)) == nil
	})
	return c.save()
}

// isState also knows the files that Terraform keeps beside a state.
func (m manifest) isState(file string) bool {
	suffix, beside := strings.CutPrefix(file, m.State)
	return m.State != "" && beside && slices.Contains([]string{"", ".backup", ".torn", ".tfsafe"}, suffix)
}

func (c *Copy) write(ctx context.Context, now manifest, entries map[string]entry) error {
	c.verified = false
	if !c.Real {
		if err := upgrade.RemoveLinks(c.dir, workDir, c.Paths); err != nil {
			return err
		}
	}
	tree, err := os.OpenRoot(c.dir) // through which no link that a run has made leads a write outside
	if err != nil {
		return err
	}
	defer tree.Close()
	now.Paths = slices.Sorted(maps.Keys(entries))
	now.Versions = c.Versions
	now.State = c.State
	now.Real = true
	if !now.listsTheSame(c.manifest) {
		if err := c.rearrange(tree, now, entries); err != nil {
			return err
		}
	}
	if err := tree.MkdirAll(c.Place().root(), 0o700); err != nil {
		return err
	}
	return c.updateAll(ctx, tree, entries)
}

func (m manifest) listsTheSame(other manifest) bool {
	return m.ModuleDir == other.ModuleDir && m.SourceDir == other.SourceDir && m.Subdir == other.Subdir && m.Called == other.Called &&
		m.InPlace == other.InPlace && m.Real == other.Real && slices.Equal(m.Named, other.Named) && slices.Equal(m.Paths, other.Paths)
}

// rearrange clears the way for the files of another manifest, and saves that before they
// are written, so that a crash leaves none unlisted.
func (c *Copy) rearrange(tree *os.Root, now manifest, entries map[string]entry) (err error) {
	c.Touch()
	switch {
	case c.ModuleDir == "": // so that no dropped configuration outlives a lost manifest
		found, _ := os.ReadDir(c.path(now.ModuleDir)) // at first there is no such directory
		for _, file := range found {
			if tfconfig.IsConfig(file.Name()) || tfconfig.IsAutoVars(file.Name()) {
				err = errors.Join(err, tree.RemoveAll(now.ModuleDir+"/"+file.Name()))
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

func isBelow(dir, name string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }
