package workcopy

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// lister collects entries by their names in the copy.
type lister struct {
	entries map[string]entry
	place   Place
	// module is the name of the module's directory in the copy.
	module string
	// top is the real directory that holds all that is copied.
	top string
	// wanted are the real paths outside the module that it names, and named their names in the copy.
	wanted, named []string
	tooLarge      []string

	// skip is the engine's directory, and own knows the deployment's state.
	skip fs.FileInfo
	own  manifest
	// downloaded is set for a package that nobody vouches for.
	downloaded bool
	// outsideModule is set once what cannot be read is no longer an error.
	outsideModule bool
	// followLinks puts what a link leads to in its place.
	followLinks bool
	// privateModes is set where directories get 0700, and the owner can write to every file.
	privateModes bool
	// withGit is set if git's metadata is copied, and hasGit once some has been.
	withGit, hasGit bool
	room            room
}

// room is how much may still be listed.
type room struct {
	files int
	bytes int64
}

func newLister(source Source, place Place, own manifest) *lister {
	unnamed := place == UnnamedPlace
	l := &lister{
		entries: map[string]entry{}, place: place, module: place.root(), own: own,
		privateModes: unnamed, followLinks: unnamed || onWindows, room: room{maxFiles, maxBytes},
	}
	l.skip, _ = os.Stat(source.Skip) // one that does not exist is never met
	if source.Child != "" {
		l.module = path.Join(l.module, ChildPath(source.Child, source.Subdir))
	}
	return l
}

// ignores also knows what a call in place has in the caller's directory.
func (l *lister) ignores(name string) bool {
	return name == ".terraform" || name == ".git" && !l.withGit || secretfile.IsGenerated(name) || strings.HasPrefix(name, ".tfsafe-shelv")
}

// add lists a file, link or tree.
func (l *lister) add(from, to string, parents []fs.FileInfo) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil || l.ignores(info.Name()) || l.own.isState(from):
		return nil //nolint:nilerr // Terraform names the file if the module needs it
	case info.Name() == ".git":
		return l.addGit(from, to)
	case !isLink(info):
		return l.addFound(from, to, info, parents)
	}
	inside := l.staysInside(from)
	switch {
	case inside && !l.followLinks:
		return l.put(to, diskEntry(from, info))
	case inside, !l.downloaded && l.isWanted(from, to):
		return l.addFollowed(from, to, parents)
	default:
		return nil
	}
}

// isWanted reports whether a link that leaves the package is worth its content. A directory that
// nothing names, such as a build tool's cache, is not.
func (l *lister) isWanted(link, to string) bool {
	info, err := os.Stat(link)
	named := slices.ContainsFunc(l.wanted, func(wanted string) bool { return reach.Within(link, wanted) || reach.Within(wanted, link) })
	return err == nil && (info.Mode().IsRegular() || named || isBelow(l.module, to))
}

// addFollowed passes over a link that dangles or loops.
func (l *lister) addFollowed(from, to string, parents []fs.FileInfo) error {
	info, err := os.Stat(from)
	if err != nil {
		return nil //nolint:nilerr // as in add
	}
	return l.addFound(from, to, info, parents)
}

func (l *lister) addFound(from, to string, info fs.FileInfo, parents []fs.FileInfo) error {
	e := diskEntry(from, info)
	e.optional = l.outsideModule
	if info.Mode().IsRegular() {
		if l.privateModes {
			e.mode |= 0o600
		}
		return l.put(to, e)
	}
	same := func(other fs.FileInfo) bool { return other != nil && os.SameFile(info, other) }
	if !info.IsDir() || same(l.skip) && to != l.module || slices.ContainsFunc(parents, same) {
		return nil
	}
	if l.privateModes {
		e.mode = fs.ModeDir | 0o700
	}
	if err := l.put(to, e); err != nil {
		return err
	}
	children, err := os.ReadDir(from)
	if err != nil && !e.canDoWithout(err) {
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

// staysInside wants a link's target to be relative, and to pass nothing outside the package on its
// way. Only in a local package may it dangle.
func (l *lister) staysInside(link string) bool {
	target, _ := os.Readlink(link)
	dir, _ := filepath.EvalSymlinks(filepath.Dir(link))
	inPackage, _ := filepath.Rel(l.top, dir)
	end, err := filepath.EvalSymlinks(link)
	endsInside := err == nil && reach.Within(l.top, end) || errors.Is(err, fs.ErrNotExist) && !l.downloaded
	// A link in a directory that is itself followed would start from somewhere else in the copy.
	inOwnPlace := dir == filepath.Dir(link) || l.followLinks || filepath.IsLocal(target)
	return !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(inPackage, target)) && endsInside && inOwnPlace
}

func sameFile(info fs.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return info != nil && err == nil && os.SameFile(info, other)
}

func (l *lister) put(name string, e entry) error {
	l.entries[name] = e
	l.room.files--
	l.room.bytes -= e.size
	switch {
	case l.room.files >= 0 && l.room.bytes >= 0:
		return nil
	case l.outsideModule:
		return fault.Invalid.Errorf("it reaches out into %s, which has more than %d files or %d GiB: %s", l.top, maxFiles, maxBytes>>30, wayOut)
	default:
		return fault.Invalid.Errorf("it has more than %d files or %d GiB: give it a directory of its own, or set InPlace (--in-place)", maxFiles, maxBytes>>30)
	}
}
