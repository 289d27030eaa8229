package workcopy

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// A module beyond these limits has most likely taken in a home directory.
const (
	maxFiles = 100_000
	maxBytes = 4 << 30
)

// Source is what to copy.
type Source struct {
	// Dir is the module's directory, or empty.
	Dir string
	// Package, if set, is a download that nothing in it may lead out of.
	Package string
	// Files are laid over Dir.
	Files fs.FS
	// At is the module's place, relative to the root. Empty is the root itself.
	At string
	// Inputs are the texts among the module's inputs, of which some may be paths.
	Inputs []string
	// Skip is a directory never to copy: the engine's own.
	Skip string
}

// lister collects entries by their slash-separated place in the copy.
type lister struct {
	source  Source
	skip    fs.FileInfo
	entries map[string]entry
	bytes   int64
	// The modules, and the other places, that have been followed.
	visited, reached map[string]bool
}

func list(source Source) (module string, entries map[string]entry, err error) {
	l := &lister{source: source, entries: map[string]entry{}, visited: map[string]bool{}, reached: map[string]bool{}}
	l.skip, _ = os.Stat(source.Skip)
	module = path.Join(root, source.At)
	if source.Dir != "" {
		err = l.add(source.Dir, module, nil)
	}
	if err == nil && source.Files != nil {
		err = fs.WalkDir(source.Files, ".", func(name string, item fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return l.overlay(name, item, module)
		})
	}
	if top := (directory{source.Dir, module}); err == nil && source.Dir != "" {
		inputs := slices.DeleteFunc(slices.Clone(source.Inputs), func(text string) bool { return !strings.HasPrefix(text, "../") })
		if err = l.reach(top, top); err == nil {
			err = l.addRelative([]directory{top}, inputs...)
		}
	}
	if err != nil {
		return "", nil, fault.Invalid.Errorf("copying the module: %w", err)
	}
	if lock, ok := l.entries[module+"/.terraform.lock.hcl"]; ok {
		l.entries[lockFile] = lock
	}
	// Terraform would use these as its lock file and state, so they are not copied.
	for _, name := range []string{".terraform.lock.hcl", "terraform.tfstate", "terraform.tfstate.backup", "errored.tfstate"} {
		delete(l.entries, module+"/"+name)
	}
	return module, l.entries, nil
}

func ignored(name string) bool {
	return name == ".git" || name == ".terraform" || name == "terraform.tfstate.d"
}

// add lists a file or tree. It follows links, and passes over those that dangle,
// loop or leave the package.
func (l *lister) add(from, to string, parents []fs.FileInfo) error {
	info, err := os.Stat(from)
	if err != nil || !l.inPackage(from) || !info.IsDir() && !info.Mode().IsRegular() {
		return nil //nolint:nilerr // Terraform names the file if the module needs it
	}
	same := func(other fs.FileInfo) bool { return other != nil && os.SameFile(info, other) }
	if same(l.skip) && parents != nil || slices.ContainsFunc(parents, same) {
		return nil
	}
	switch listed, ok := l.entries[to]; {
	case ok && listed.onDisk && !same(listed.info):
		return fmt.Errorf("because of a link, %s and another %s would be at one place: name them by their real paths", from, info.Name())
	case ok && (listed.onDisk || !info.IsDir()):
		return nil
	}
	if err := l.put(to, fileEntry(from, info)); err != nil || !info.IsDir() {
		return err
	}
	children, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, child := range children {
		if name := child.Name(); !ignored(name) && !reserved(to+"/"+name) {
			if err := l.add(filepath.Join(from, name), to+"/"+name, append(parents, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

// reserved reports whether a place is on the way to the root.
func reserved(place string) bool { return strings.HasPrefix(root+"/", place+"/") }

func (l *lister) inPackage(name string) bool {
	if l.source.Package == "" {
		return true
	}
	bound, boundErr := filepath.EvalSymlinks(l.source.Package)
	target, targetErr := filepath.EvalSymlinks(name)
	relative, err := filepath.Rel(bound, target)
	return boundErr == nil && targetErr == nil && err == nil && filepath.IsLocal(relative)
}

func (l *lister) overlay(name string, item fs.DirEntry, module string) error {
	if item.IsDir() && ignored(item.Name()) {
		return fs.SkipDir
	}
	files := l.source.Files
	info, err := fs.Stat(files, name)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return err
	}
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return &fs.PathError{Op: "copy", Path: name, Err: fs.ErrInvalid}
	}
	e := entry{open: func() (fs.File, error) { return files.Open(name) }, info: info, mode: 0o600}
	// An embedded file system has no execute bits.
	if info.Mode()&0o100 != 0 || !info.IsDir() && hasShebang(e) {
		e.mode = 0o700
	}
	return l.put(path.Join(module, name), e)
}

func hasShebang(e entry) bool {
	file, err := e.open()
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 2))
	return bytes.Equal(head, []byte("#!"))
}

func (l *lister) put(place string, e entry) error {
	l.entries[place] = e
	if l.bytes += e.info.Size(); len(l.entries) > maxFiles || l.bytes > maxBytes {
		return fault.Invalid.Errorf("it has more than %d files or %d GiB: give it a directory of its own", maxFiles, maxBytes>>30)
	}
	return nil
}
