package workcopy

import (
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// A directory beyond these limits has most likely taken in a home directory.
const (
	maxFiles = 100_000
	maxBytes = 4 << 30
)

// Source is what to copy.
type Source struct {
	// Dir is the module's directory, or empty.
	Dir string
	// Package, if set, is a download that holds Dir at Subdir, and is known by Name.
	// All of it is copied, and nothing in it may lead out of it.
	Package, Subdir, Name string
	// Files are laid over Dir.
	Files fs.FS
	// Child is the name that a generated root calls the module by, if one does.
	Child string
	// Skip is a directory never to copy: the engine's own.
	Skip string
}

// lister collects entries by their names in the copy.
type lister struct {
	entries map[string]entry
	// bound, if set, is a directory that no link may lead out of.
	bound string
	skip  fs.FileInfo
	// followLinks puts what a link leads to in its place.
	followLinks bool
	// privateModes is set where directories get 0700, and the owner can write to every file.
	privateModes bool
	// withGit is set if git's metadata is copied.
	withGit bool
	// The room that is left.
	files int
	bytes int64
}

func list(source Source, place Place) (module string, entries map[string]entry, err error) {
	unnamed := place == UnnamedPlace
	l := &lister{entries: map[string]entry{}, files: maxFiles, bytes: maxBytes, privateModes: unnamed, followLinks: unnamed || onWindows}
	l.skip, _ = os.Stat(source.Skip)
	module = place.root()
	if source.Child != "" {
		module = path.Join(module, ChildPath(source.Child, source.Subdir))
	}
	if source.Package != "" {
		l.files = math.MaxInt
		l.bytes = math.MaxInt64
		l.withGit = !unnamed
		l.bound, err = filepath.EvalSymlinks(source.Package)
	}
	if err == nil && source.Dir != "" {
		err = l.addFollowed(source.Dir, module, nil)
	}
	if err == nil && source.Package != "" {
		err = l.addRestOfPackage(source, module)
	}
	if err == nil && source.Files != nil {
		err = l.overlay(source.Files, ".", module, 0)
	}
	if err != nil {
		return "", nil, fault.Invalid.Errorf("copying the module: %w", err)
	}
	if lock, ok := l.entries[module+"/.terraform.lock.hcl"]; ok && !lock.isLink() {
		l.entries[lockFile] = lock
	} else if info, err := os.Stat(lock.path); err == nil {
		l.entries[lockFile] = diskEntry(lock.path, info)
	}
	// Terraform would use these as its lock file and state, so they are not copied.
	for _, name := range []string{".terraform.lock.hcl", "terraform.tfstate", "terraform.tfstate.backup", "errored.tfstate"} {
		delete(l.entries, module+"/"+name)
	}
	return module, l.entries, nil
}

// addRestOfPackage lists as many levels above the module as the tree has room for.
func (l *lister) addRestOfPackage(source Source, module string) error {
	l.withGit = true
	from := source.Dir
	levels := upFrom(module)
	for level := 1; level <= len(namesIn(source.Subdir)) && level < len(levels); level++ {
		below := filepath.Base(from)
		from = filepath.Dir(from)
		neighbours, err := os.ReadDir(from)
		if err != nil {
			return err
		}
		for _, neighbour := range neighbours {
			name := neighbour.Name()
			if name != below && name != path.Base(levels[level-1]) {
				if err := l.add(filepath.Join(from, name), levels[level]+"/"+name, nil); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l *lister) ignores(name string) bool {
	return name == ".terraform" || name == "terraform.tfstate.d" || strings.HasPrefix(name, ".tfsafe-shelv") || name == ".git" && !l.withGit
}

// add lists a file, link or tree. It passes over a link that leaves the package.
func (l *lister) add(from, to string, parents []fs.FileInfo) error {
	info, err := os.Lstat(from)
	link := err == nil && isLink(info)
	switch {
	case err != nil || l.ignores(info.Name()) || link && !l.staysInBounds(from):
		return nil //nolint:nilerr // Terraform names the file if the module needs it
	case link && !l.followLinks:
		return l.put(to, diskEntry(from, info))
	}
	return l.addFollowed(from, to, parents)
}

// addFollowed passes over a link that dangles or loops.
func (l *lister) addFollowed(from, to string, parents []fs.FileInfo) error {
	info, err := os.Stat(from)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil //nolint:nilerr // as in add
	}
	same := func(other fs.FileInfo) bool { return other != nil && os.SameFile(info, other) }
	if same(l.skip) && parents != nil || slices.ContainsFunc(parents, same) {
		return nil
	}
	e := diskEntry(from, info)
	if l.privateModes && info.IsDir() {
		e.mode = fs.ModeDir | 0o700
	} else if l.privateModes {
		e.mode |= 0o600
	}
	if err := l.put(to, e); err != nil || !info.IsDir() {
		return err
	}
	children, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := l.add(filepath.Join(from, child.Name()), to+"/"+child.Name(), append(parents, info)); err != nil {
			return err
		}
	}
	return nil
}

// isLink counts a junction as one.
func isLink(info fs.FileInfo) bool { return info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 }

// staysInBounds wants a target to be relative, and to pass nothing outside on its way.
func (l *lister) staysInBounds(link string) bool {
	if l.bound == "" {
		return true
	}
	target, _ := os.Readlink(link)
	dir, _ := filepath.EvalSymlinks(filepath.Dir(link))
	end, err := filepath.EvalSymlinks(link)
	inPackage, _ := filepath.Rel(l.bound, dir)
	return err == nil && !filepath.IsAbs(target) && within(l.bound, end) && filepath.IsLocal(filepath.Join(inPackage, target))
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

func (l *lister) put(name string, e entry) error {
	l.entries[name] = e
	l.files--
	l.bytes -= e.size
	if l.files < 0 || l.bytes < 0 {
		return fault.Invalid.Errorf("it has more than %d files or %d GiB: give it a directory of its own", maxFiles, maxBytes>>30)
	}
	return nil
}
