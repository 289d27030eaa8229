package workcopy

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Place is where in the working tree Terraform runs: names, separated by slashes. A
// deployment keeps its place for life, since its state may hold the path.
type Place string

// UnnamedPlace is the place whose directories are all called "_". It has rules of its own: the
// copy follows links, has private modes, and lacks the module's .git. An archive that a module
// makes of itself shows all of those, so to change them would change its hash, and plan a change.
const UnnamedPlace Place = "_/_/_/_/_/_"

// OwnDirectory is the place of a module that runs in the caller's directory, and in no copy.
const OwnDirectory Place = "."

// minDepth leaves room above a module whose source later moves deeper.
const minDepth = 6

// RealPlace names each directory as the source does. Names of "_" fill it up.
func (s Source) RealPlace() Place {
	names := []string{cmp.Or(s.Name, "module")}
	switch {
	case s.Child != "":
		names = []string{"root"}
	case s.Package != "":
		names = append(names, namesIn(s.Subdir)...)
	case s.Dir != "":
		names = namesIn(s.Dir)
	}
	// One more stands for the root of the file system.
	return Place(strings.Repeat("_/", max(1, minDepth-len(names))) + strings.Join(names, "/"))
}

func namesIn(dir string) []string {
	names := strings.Split(filepath.ToSlash(dir[len(filepath.VolumeName(dir)):]), "/")
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "." })
}

// Valid reports whether it is the place of a copy.
func (p Place) Valid() bool {
	return strings.HasPrefix(string(p), "_/") && path.Clean(string(p)) == string(p) && filepath.IsLocal(filepath.FromSlash(string(p)))
}

// Name is that of the directory which Terraform runs in.
func (p Place) Name() string { return path.Base(string(p)) }

func (p Place) root() string { return workDir + "/" + string(p) }

// upFrom lists a directory of the tree and all above it, nearest first.
func upFrom(dir string) (dirs []string) {
	for ; strings.HasPrefix(dir, workDir+"/"); dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// moveTo empties the copy, and takes what runs have made to the same spot around
// another place.
func (c *Copy) moveTo(tree *os.Root, place Place) error {
	const staged = "moving"
	if err := c.dropAllBut(tree, nil); err != nil {
		return err
	}
	if err := errors.Join(tree.RemoveAll(staged), tree.MkdirAll(staged+"/"+place.root(), 0o700)); err != nil {
		return err
	}
	from := upFrom(c.Place().root())
	to := upFrom(place.root())
	for level := range min(len(from), len(to)) {
		entries, _ := fs.ReadDir(tree.FS(), from[level]) // it may be gone
		for _, entry := range entries {
			name := entry.Name()
			if level == 0 || name != path.Base(from[level-1]) && name != path.Base(to[level-1]) {
				if err := tree.Rename(from[level]+"/"+name, staged+"/"+to[level]+"/"+name); err != nil {
					return err
				}
			}
		}
	}
	const top = workDir + "/_"
	if err := errors.Join(tree.RemoveAll(top), tree.MkdirAll(workDir, 0o700)); err != nil {
		return err
	}
	return errors.Join(tree.Rename(staged+"/"+top, top), tree.RemoveAll(staged))
}
