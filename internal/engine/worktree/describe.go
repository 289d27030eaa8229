package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// maxSearchedFile is the size up to which a file is searched for secrets.
const maxSearchedFile = 1 << 20

// Describe writes all of the module and its variables that decides what a plan does.
// The text is the same on every machine, and for every value of a secret.
func (m *Module) Describe(files, variables io.Writer) error {
	ofTree := m.secretsOfTree()
	redactor := redact.New(slices.Concat(m.run.Secrets.Values(inputs.Declared), redact.Likely(ofTree...)))
	fmt.Fprintf(files, "name %q %t\n", m.Name, m.run.Dir.InPlace())

	for _, name := range slices.Sorted(maps.Keys(m.given)) {
		value, _ := json.Marshal(m.given[name]) // it came from JSON
		leaves := redact.Leaves(m.given[name])
		isShortSecret := len(leaves) == 1 && len(redact.Likely(leaves...)) == 0 && slices.Contains(ofTree, leaves[0])
		if m.Top().Variables[name].Secret() || isShortSecret {
			value = nil
		}
		fmt.Fprintf(variables, "variable %q %s\n", name, redactor.Text(string(value)))
	}
	return m.describeFiles(files, redactor, func(file workcopy.File) string { return file.Original })
}

// DescribeExactly is like Describe, with the secrets. The text is for a digest that stays private.
func (m *Module) DescribeExactly(w io.Writer) error {
	given, _ := json.Marshal(m.given) // it came from JSON
	fmt.Fprintf(w, "name %q %q %q %s\n", m.Name, m.revision, m.place, given)
	// A variable that the module lacks is not among those, and can still make a plan warn or fail.
	fmt.Fprintf(w, "variables %q\n", slices.Sorted(maps.Keys(m.run.Inputs.Vars)))
	if err := m.describeAutoVars(w); err != nil {
		return err
	}
	return m.describeFiles(w, redact.New(nil), func(file workcopy.File) string { return cmp.Or(file.Checksum, file.Original) })
}

// describeAutoVars goes by the directory in which Terraform finds those files, since a run can have made one.
func (m *Module) describeAutoVars(w io.Writer) error {
	entries, err := os.ReadDir(m.run.Root())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !tfconfig.IsAutoVars(entry.Name()) {
			continue
		}
		fmt.Fprintf(w, "variables in %q\n", entry.Name())
		if err := describeFile(w, entry.Name(), filepath.Join(m.run.Root(), entry.Name()), redact.New(nil)); err != nil {
			return err
		}
	}
	return nil
}

// describeFiles reads only the files for which known returns no checksum.
func (m *Module) describeFiles(w io.Writer, redactor redact.Redactor, known func(workcopy.File) string) error {
	// Children that were downloaded are known by their configuration, and their revision or version.
	for _, module := range m.Tree {
		for _, file := range module.Files {
			fmt.Fprintf(w, "configuration %q %q %x\n", module.Key, filepath.Base(file.Path), sha256.Sum256([]byte(redactor.Text(string(file.Bytes)))))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.revisions)) {
		fmt.Fprintf(w, "child %q %q\n", key, m.revisions[key])
	}
	children := m.childVersions()
	for _, name := range slices.Sorted(maps.Keys(children)) {
		fmt.Fprintf(w, "version %q %q\n", name, children[name])
	}
	if err := m.copyFromCallersDirectory(context.Background()); err != nil {
		return err
	}
	sources := m.run.Dir.Copy().Files()
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if tfconfig.IsAutoVars(name) && !strings.Contains(name, "/") {
			continue // which the variables stand for
		}
		if _, isSecret := m.run.Inputs.Given.SecretFiles[name]; isSecret {
			continue // It lies in the place of the module's own, and the inputs stand for it.
		}
		if checksum := known(sources[name]); checksum != "" {
			fmt.Fprintf(w, "file %q %s\n", name, checksum)
		} else if err := describeFile(w, name, sources[name].Path, redactor); err != nil {
			return err
		}
	}
	return nil
}

func describeFile(w io.Writer, name, path string, redactor redact.Redactor) error {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // a directory, or a link that leads nowhere
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if info.Size() > maxSearchedFile {
		_, err = io.Copy(hash, file)
	} else {
		var content []byte
		content, err = io.ReadAll(file)
		hash.Write([]byte(redactor.Text(string(content))))
	}
	fmt.Fprintf(w, "file %q %x\n", name, hash.Sum(nil))
	return err
}
