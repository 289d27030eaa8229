package workcopy

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/sys/dirlink"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// linksFile exists while a call has links to the source's surroundings. They last no longer,
// so that a program which copies or cleans Dir is not led to the caller's files.
const linksFile = workDir + "/links.json"

// maxPassingLinks is the exception: the links of a directory with more stay for the next call,
// since making them anew would cost more than all else.
const maxPassingLinks = 200

// mirror is a directory of the tree that stands for a real one.
type mirror struct {
	Real string
	// Private names what it held before it got links. ForTerraform marks one that
	// Terraform writes to, in which new files are private too.
	Private      []string
	ForTerraform bool
	// Lasting is set if its links outlast the call.
	Lasting bool
	// Copies are the stamps of files that were copied for want of a link.
	Copies map[string]string
}

// linker plans the links, so that they are on record before any is made.
type linker struct {
	*Copy
	skip    fs.FileInfo
	mirrors map[string]*mirror
	// links maps names to targets, and so does found for those that are there already.
	links, found map[string]string
}

// Link makes all that is around a local source reachable from the copy, by a link to each
// neighbour of each directory above it. skip is a directory that gets none.
func (c *Copy) Link(skip string) error {
	l := linker{Copy: c, mirrors: map[string]*mirror{}, links: map[string]string{}, found: map[string]string{}}
	l.skip, _ = os.Stat(skip)
	levels := upFrom(c.ModuleDir)
	names := namesIn(c.SourceDir + c.Subdir)
	actual := c.SourceDir
	git := filepath.Join(actual, ".git")
	if actual != "" && c.Place() != UnnamedPlace && exists(git) {
		l.mirrors[c.ModuleDir] = &mirror{Real: actual, ForTerraform: true, Copies: map[string]string{}}
		l.links[c.ModuleDir+"/.git"] = git
	}
	for level := 1; level < len(levels) && level <= len(names); level++ {
		dir := levels[level]
		below := levels[level-1]
		realName := names[len(names)-level]
		if actual != "" {
			actual = filepath.Dir(actual)
		}
		before := len(l.links)
		l.mirror(dir, actual, realName, below)
		l.mirrors[dir].Lasting = len(l.links)-before > maxPassingLinks && !c.inRoot(dir)
		if dir+"/"+realName != below && !c.isTerraforms(dir, realName) { // so that "../prod" leads back to a copy of another name
			l.links[dir+"/"+realName] = c.path(below)
		}
	}
	if len(l.mirrors) == 0 {
		return nil
	}
	if err := l.note(); err != nil {
		return err
	}
	return l.make()
}

func (l *linker) make() error {
	for name, target := range l.found {
		if l.links[name] == target {
			delete(l.links, name)
		} else if err := os.Remove(l.path(name)); err != nil {
			return err
		}
	}
	var copied bool
	for name, target := range l.links {
		// What fails is named if the module turns out to use it.
		if dirlink.Make(target, l.path(name)) != nil && onWindows && copySmallFile(target, l.path(name)) {
			l.mirrors[path.Dir(name)].Copies[path.Base(name)] = stampOf(l.path(name))
			copied = true
		}
	}
	if copied {
		return l.note()
	}
	return nil
}

// maxCopiedNeighbour bounds the cost of each call where files cannot be linked.
const maxCopiedNeighbour = 16 << 20

func copySmallFile(from, to string) bool {
	info, err := os.Stat(from)
	return err == nil && info.Mode().IsRegular() && info.Size() <= maxCopiedNeighbour && !exists(to) && copyFile(diskEntry(from, info), to) == nil
}

func (l *linker) note() error {
	data, _ := json.Marshal(l.mirrors) // strings only
	return os.WriteFile(l.path(linksFile), data, 0o600)
}

// mirror plans the links in dir to what is in actual, except for the way down to the source.
// Files that the tree has already come first.
func (l *linker) mirror(dir, actual, realBelow, below string) {
	if l.mirrors[dir] == nil {
		private := slices.DeleteFunc(namesOn(l.path(dir)), func(name string) bool {
			target := l.linkAt(dir + "/" + name)
			if target != "" {
				l.found[dir+"/"+name] = target
			}
			return target != ""
		})
		l.mirrors[dir] = &mirror{Real: actual, Private: private, ForTerraform: l.inRoot(dir) || actual == "", Copies: map[string]string{}}
	}
	for _, name := range namesOn(actual) {
		to := dir + "/" + name
		target := filepath.Join(actual, name)
		_, private := slices.BinarySearch(l.mirrors[dir].Private, name)
		switch {
		case name == realBelow || l.isTerraforms(dir, name) || l.links[to] != "":
		case l.skip != nil && name == l.skip.Name() && sameFile(l.skip, target):
		case !private:
			l.links[to] = target
		case to == below && to != l.Place().root()+"/"+modulesDir:
		case isDir(l.path(to)):
			l.mirror(to, target, "", l.ModuleDir)
		}
	}
}

// linkAt returns the target of a link that Link has made. It is empty for anything else.
func (c *Copy) linkAt(name string) string {
	target, _ := os.Readlink(c.path(name))
	if !filepath.IsAbs(target) || filepath.Base(target) != path.Base(name) && !within(c.dir, target) {
		return ""
	}
	if _, listed := slices.BinarySearch(c.Paths, name); listed {
		return ""
	}
	return target
}

func (c *Copy) inRoot(dir string) bool { return strings.HasPrefix(dir+"/", c.Place().root()+"/") }

// isTerraforms reports whether Terraform would take a file in dir for its own. Above a
// module that is called as a child, the tree has Terraform's directories.
func (c *Copy) isTerraforms(dir, name string) bool {
	switch strings.TrimPrefix(dir, c.Place().root()) {
	case "":
		return tfconfig.IsConfig(name) || tfconfig.IsAutoVars(name) || isTest(name) || strings.HasPrefix(name, ".terraform") ||
			strings.Contains(name, ".tfstate") || name == "terraform.d" || name == testsDir
	case "/.terraform":
		return slices.Contains([]string{"environment", "plugins", "providers", "terraform.tfstate"}, name)
	case "/" + modulesDir:
		return name == "modules.json" || name == "tfsafe.json" || strings.HasPrefix(dir+"/"+name, c.ModuleDir+".")
	default:
		return false
	}
}

// namesOn returns the sorted names in a directory, or none if it cannot be read.
func namesOn(dir string) []string {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(-1)
	slices.Sort(names)
	return names
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// isDir is false for a link to a directory.
func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func sameFile(info fs.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}
