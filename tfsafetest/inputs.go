package tfsafetest

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
	"github.com/tfsafe/tfsafe/outputs"
)

// moduleOf returns a digest of a deployment's module.
func moduleOf(d tfsafe.Deployment) (_ string, err error) {
	parts := []string{d.Source, d.Version}
	if d.Files != nil {
		err = fs.WalkDir(d.Files, ".", func(name string, _ fs.DirEntry, err error) error {
			content, _ := fs.ReadFile(d.Files, name) // a directory has none
			parts = append(parts, name, string(content))
			return err
		})
	}
	return text.Digest(parts...), err
}

// valuesOf returns a digest of a deployment's variables and settings. The engine's own code
// checks those and finds their secrets, but reads no file.
func valuesOf(d tfsafe.Deployment, secrets *inputs.Secrets) (string, error) {
	given := inputs.Deployment{ID: d.ID, Vars: d.Vars, Providers: d.Providers, SecretFiles: d.SecretFiles, Secrets: d.Secrets}
	parts := slices.Clone(d.VarFiles)
	for _, layer := range d.VarLayers {
		if layer.File != "" && layer.Data == nil && layer.Vars == nil {
			parts = append(parts, layer.File)
			layer.File = ""
		}
		given.VarLayers = append(given.VarLayers, inputs.VarLayer(layer))
	}
	if err := checkInstall(d.OwnInstall); err != nil {
		return "", err
	}
	in, err := inputs.Resolve(inputs.Config{}, given, secrets)
	if err != nil {
		return "", err
	}
	values, err := in.Values()
	return text.Digest(append(parts, values)...), err
}

// scriptedOutputs lets a script pass on a variable that holds another stack's outputs, as a module would.
func (r *run) scriptedOutputs() (_ outputs.Set, err error) {
	values := map[string]any{}
	if r.Outputs != nil {
		for name, value := range r.Outputs(r.d) {
			if values[name], err = inputs.WithExactOutputs(value, r.secrets); err != nil {
				return outputs.Set{}, fault.Invalid.Errorf("output %q: %w", name, err)
			}
		}
	}
	return outputs.Of(values)
}

func checkInstall(config *install.Config) error {
	if config == nil {
		return nil
	}
	withoutFile := *config
	withoutFile.CLIConfig = ""
	_, err := install.New(".", withoutFile) // It writes nothing.
	return err
}

// installOf returns what MaxAge compares of a deployment's own binary, mirrors and logins.
func installOf(d tfsafe.Deployment) string {
	c := d.OwnInstall
	if c == nil {
		return ""
	}
	return fmt.Sprintf("%q", []any{c.Product, c.Version, c.ProviderMirrors, c.Credentials, c.CLIConfig, c.CLIConfigData})
}
