package providersource

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Directory is a file system mirror, packed or unpacked. What it holds for one
// default registry also serves the other.
type Directory string

func (d Directory) String() string { return string(d) }

// Versions lists the versions that are there for this platform.
func (d Directory) Versions(_ context.Context, provider tfaddr.Provider) ([]string, error) {
	found, err := d.scan(provider)
	var versions []string
	for version := range found {
		versions = append(versions, version)
	}
	return versions, err
}

// Locate implements Source.
func (d Directory) Locate(_ context.Context, provider tfaddr.Provider, version string) ([]Package, error) {
	found, err := d.scan(provider)
	packages := found[version]
	for i, p := range packages {
		if p.Zip != "" {
			packages[i].Hashes = listedHashes(filepath.Join(filepath.Dir(p.Zip), version+".json"))
		}
	}
	return packages, err
}

func (d Directory) scan(provider tfaddr.Provider) (map[string][]Package, error) {
	if _, err := os.Stat(string(d)); err != nil {
		return nil, fault.NotReady.Errorf("the provider mirror cannot be read: %w", err)
	}
	found := map[string][]Package{}
	err := d.scanHost(found, provider, "")
	if twin, ok := Twin(provider); ok && err == nil {
		err = d.scanHost(found, twin, "the mirror's "+twin.String()+" stands in for it")
	}
	return found, err
}

func (d Directory) scanHost(found map[string][]Package, provider tfaddr.Provider, caveat string) error {
	// A store spells the colon before a port as an underscore.
	dir := string(d)
	host := provider.Hostname.String()
	for _, name := range []string{host, provider.Hostname.ForDisplay(), strings.ReplaceAll(host, ":", "_")} {
		if dir = child(string(d), name); pkgstore.StampOf(dir).Mode.IsDir() {
			break
		}
	}
	dir = child(child(dir, provider.Namespace), provider.Type)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) {
		return fault.NotReady.Errorf("the provider mirror cannot be read: %w", err)
	}
	for _, entry := range entries {
		name := entry.Name()
		rest, prefixed := strings.CutPrefix(strings.ToLower(name), "terraform-provider-"+provider.Type+"_")
		version, packed := strings.CutSuffix(rest, "_"+pkgstore.Platform+".zip")
		if unpacked := filepath.Join(dir, name, pkgstore.Platform); prefixed && packed {
			found[version] = append(found[version], Package{Zip: filepath.Join(dir, name), Caveat: caveat})
		} else if pkgstore.StampOf(unpacked).Mode.IsDir() {
			found[name] = append(found[name], Package{Dir: unpacked, Caveat: caveat})
		}
	}
	return nil
}

// child ignores case, as addresses do: a mirror may say Azure/azapi.
func child(dir, name string) string {
	if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				return filepath.Join(dir, entry.Name())
			}
		}
	}
	return filepath.Join(dir, name)
}

// listedHashes reads the optional index that "terraform providers mirror" writes.
func listedHashes(path string) []string {
	var index versionIndex
	if text, err := text.ReadFile(path, 1<<20); err == nil {
		_ = json.Unmarshal(text, &index)
	}
	return index.Archives[pkgstore.Platform].Hashes
}
