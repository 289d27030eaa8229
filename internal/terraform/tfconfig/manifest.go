package tfconfig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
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
	dataDir := filepath.Join(root, ".terraform")
	m, record := readManifest(dataDir), installed{Key: key, Source: source, Dir: dir}
	if slices.Contains(m.Modules, record) {
		return nil
	}
	m.Modules = append(slices.DeleteFunc(m.Modules, func(other installed) bool { return other.Key == key }), record)
	return m.write(dataDir)
}

// Forget makes Terraform download the modules with these keys again.
func Forget(root string, keys []string) error {
	dataDir := filepath.Join(root, ".terraform")
	m := readManifest(dataDir)
	m.Modules = slices.DeleteFunc(m.Modules, func(module installed) bool { return slices.Contains(keys, module.Key) })
	return m.write(dataDir)
}

// CopyManifest makes the data directory to list the modules that from does.
func CopyManifest(from, to string) error { return readManifest(from).write(to) }
