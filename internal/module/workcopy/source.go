package workcopy

import (
	"context"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Source is what to copy.
type Source struct {
	// Dir is the module's directory, with no link in its path. It is empty if there are only Files.
	Dir string
	// Package, if set, is a download that holds Dir at Subdir, and is known by Name. All of it is
	// copied, and nothing in it may lead out of it. Link is Subdir as the address spells it, if
	// that goes through a link.
	Package, Subdir, Link, Name string
	// Bound, if set, is the directory that a local address names as the package, before its "//".
	Bound string
	// Files are laid over Dir.
	Files fs.FS
	// Inputs are the texts that the module is given, which may be paths.
	Inputs []string
	// Child is the name that a generated root calls the module by, if one does.
	Child string
	// Skip is a directory never to copy: the engine's own.
	Skip string
	// Sparse is for a copy that no deploy runs in. It gets only what the module names of its
	// package, and leaves out what is too large.
	Sparse bool
	// InPlace is set if the module runs in Dir, whose downloaded modules are then copied too.
	InPlace bool
}

const (
	wayOut = "name the directory that holds all that it uses before a //, as in REPO//MODULE, or set InPlace (--in-place)"

	// A package beyond these limits has most likely taken in a home directory.
	maxFiles = 100_000
	maxBytes = 4 << 30
	// These bound what one named path brings into a sparse copy.
	maxNamedFiles = 2_000
	maxNamedBytes = 256 << 20
)

// list decides what the copy is to hold.
func (c *Copy) list(ctx context.Context, source Source, place Place) (*lister, error) {
	l := newLister(source, place, c.manifest)
	var err error
	switch {
	case source.Package != "":
		err = l.addDownload(source)
	case source.Dir != "":
		err = l.addLocal(ctx, source)
		l.leaveOutSecretFiles(source.Dir)
	}
	if err == nil && source.Files != nil {
		err = l.overlay(source.Files, ".", l.module, 0)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fault.Invalid.Errorf("copying the module: %w", err)
	}
	l.placeLockFile()
	// Terraform would use these as its states.
	for name := range l.entries {
		if strings.HasPrefix(name, l.module+"/terraform.tfstate") || name == l.module+"/errored.tfstate" {
			delete(l.entries, name)
		}
	}
	return l, nil
}

// placeLockFile gives the provider store its copy. The module keeps its own only where git would miss it.
func (l *lister) placeLockFile() {
	name := l.module + "/" + tfconfig.LockFile
	lock, found := l.entries[name]
	if found && !lock.isLink() {
		l.entries[lockFile] = lock
	} else if info, err := os.Stat(lock.path); err == nil {
		l.entries[lockFile] = diskEntry(lock.path, info)
	}
	if !l.hasGit {
		delete(l.entries, name)
	}
}

func (l *lister) addDownload(source Source) (err error) {
	l.room = room{files: math.MaxInt, bytes: math.MaxInt64}
	if l.top, err = filepath.EvalSymlinks(source.Package); err != nil {
		return err
	}
	l.downloaded = true
	l.withGit = l.place != UnnamedPlace
	if err := l.addFollowed(source.Dir, l.module, nil); err != nil {
		return err
	}
	l.withGit = true
	return l.addAround(source.Dir)
}

func (l *lister) addLocal(ctx context.Context, source Source) error {
	found, err := reach.Of(ctx, source.Dir, source.Files, source.Inputs, source.Skip)
	if err != nil {
		return err
	}
	l.wanted = found.Paths
	for _, named := range found.Paths {
		l.named = append(l.named, l.nameOf(source.Dir, named))
	}
	if source.Sparse {
		l.addSparse(source)
		return nil
	}
	if l.top, l.withGit, err = packageOf(source, found); err != nil {
		return err
	}
	if err := l.addFollowed(source.Dir, l.module, nil); err != nil {
		return err
	}
	l.outsideModule = true
	if err := l.addAround(source.Dir); err != nil {
		return err
	}
	return l.requireNamed(source.Dir)
}

// packageOf returns the top of what a local module gets, and whether git's metadata comes with it.
func packageOf(source Source, found reach.Reach) (top string, withGit bool, err error) {
	if len(found.Paths) == 0 && !found.Git && found.Unbounded == "" {
		return source.Dir, false, nil
	}
	highest := found.Top(source.Dir)
	workTree := workTreeOf(source.Dir)
	switch {
	case source.Bound != "" && !reach.Within(source.Bound, highest):
		return "", false, fault.Invalid.Errorf("it uses files in %s, which is outside %s: %s", highest, source.Bound, wayOut)
	case source.Bound != "" && found.Git && workTree != "" && !reach.Within(source.Bound, workTree):
		return "", false, fault.Invalid.Errorf("it runs git, whose work tree %s is outside %s: %s", workTree, source.Bound, wayOut)
	case source.Bound != "":
		return source.Bound, true, nil
	case workTree != "" && reach.Within(workTree, highest):
		return workTree, true, nil
	case workTree == "" && found.Unbounded != "":
		return "", false, fault.Invalid.Errorf("%s leads out of the module, and does not say how far: %s", found.Unbounded, wayOut)
	case highest == filepath.Dir(highest):
		return "", false, fault.Invalid.Errorf("it uses files up to the root of the file system: %s", wayOut)
	default:
		return highest, true, nil
	}
}

// addAround lists the neighbours of each directory between the module and the package's top, as
// far up as the tree has room for.
func (l *lister) addAround(module string) error {
	from := module
	levels := upFrom(l.module)
	for level := 1; level < len(levels) && from != l.top && reach.Within(l.top, from); level++ {
		own := filepath.Base(from)
		placed := path.Base(levels[level-1])
		from = filepath.Dir(from)
		neighbours, err := os.ReadDir(from)
		if err != nil && !os.IsPermission(err) {
			return err
		}
		for _, neighbour := range neighbours {
			// Where the copy has another name, a local module also finds itself under its real one.
			name := neighbour.Name()
			if name != own && levels[level]+"/"+name == l.place.root()+"/"+modulesDir {
				if err := l.addAmongDownloads(filepath.Join(from, name)); err != nil {
					return err
				}
			}
			if name == placed || name == own && l.downloaded || l.isTerraforms(levels[level], name) {
				continue
			}
			if err := l.add(filepath.Join(from, name), levels[level]+"/"+name, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// addAmongDownloads is for a child that calls "../../modules/x". That leads to the directory of
// Terraform's downloads, which holds the child itself and its neighbours.
func (l *lister) addAmongDownloads(from string) error {
	dir := l.place.root() + "/" + modulesDir
	found, _ := os.ReadDir(from) // it may be no directory
	for _, file := range found {
		name := dir + "/" + file.Name()
		if _, taken := l.entries[name]; !taken && !isBelow(name, l.module) && !l.isTerraforms(dir, file.Name()) {
			if err := l.add(filepath.Join(from, file.Name()), name, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// requireNamed refuses a path that leads to a file in the source, and not to that file in the
// copy. To fileset that is no error, and means that resources should go.
func (l *lister) requireNamed(module string) error {
	for i, name := range l.named {
		wanted := l.wanted[i]
		aboveModule := inTree(name) && isBelow(name, l.module) && (reach.Within(wanted, module) || path.Base(name) == filepath.Base(wanted))
		if !aboveModule && l.entries[name].path != wanted && !l.isLeftOut(wanted) && !l.leadsThroughLink(wanted) {
			relative, _ := filepath.Rel(module, wanted)
			return fault.Invalid.Errorf("it uses %s, which its private copy cannot reach: set Relocate (--relocate) "+
				"if the source has moved, or else InPlace (--in-place)", filepath.ToSlash(relative))
		}
	}
	return nil
}

// isLeftOut reports whether a path is in something that no copy has, or that it cannot read.
func (l *lister) isLeftOut(file string) bool {
	info, err := os.Lstat(file)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() || l.own.isState(file) {
		return true
	}
	for ; file != l.top && reach.Within(l.top, file); file = filepath.Dir(file) {
		if l.ignores(filepath.Base(file)) || sameFile(l.skip, file) {
			return true
		}
	}
	return false
}

// leadsThroughLink is true of a path that is named twice, the second time as it really is.
func (l *lister) leadsThroughLink(file string) bool {
	actual, _ := filepath.EvalSymlinks(file)
	return actual != file
}

// addSparse never fails, since a deploy does not depend on it.
func (l *lister) addSparse(source Source) {
	l.top = reach.Reach{Paths: l.wanted}.Top(source.Dir)
	l.outsideModule = true
	if !l.addWithin(room{maxFiles, maxBytes}, source.Dir, l.module) {
		found, _ := os.ReadDir(source.Dir)
		for _, file := range found {
			if !file.IsDir() {
				l.addWithin(room{1, maxNamedBytes}, filepath.Join(source.Dir, file.Name()), l.module+"/"+file.Name())
			}
		}
	}
	for i, name := range l.named {
		if _, listed := l.entries[name]; !listed && inTree(name) && !l.leadsThroughLink(filepath.Dir(l.wanted[i])) {
			l.addWithin(room{maxNamedFiles, maxNamedBytes}, l.wanted[i], name)
		}
	}
	if source.InPlace {
		l.addWithin(room{maxFiles, maxBytes}, filepath.Join(source.Dir, modulesDir), l.module+"/"+modulesDir)
	}
}

// addWithin lists a tree if it fits, and otherwise notes it as too large. It replaces no entry.
func (l *lister) addWithin(limit room, from, to string) (fits bool) {
	part := *l
	part.entries = map[string]entry{}
	part.room = limit
	if err := part.add(from, to, nil); err != nil {
		l.tooLarge = append(l.tooLarge, from)
		return false
	}
	for name, e := range part.entries {
		if _, listed := l.entries[name]; !listed {
			l.entries[name] = e
		}
	}
	return true
}

// nameOf returns the name in the copy of a path near the module's directory.
func (l *lister) nameOf(module, file string) string {
	relative, _ := filepath.Rel(module, file)
	return path.Join(l.module, filepath.ToSlash(relative))
}

// isTerraforms reports whether Terraform would take a file in dir for its own. Above a
// module that is called as a child, the tree has Terraform's directories.
func (l *lister) isTerraforms(dir, name string) bool {
	switch strings.TrimPrefix(dir, l.place.root()) {
	case "":
		return tfconfig.IsConfig(name) || tfconfig.IsAutoVars(name) || isTest(name) || strings.HasPrefix(name, ".terraform") ||
			strings.Contains(name, ".tfstate") || name == "terraform.d" || name == testsDir
	case "/.terraform":
		return slices.Contains([]string{"environment", "plugins", "providers", "terraform.tfstate"}, name)
	case "/" + modulesDir:
		return name == "modules.json" || name == PinsFile || strings.HasPrefix(dir+"/"+name, l.module+".")
	default:
		return false
	}
}
