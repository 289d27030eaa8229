package workcopy

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

var (
	// pathStart matches where a path may begin: after path.module or its like, or at
	// "../" anywhere in a text or command.
	pathStart = regexp.MustCompile(`\$\{(?:abspath\()?path\.(module|root|cwd)\)?\}/|["'\s=]((?:\./)?\.\./)`)
	parentOf  = regexp.MustCompile(`dirname\((?:abspath\()?path\.(module|root|cwd)\)`)
)

// Reach is what a module seems to use outside its directory, by name in the tree. It is
// a guess, so it never decides what a module can see: only what is kept for the day that
// its source is gone, and what an approval covers.
type Reach []string

// Reach reads the modules, and the texts among their inputs, for relative paths. It
// refuses one that leads to a file in the source and to nothing in the tree: to
// fileset that is no error, and means that resources should go.
func (c *Copy) Reach(modules []*tfconfig.Module, inputs []string) (Reach, error) {
	var reach Reach
	for _, text := range inputs {
		if strings.HasPrefix(text, "../") {
			reach = append(reach, path.Join(c.ModuleDir, text))
		}
	}
	read := map[string]bool{}
	for _, module := range modules {
		if dir := c.name(module.Dir); !read[dir] && !c.isDownloadedChild(dir) {
			read[dir] = true
			reach = append(reach, dir)
			for _, file := range module.Files {
				reach = append(reach, pathsIn(withoutComments(file), dir, c.ModuleDir)...)
			}
		}
	}
	slices.Sort(reach)
	reach = slices.DeleteFunc(slices.Compact(reach), c.inModule)
	for _, name := range reach {
		relative, _ := filepath.Rel(c.ModuleDir, name)
		inSource := c.SourceDir != "" && exists(filepath.Join(c.SourceDir, relative))
		inPackage := c.Subdir != "" && filepath.IsLocal(filepath.Join(c.Subdir, relative))
		if inSource && !exists(c.path(name)) || (inSource || inPackage) && !inTree(name) {
			return nil, fault.Invalid.Errorf("the module uses %s, which its private copy cannot reach: set Relocate (--relocate) "+
				"if the source has moved, or else InPlace (--in-place)", filepath.ToSlash(relative))
		}
	}
	return slices.DeleteFunc(reach, func(name string) bool { return !inTree(name) || c.SourceDir == "" }), nil
}

func (m manifest) inModule(name string) bool { return strings.HasPrefix(name+"/", m.ModuleDir+"/") }

// isDownloadedChild reports whether Terraform has fetched the module in dir.
func (c *Copy) isDownloadedChild(dir string) bool {
	key, inModules := strings.CutPrefix(dir, c.Place().root()+"/"+modulesDir+"/")
	key, _, _ = strings.Cut(key, "/")
	return inModules && (c.ModuleDir == c.Place().root() || strings.Contains(key, "."))
}

// withoutComments returns nothing for a file that cannot hold a path which leads up.
func withoutComments(file tfconfig.File) string {
	if !bytes.Contains(file.Bytes, []byte("..")) && !bytes.Contains(file.Bytes, []byte("dirname(")) {
		return ""
	}
	text := append(slices.Clone(file.Bytes), '\n')
	if !strings.HasSuffix(file.Path, ".json") {
		comments, _ := hclfile.Comments(file.Bytes) // it has been parsed
		for _, comment := range comments {
			clear(text[comment.Start.Byte:comment.End.Byte])
		}
	}
	return string(text) + "\n"
}

func pathsIn(config, module, root string) (names []string) {
	bases := map[string][]string{"module": {module}, "root": {root}, "cwd": {root}, "": {root, module}}
	add := func(base string, paths ...string) {
		for _, dir := range bases[base] {
			for _, relative := range paths {
				names = append(names, path.Join(dir, relative))
			}
		}
	}
	for _, at := range pathStart.FindAllStringSubmatchIndex(config, -1) {
		if at[2] >= 0 {
			add(config[at[2]:at[3]], candidates(config[at[1]:], true)...)
		} else {
			add("", candidates(config[at[4]:], false)...)
		}
	}
	for _, match := range parentOf.FindAllStringSubmatch(config, -1) {
		add(match[1], "..")
	}
	return names
}

// candidates returns what the path at the start of text may name. Where it goes on
// with a template or a pattern, that is the whole directory reached so far.
func candidates(text string, surelyPath bool) (paths []string) {
	for _, enders := range []string{"\"\n\\", "\"\n\\' \t;&|)"} { // a space may be in the name, or end it
		end := strings.IndexAny(text, enders+"$%*?[{") // there is always a last newline
		name, open := text[:end], !strings.Contains(enders, text[end:end+1])
		if open {
			name = path.Dir(name + "x")
		}
		name = path.Clean(name)
		if strings.HasPrefix(name+"/", "../") && (surelyPath || open || path.Base(name) != "..") {
			paths = append(paths, name)
		}
	}
	return paths
}

// What one path may bring in. Beyond that it is most likely a whole repository.
const (
	maxReachedFiles = 2_000
	maxReachedBytes = 256 << 20
)

// outside lists the files that a local module reaches, and those that its links lead to.
// It leaves out the paths that are too large, and names them.
func (c *Copy) outside(reach Reach) (entries map[string]entry, tooLarge []string) {
	names := slices.Clone(reach)
	for _, name := range c.Paths {
		if _, regular := c.Versions[name]; regular {
			continue
		}
		if target, err := os.Readlink(c.path(name)); err == nil && c.SourceDir != "" && (filepath.IsAbs(target) || !c.inModule(path.Join(path.Dir(name), target))) {
			names = append(names, name)
		}
	}
	module, _ := os.Stat(c.path(c.ModuleDir))
	entries = map[string]entry{}
	for _, name := range names {
		l := lister{entries: map[string]entry{}, followLinks: true, files: maxReachedFiles, bytes: maxReachedBytes, skip: module}
		if l.addFollowed(c.path(name), name, nil) != nil {
			relative, _ := filepath.Rel(c.ModuleDir, name)
			tooLarge = append(tooLarge, filepath.ToSlash(relative))
			continue
		}
		for name, e := range l.entries {
			if !c.isTerraforms(path.Dir(name), path.Base(name)) || c.inModule(name) {
				entries[name] = e
			}
		}
	}
	return entries, tooLarge
}

// File is one that a plan may depend on.
type File struct {
	Path string
	// Original is the SHA-256 of the source's version, if a run has rewritten the file.
	Original string
}

// Files returns those of the module and its reach, by names that are the same on every machine.
func (c *Copy) Files(reach Reach) map[string]File {
	files := map[string]File{}
	add := func(name string, file File) {
		if relative, _ := filepath.Rel(c.ModuleDir, name); name == lockFile {
			files[path.Base(name)] = file
		} else if !strings.Contains(name+"/", "/.git/") {
			files[filepath.ToSlash(relative)] = file
		}
	}
	outside, _ := c.outside(reach)
	for name, e := range outside {
		add(name, File{Path: e.path})
	}
	for _, name := range c.Paths {
		file := File{Path: c.path(name)}
		source, _, _ := strings.Cut(c.Versions[name].Source, " ")
		if !strings.HasPrefix(c.Versions[name].Copy, source) {
			file.Original = source
		}
		add(name, file)
	}
	return files
}
