package tfconfig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

const (
	maxDepth   = 64
	maxModules = 20_000
)

// ErrNotInstalled means that a called module has not been downloaded.
var ErrNotInstalled = errors.New("a module is not installed")

// LoadTree reads the module in dir and all that it calls, root first. It finds
// downloaded modules through the manifest that Terraform keeps in dataDir,
// which is relative to dir unless absolute. If some are missing it returns the
// others, and ErrNotInstalled.
func LoadTree(dir, dataDir string, tofu bool) ([]*Module, error) {
	if !filepath.IsAbs(dataDir) {
		dataDir = filepath.Join(dir, dataDir)
	}
	top, err := Load(context.Background(), dir, tofu)
	if err != nil {
		return nil, err
	}
	return walk(context.Background(), top, "", dir, dataDir)
}

// LoadChildren is like LoadTree for a module that is loaded already, and has the
// given key in the configuration whose root directory is root.
func LoadChildren(ctx context.Context, top *Module, key, root string) ([]*Module, error) {
	return walk(ctx, top, key, root, filepath.Join(root, ".terraform"))
}

// locate returns the directory of the module that one in dir calls by a local path. Like
// Terraform it follows links, apart from those on the way to the root.
func (w *walker) locate(dir, source string) string {
	joined := filepath.Join(dir, source)
	actual, err := filepath.EvalSymlinks(joined)
	root, rootErr := filepath.EvalSymlinks(w.root)
	relative, relativeErr := filepath.Rel(root, actual)
	if errors.Join(err, rootErr, relativeErr) != nil {
		return joined // loading it tells what is wrong
	}
	return filepath.Join(w.root, relative)
}

func walk(ctx context.Context, top *Module, key, root, dataDir string) ([]*Module, error) {
	w := walker{tofu: top.tofu, root: root, installed: readManifest(dataDir).dirs(root), loaded: map[string]*Module{top.Dir: top}}
	read := 0
	for _, file := range top.Files {
		read += len(file.Bytes)
	}
	w.parse = measuring(ctx, read, func() error { return measure(ctx, w, key, top.Dir) })
	if err := w.visit(key, top.Dir); err != nil {
		return nil, err
	}
	if w.incomplete {
		return w.modules, ErrNotInstalled
	}
	return w.modules, nil
}

type walker struct {
	parse      parseFunc
	tofu       bool
	installed  map[string]string
	root       string
	loaded     map[string]*Module
	modules    []*Module
	incomplete bool
}

func (w *walker) visit(key, dir string) error {
	if strings.Count(key, ".") >= maxDepth || len(w.modules) >= maxModules {
		return fault.Invalid.Errorf("module calls go deeper than %d or number more than %d at %s: does a module call itself?",
			maxDepth, maxModules, dir)
	}
	if err := w.load(dir); err != nil {
		return err
	}
	m := *w.loaded[dir]
	m.Key = key
	w.modules = append(w.modules, &m)

	for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
		childDir := w.installed[childKey(key, name)]
		if call := m.Calls[name]; call.Local() {
			childDir = w.locate(dir, filepath.FromSlash(call.Path()))
			if _, err := os.Stat(childDir); errors.Is(err, fs.ErrNotExist) {
				return fault.Invalid.Errorf("%s: module %q has the source %q, and there is no such directory: correct the path", call.Position, name, call.Source)
			}
		} else if childDir == "" {
			w.incomplete = true
			continue
		} else if err := w.load(childDir); isFinal(err) {
			return err
		} else if err != nil { // downloading it again may help
			w.incomplete = true
			continue
		}
		if err := w.visit(childKey(key, name), childDir); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) load(dir string) (err error) {
	if w.loaded[dir] == nil {
		w.loaded[dir], err = load(w.parse, dir, w.tofu)
	}
	return err
}

// Shape describes all that init takes from the modules, apart from the backend.
func Shape(modules []*Module) string {
	var shape strings.Builder
	for _, m := range modules {
		fmt.Fprintf(&shape, "%q %q %q %q\n", m.Key, m.Dir, m.RequiredVersion, m.OpenTofuVersion)
		for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
			fmt.Fprintf(&shape, "%q %q\n", name, []string{m.Calls[name].Source, m.Calls[name].Version})
		}
	}
	return shape.String()
}
