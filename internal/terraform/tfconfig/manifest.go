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
type manifest struct{ Modules []installed }

type installed struct {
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
	return record(root, []installed{{Key: key, Source: source, Dir: dir}})
}

// RecordLocal is like Record for all modules that the first reaches by local paths. Terraform
// would follow every link on the way to one, and path.module would show that.
func RecordLocal(root string, modules []*Module) error {
	first, _ := filepath.Rel(root, modules[0].Dir) // both are absolute
	callers, dirs := map[string]*Module{modules[0].Key: modules[0]}, map[string]string{modules[0].Key: filepath.ToSlash(first)}
	var records []installed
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
		callers[m.Key], dirs[m.Key], records = m, dir, append(records, installed{Key: m.Key, Source: source, Dir: dir})
	}
	return record(root, records)
}

func record(root string, records []installed) error {
	dataDir := filepath.Join(root, ".terraform")
	m, changed, index := readManifest(dataDir), false, map[string]int{}
	for i, module := range m.Modules {
		index[module.Key] = i
	}
	for _, r := range records {
		if i, known := index[r.Key]; !known {
			m.Modules, changed = append(m.Modules, r), true
		} else if m.Modules[i] != r {
			m.Modules[i], changed = r, true
		}
	}
	if !changed {
		return nil
	}
	return m.write(dataDir)
}

// InstalledSources maps each module's key to the address that Terraform last got it from.
func InstalledSources(root string) map[string]string {
	sources := map[string]string{}
	for _, module := range readManifest(filepath.Join(root, ".terraform")).Modules {
		sources[module.Key] = module.Source
	}
	return sources
}

// Forget makes Terraform download the modules with these keys again.
func Forget(root string, keys []string) error {
	dataDir := filepath.Join(root, ".terraform")
	m := readManifest(dataDir)
	m.Modules = slices.DeleteFunc(m.Modules, func(module installed) bool { return slices.Contains(keys, module.Key) })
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

// CopyManifest makes the data directory to list the modules that from does.
func CopyManifest(from, to string) error { return readManifest(from).write(to) }
