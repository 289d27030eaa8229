package inputs

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// readSecretFiles checks their names, and learns their secrets.
func (in *Inputs) readSecretFiles() error {
	in.SecretFiles = maps.Clone(in.Given.SecretFiles)
	for _, name := range slices.Sorted(maps.Keys(in.Given.SecretFiles)) {
		content := in.Given.SecretFiles[name]
		in.secrets.Add(secretsInFile(string(content))...)
		if err := validateSecretFile(name); err != nil {
			return err
		}
		if tfconfig.IsAutoVars(name) {
			variables, err := in.parseVariables(name, content)
			if err != nil {
				return err
			}
			in.hideVariables(variables)
			in.SecretFiles[name] = decodedText(content)
		}
	}
	return nil
}

func validateSecretFile(name string) error {
	// Some file systems ignore case.
	lower := strings.ToLower(name)
	first, _, _ := strings.Cut(lower, "/")
	isTerraforms := slices.Contains([]string{".terraform", tfconfig.LockFile, secretfile.ErroredState}, first) || strings.HasPrefix(first, "terraform.tfstate")
	switch {
	case name == "." || !fs.ValidPath(name) || !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00"):
		return fault.Invalid.Errorf(`SecretFiles has the name %q: give a path within the module, with "/" between its parts and no "." or ".."`, name)
	case isTerraforms || secretfile.IsGenerated(first) || slices.Contains(strings.Split(lower, "/"), ".git"):
		return fault.Invalid.Errorf("SecretFiles has the name %q, which Terraform, git or tfsafe would take for its own: choose another", name)
	case tfconfig.IsConfig(path.Base(lower)):
		return fault.Invalid.Errorf("SecretFiles has %q, which is configuration, and so is quoted in errors and covered by approvals: "+
			"put it into Files, and its secrets into Vars or Providers", name)
	default:
		return nil
	}
}
