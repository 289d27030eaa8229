package tfconfig

import (
	"encoding/json"
	"errors"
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
	w := walker{tofu: tofu, installed: readManifest(dir, dataDir), loaded: map[string]*Module{}}
	if err := w.visit("", dir); err != nil {
		return nil, err
	}
	if w.incomplete {
		return w.modules, ErrNotInstalled
	}
	return w.modules, nil
}

type walker struct {
	tofu       bool
	installed  map[string]string
	loaded     map[string]*Module
	modules    []*Module
	incomplete bool
}

func (w *walker) visit(key, dir string) error {
	if strings.Count(key, ".") >= maxDepth || len(w.modules) >= maxModules {
		return fault.Invalid.Errorf("module calls go deeper than %d or number more than %d at %s: does a module call itself?",
			maxDepth, maxModules, dir)
	}
	if w.loaded[dir] == nil {
		m, err := Load(dir, w.tofu)
		if err != nil {
			return err
		}
		w.loaded[dir] = m
	}
	m := *w.loaded[dir]
	m.Key = key
	w.modules = append(w.modules, &m)

	for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
		childKey := strings.TrimPrefix(key+"."+name, ".")
		childDir := w.installed[childKey]
		if call := m.Calls[name]; call.Local() {
			childDir = filepath.Join(dir, filepath.FromSlash(strings.ReplaceAll(call.Source, `\`, "/")))
		} else if _, err := os.Stat(childDir); err != nil {
			w.incomplete = true
			continue
		}
		if err := w.visit(childKey, childDir); err != nil {
			return err
		}
	}
	return nil
}

// readManifest maps module keys to directories. A manifest that is missing or
// damaged lists nothing, and the next download writes it anew.
func readManifest(root, dataDir string) map[string]string {
	var manifest struct{ Modules []struct{ Key, Dir string } }
	if data, err := os.ReadFile(filepath.Join(dataDir, "modules", "modules.json")); err == nil {
		_ = json.Unmarshal(data, &manifest)
	}
	dirs := map[string]string{}
	for _, m := range manifest.Modules {
		if dirs[m.Key] = filepath.FromSlash(m.Dir); !filepath.IsAbs(dirs[m.Key]) {
			dirs[m.Key] = filepath.Join(root, dirs[m.Key])
		}
	}
	return dirs
}
