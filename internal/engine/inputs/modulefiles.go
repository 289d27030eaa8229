package inputs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
)

// ModuleFiles are where a relative path of a file of variables or backend settings may lead,
// besides the current directory. The zero value has no files.
type ModuleFiles struct {
	// Secret files lie over Overlay, and that over the directory Dir. Each can be empty.
	Secret  map[string][]byte
	Overlay fs.FS
	Dir     string
	// Package, if set, is the download that holds Dir. Nothing outside it is read.
	Package string
	// Original is the caller's directory that Dir is, or is a copy of.
	Original string
	// StandIn is set for the empty module that takes the place of one that cannot be had.
	StandIn bool
}

// read returns the module's file at a path, unless that is the very file which the path names
// from the current directory. It refuses a path that names two files.
func (m ModuleFiles) read(path string) (data []byte, found bool, err error) {
	if !isRelative(path) {
		return nil, false, nil
	}
	here, hereErr := os.Stat(path)
	data, found, err = m.readLaidOver(filepath.ToSlash(filepath.Clean(path)))
	if !found {
		if original, err := os.Stat(filepath.Join(m.Original, path)); m.Original != "" && err == nil && hereErr == nil && os.SameFile(here, original) {
			return nil, false, nil
		}
		data, found, err = m.readFromDir(path)
	}
	if found && hereErr == nil {
		return nil, false, fault.Invalid.Errorf("%s is both in the module and in the current directory: "+
			"give the absolute path of your own file, or run from another directory to use the module's", path)
	}
	return data, found, fault.Invalid.Wrap(err)
}

// isRelative is also false for a path from the root of the current drive on Windows.
func isRelative(path string) bool {
	return path != "" && !os.IsPathSeparator(path[0]) && filepath.VolumeName(path) == ""
}

func (m ModuleFiles) readLaidOver(name string) (data []byte, found bool, err error) {
	data, found = m.Secret[name]
	if found || m.Overlay == nil || !fs.ValidPath(name) {
		return data, found, nil
	}
	file, err := m.Overlay.Open(name)
	if err != nil {
		return nil, !errors.Is(err, fs.ErrNotExist), err
	}
	defer file.Close()
	data, err = bounded.ReadAll(file, hclfile.MaxSize)
	return data, true, err
}

func (m ModuleFiles) readFromDir(path string) (data []byte, found bool, err error) {
	if m.Dir == "" {
		return nil, false, nil
	}
	file, err := filepath.EvalSymlinks(m.Dir + string(filepath.Separator) + path) // Join would take ".." before the links.
	if err != nil || m.Package != "" && !reach.Within(m.Package, file) {
		return nil, false, nil //nolint:nilerr // The module has no such file.
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return nil, false, nil
	}
	data, err = bounded.ReadFile(file, hclfile.MaxSize)
	return data, true, err
}

// mayBeInModule reports whether a path names nothing in the current directory, and could in a module.
func mayBeInModule(path string) bool {
	_, err := os.Stat(path)
	return isRelative(path) && errors.Is(err, fs.ErrNotExist)
}

func errNowhere(path string) error {
	return fault.Invalid.Errorf("%s is neither in the current directory nor in the module: check its path: %w", path, fs.ErrNotExist)
}

// UseModule reads the files that the caller has named in the module. A call that falls back to
// another copy of the module reads them again there.
func (in *Inputs) UseModule(module ModuleFiles) error {
	in.upward = nil
	if err := in.mergeVariables(module); err != nil {
		return err
	}
	for _, path := range in.Given.Backend.Files {
		if mayBeInModule(path) {
			in.upward = append(in.upward, path)
		}
	}
	var err error
	in.backend, err = knownBackendSettings(in.Given.Backend, module, in.secrets)
	return err
}
