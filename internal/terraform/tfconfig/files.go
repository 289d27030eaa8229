package tfconfig

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// File is one parsed configuration file.
type File struct {
	Path     string
	Override bool
	Bytes    []byte
	Body     hcl.Body
}

// IsConfig reports whether Terraform or OpenTofu reads a file of this name.
func IsConfig(name string) bool {
	_, ext := splitExt(name, true)
	return ext != ""
}

// IsAutoVars reports whether a root module's file of this name sets variables.
func IsAutoVars(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

// readFiles parses dir's files in the order in which Terraform merges them:
// primary files by name, then override files by name.
func readFiles(parse parseFunc, dir string, tofu bool) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fault.Invalid.Errorf("reading the module: %w", err)
	}
	present := func(name string) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
	}
	var primary, overrides []File
	for _, entry := range entries {
		stem, ext := splitExt(entry.Name(), tofu)
		// Another call may have its files in a directory of the caller's.
		if ext == "" || entry.IsDir() || secretfile.IsGenerated(entry.Name()) {
			continue
		}
		if twin := stem + strings.Replace(ext, ".tf", ".tofu", 1); tofu && twin != entry.Name() && present(twin) {
			continue
		}
		file, err := parseFile(parse, filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if file.Override = stem == "override" || strings.HasSuffix(stem, "_override"); file.Override {
			overrides = append(overrides, file)
		} else {
			primary = append(primary, file)
		}
	}
	return append(primary, overrides...), nil
}

func splitExt(name string, tofu bool) (stem, ext string) {
	if strings.HasPrefix(name, ".") {
		return "", ""
	}
	for _, ext := range []string{".tf", ".tf.json", ".tofu", ".tofu.json"} {
		if stem, ok := strings.CutSuffix(name, ext); ok && (tofu || !strings.HasPrefix(ext, ".tofu")) {
			return stem, ext
		}
	}
	return "", ""
}

func parseFile(parse parseFunc, path string) (File, error) {
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return File{}, fault.Invalid.Errorf("%s is not a regular file: remove it from the module", path)
	}
	data, err := bounded.ReadFile(path, hclfile.MaxSize)
	if err != nil {
		return File{}, fault.Invalid.Errorf("reading the module: %w", err)
	}
	body, err := parse(data, path)
	if fault.Of(err) == fault.Canceled {
		return File{}, err
	}
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		err = diags[0]
	}
	if err != nil {
		return File{}, fault.Invalid.Wrap(err)
	}
	return File{Path: path, Bytes: data, Body: body}, nil
}
