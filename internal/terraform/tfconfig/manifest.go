package tfconfig

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

// manifest is Terraform's list of installed modules.
type manifest struct{ Modules []Installed }

// Installed is one module of that list.
type Installed struct {
	Key, Source string
	Version     string `json:",omitempty"`
	Dir         string
}

// ManifestPath is where that list is in a data directory.
func ManifestPath(dataDir string) string { return filepath.Join(dataDir, "modules", "modules.json") }

// readManifest takes one that is missing or damaged as empty. The next download
// writes it anew.
func readManifest(dataDir string) manifest {
	var m manifest
	if data, err := os.ReadFile(ManifestPath(dataDir)); err == nil && json.Unmarshal(data, &m) != nil {
		return manifest{}
	}
	return m
}

func (m manifest) write(dataDir string) error {
	data, _ := json.Marshal(m) // strings only
	if err := os.MkdirAll(filepath.Dir(ManifestPath(dataDir)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(ManifestPath(dataDir), data, 0o600)
}

func (m manifest) dirs(root string) map[string]string {
	dirs := map[string]string{}
	for _, module := range m.Modules {
		if dirs[module.Key] = filepath.FromSlash(module.Dir); !filepath.IsAbs(dirs[module.Key]) {
			dirs[module.Key] = filepath.Join(root, dirs[module.Key])
		}
	}
	return dirs
}

// Record tells Terraform that the module with this key is installed in dir.
func Record(root, key, source, dir string) error {
	dataDir := filepath.Join(root, ".terraform")
	m := readManifest(dataDir)
	m.record([]Installed{{Key: key, Source: source, Dir: dir}})
	return m.write(dataDir)
}

// ListModules makes dataDir list the modules that root has downloaded, those that the first of
// modules reaches by local paths, and the extra ones.
// With absolute, the list serves a command that runs in another directory.
func ListModules(dataDir, root string, modules []*Module, extra []Installed, absolute bool) error {
	m := readManifest(filepath.Join(root, ".terraform"))
	m.record(slices.Concat(localModules(root, modules), extra))
	for i, module := range m.Modules {
		if absolute && module.Key != "" && !filepath.IsAbs(filepath.FromSlash(module.Dir)) {
			m.Modules[i].Dir = filepath.ToSlash(filepath.Join(root, module.Dir))
		}
	}
	return m.write(dataDir)
}

// localModules returns what Terraform's own init would record of them.
func localModules(root string, modules []*Module) []Installed {
	first, _ := filepath.Rel(root, modules[0].Dir) // both are absolute
	callers := map[string]*Module{modules[0].Key: modules[0]}
	dirs := map[string]string{modules[0].Key: filepath.ToSlash(first)}
	var records []Installed
	for _, m := range modules[1:] {
		dot := strings.LastIndex(m.Key, ".")
		caller := callers[m.Key[:max(dot, 0)]]
		if caller == nil || !caller.Calls[m.Key[dot+1:]].Local() {
			continue
		}
		source := path.Clean(caller.Calls[m.Key[dot+1:]].Path())
		dir := path.Join(dirs[caller.Key], source)
		if filepath.Join(root, dir) != m.Dir { // by a link of the user's
			linked, _ := filepath.Rel(root, m.Dir)
			dir = filepath.ToSlash(cmp.Or(linked, m.Dir))
		}
		if !strings.HasPrefix(source, "../") {
			source = "./" + source
		}
		callers[m.Key] = m
		dirs[m.Key] = dir
		records = append(records, Installed{Key: m.Key, Source: source, Dir: dir})
	}
	return records
}

func (m *manifest) record(records []Installed) {
	index := map[string]int{}
	for i, module := range m.Modules {
		index[module.Key] = i
	}
	for _, r := range records {
		if i, known := index[r.Key]; known {
			m.Modules[i] = r
		} else {
			m.Modules = append(m.Modules, r)
		}
	}
}

// InstalledSources maps each module's key to the address that Terraform last got it from.
func InstalledSources(root string) map[string]string {
	sources := map[string]string{}
	for _, module := range readManifest(filepath.Join(root, ".terraform")).Modules {
		sources[module.Key] = module.Source
	}
	return sources
}

// InstalledVersions is like InstalledSources for the versions, which only a registry's modules have.
func InstalledVersions(root string) map[string]string {
	versions := map[string]string{}
	for _, module := range readManifest(filepath.Join(root, ".terraform")).Modules {
		versions[module.Key] = module.Version
	}
	return versions
}

// Forget makes Terraform download the modules with these keys again.
func Forget(root string, keys []string) error {
	dataDir := filepath.Join(root, ".terraform")
	m := readManifest(dataDir)
	m.Modules = slices.DeleteFunc(m.Modules, func(module Installed) bool { return slices.Contains(keys, module.Key) })
	return m.write(dataDir)
}

// SelectedWorkspace returns the one that plain Terraform has selected in a module's
// directory, if any. files may be nil.
func SelectedWorkspace(files fs.FS) string {
	if files == nil {
		return ""
	}
	file, err := files.Open(".terraform/environment")
	if err != nil {
		return ""
	}
	defer file.Close()
	name, _ := bounded.ReadAll(file, 1<<10)
	return strings.TrimSpace(string(name))
}
