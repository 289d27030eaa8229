package workcopy

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// PinsFile says what each downloaded module was downloaded for. It lies among them, and is written after them.
const PinsFile = "tfsafe.json"

// File is one that a plan may depend on.
type File struct {
	Path string
	// Original is the SHA-256 of the source's version, if a run has rewritten the file.
	Original string
	// Checksum is the same for any regular file that this call has brought up to date, and that has not changed since.
	Checksum string
}

// Files returns the module's own and those that it names, by names that are the same on every
// machine. A named directory that is very large is most likely a whole repository, and is left out.
func (c *Copy) Files() map[string]File {
	files := map[string]File{}
	for i, dir := range append([]string{c.ModuleDir, lockFile}, c.Named...) {
		below := c.pathsBelow(dir)
		if i > 0 && len(below) > maxNamedFiles {
			continue
		}
		for _, name := range below {
			relative, _ := filepath.Rel(c.ModuleDir, name)
			relative = filepath.ToSlash(relative)
			if name == lockFile {
				relative = path.Base(name)
			}
			if isBelow(modulesDir, relative) {
				continue // which are known by their configuration and their revision
			}
			file := File{Path: c.path(name)}
			source, _, _ := strings.Cut(c.Versions[name].Source, " ")
			if !strings.HasPrefix(c.Versions[name].Copy, source) {
				file.Original = source
			}
			if c.verified && stampOf(file.Path) == c.Versions[name].CopyStamp {
				file.Checksum = source
			}
			files[relative] = file
		}
	}
	return files
}

// pathsBelow leaves out git's metadata.
func (c *Copy) pathsBelow(dir string) (names []string) {
	first, _ := slices.BinarySearch(c.Paths, dir)
	for _, name := range c.Paths[first:] {
		if !strings.HasPrefix(name, dir) {
			break
		}
		if isBelow(dir, name) && !strings.Contains(name+"/", "/.git/") {
			names = append(names, name)
		}
	}
	return names
}

// MoveMadeFiles moves the files that runs have made or rewritten, which exist nowhere else, into
// a new directory. It returns their names there, which are as in the tree.
func (c *Copy) MoveMadeFiles(to string) (names []string, err error) {
	top := c.path(workDir + "/_")
	pins, _ := os.Stat(filepath.Join(c.Root(), modulesDir, PinsFile)) // there may be no downloads
	err = filepath.WalkDir(top, func(file string, item fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if item.Name() == ".git" && item.IsDir() {
			return fs.SkipDir
		}
		if !item.Type().IsRegular() || !c.wasMade(c.name(file), item, pins) {
			return nil
		}
		name := strings.TrimPrefix(c.name(file), workDir+"/")
		for strings.HasPrefix(name, "_/") {
			name = name[len("_/"):]
		}
		target := filepath.Join(to, filepath.FromSlash(name))
		if _, err := os.Lstat(target); err == nil { // as where several directories are called "_"
			name = strings.TrimPrefix(c.name(file), workDir+"/")
			target = filepath.Join(to, filepath.FromSlash(name))
		}
		names = append(names, name)
		return errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.Rename(file, target))
	})
	if errors.Is(err, fs.ErrNotExist) && len(names) == 0 {
		return nil, nil
	}
	return names, err
}

// wasMade tells a run's file among the downloaded modules by its being newer than their pins.
func (c *Copy) wasMade(name string, item fs.DirEntry, pins fs.FileInfo) bool {
	if v, copied := c.Versions[name]; copied {
		return v.Copy != v.Source || checksumOf(c.path(name)) != v.Copy
	}
	_, listed := slices.BinarySearch(c.Paths, name)
	if listed || secretfile.IsGenerated(item.Name()) || item.Name() == tfconfig.LockFile {
		return false
	}
	dataDir := c.Place().root() + "/.terraform"
	if !isBelow(dataDir, name) || isBelow(dataDir, c.ModuleDir) && isBelow(c.ModuleDir, name) {
		return true
	}
	info, err := item.Info()
	inDownload := isBelow(dataDir+"/modules", path.Dir(path.Dir(name)))
	return err == nil && pins != nil && inDownload && info.ModTime().After(pins.ModTime())
}
