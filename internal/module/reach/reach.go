// Package reach finds what a local module uses outside its own directory, by reading its files
// and its inputs for paths that lead up and for git. It errs towards finding too much, since that
// costs only a larger copy.
package reach

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

const (
	// maxFileSize is that of the largest file that is read, unless it is configuration.
	maxFileSize = 1 << 20
	// maxFiles bounds the reading. No larger tree can be copied.
	maxFiles = 100_000
)

// Reach is what a module uses outside its directory. The zero value is nothing.
type Reach struct {
	// Paths are absolute and sorted. Each exists, since a copy does as well for one that does not.
	Paths []string
	// Git is set if the module asks git about its repository.
	Git bool
	// Unbounded names a file that leads up by a number of levels which only Terraform can tell.
	Unbounded string
}

// Of reads the module in dir, which has no link in its path, and the local modules and scripts
// that it names. files are laid over it, and can be nil. inputs are the texts that it is given.
// The directory skip is never read. The only error is that ctx has ended.
func Of(ctx context.Context, dir string, files fs.FS, inputs []string, skip string) (Reach, error) {
	f := &finder{ctx: ctx, root: dir, paths: map[string]bool{}, seen: map[string]bool{}}
	f.skip, _ = filepath.EvalSymlinks(skip) // one that does not exist is never met
	f.readTree(dir)
	if files != nil {
		f.readOverlay(files)
	}
	for _, input := range inputs {
		f.readText(file{dir: dir, kind: script}, input)
	}
	f.Paths = slices.Sorted(maps.Keys(f.paths))
	return f.Reach, ctx.Err()
}

// Top returns the lowest directory that holds dir and all the paths.
func (r Reach) Top(dir string) string {
	for _, name := range r.Paths {
		for !Within(dir, name) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
	return dir
}

// Within reports whether name is dir or lies below it.
func Within(dir, name string) bool {
	relative, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(relative)
}

type finder struct {
	Reach
	ctx         context.Context
	root, skip  string
	paths, seen map[string]bool
	// buffer holds the file that was read last, since most are only looked at.
	buffer bytes.Buffer
}

// kind says how a file's text is read.
type kind int

const (
	// data can hold a path, but its lone dots are seldom one.
	data kind = iota
	script
	configuration
)

// file is where a text comes from.
type file struct {
	name, dir string
	kind      kind
}

// readTree reads a file, or all that is below a directory.
func (f *finder) readTree(name string) {
	if f.ctx.Err() != nil || f.seen[name] || name == f.skip || len(f.seen) > maxFiles || isPassedOver(filepath.Base(name)) && name != f.root {
		return
	}
	f.seen[name] = true
	info, err := os.Lstat(name)
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0:
		f.readLink(name)
	case info.IsDir():
		entries, _ := os.ReadDir(name) // what cannot be read cannot be copied either
		for _, entry := range entries {
			f.readTree(filepath.Join(name, entry.Name()))
		}
	case info.Mode().IsRegular():
		f.readFile(os.DirFS(filepath.Dir(name)), info.Name(), filepath.Dir(name))
	}
}

// readLink names where a relative link leads. The copy has an absolute one's content in its place.
func (f *finder) readLink(link string) {
	actual, err := filepath.EvalSymlinks(link)
	if err != nil {
		return
	}
	if target, _ := os.Readlink(link); !filepath.IsAbs(target) {
		f.name(filepath.Join(filepath.Dir(link), target))
		f.name(actual)
		f.readTree(actual)
	}
	// The paths in a linked file start from where the link is.
	if info, err := os.Stat(actual); err == nil && info.Mode().IsRegular() {
		f.readFile(os.DirFS(filepath.Dir(link)), filepath.Base(link), filepath.Dir(link))
	}
}

func (f *finder) readOverlay(files fs.FS) {
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error { // copying them reports a failure
		if err == nil && entry.Type().IsRegular() && !isPassedOver(entry.Name()) {
			f.readFile(files, name, filepath.Join(f.root, filepath.FromSlash(path.Dir(name))))
		}
		return f.ctx.Err()
	})
}

// isPassedOver knows the files that no run gets a path from.
func isPassedOver(name string) bool {
	return slices.Contains([]string{".git", ".github", ".terraform", "node_modules"}, name) ||
		slices.Contains([]string{".md", ".rst", ".adoc"}, path.Ext(name)) ||
		strings.Contains(name, ".tfstate") || strings.Contains(name, ".tftest.") || strings.Contains(name, ".tofutest.")
}

func (f *finder) readFile(files fs.FS, name, dir string) {
	opened, err := files.Open(name)
	if err != nil {
		return
	}
	defer opened.Close()
	base := path.Base(name)
	from := file{name: filepath.Join(dir, base), dir: dir}
	limit := int64(maxFileSize)
	if tfconfig.IsConfig(base) || path.Ext(base) == ".tfvars" {
		from.kind = configuration
		limit = hclfile.MaxSize
	}
	f.buffer.Reset()
	_, _ = f.buffer.ReadFrom(io.LimitReader(opened, limit)) // as much as can be read is searched
	content := f.buffer.Bytes()
	if from.kind == data && (dir == f.root || isScript(base, content)) {
		from.kind = script
	}
	// Without its zero bytes, UTF-16 reads as the patterns expect. Other files that have any are no text.
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		content = bytes.ReplaceAll(content[2:], []byte{0}, nil)
	}
	if bytes.IndexByte(content, 0) >= 0 || !mayReach(content) {
		return
	}
	if from.kind == configuration && path.Ext(base) != ".json" {
		hclfile.BlankComments(content)
	}
	f.readText(from, string(content))
}

func isScript(name string, content []byte) bool {
	extensions := []string{".sh", ".bash", ".ps1", ".bat", ".cmd", ".tpl", ".tftpl", ".mk"}
	return bytes.HasPrefix(content, []byte("#!")) || name == "Makefile" || slices.Contains(extensions, path.Ext(name))
}

// name notes a path that exists, if it is outside the module. A file there may be a script with paths of its own.
func (f *finder) name(name string) {
	if Within(f.root, name) {
		return
	}
	f.paths[name] = true
	if actual, err := filepath.EvalSymlinks(name); err == nil && !Within(f.root, actual) {
		f.paths[actual] = true
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		f.readTree(name)
	}
}
