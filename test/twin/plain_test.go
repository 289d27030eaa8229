package twin

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

const lockFile = ".terraform.lock.hcl"

// plain is the twin that a person runs from a shell.
type plain struct {
	site
	home string
	// initialized is all that the last init has depended on.
	initialized string
}

func newPlain(t *testing.T, s setup) *plain {
	p := &plain{site: newSite(t, s), home: t.TempDir()}
	p.state = filepath.Join(p.source, "terraform.tfstate")
	return p
}

func (p *plain) run(t *testing.T, r request) outcome {
	args := []string{"apply", "-auto-approve"}
	if r.destroy {
		args[0] = "destroy"
	}
	for name, value := range r.variables {
		args = append(args, "-var="+name+"="+value)
	}
	for _, target := range r.targets {
		args = append(args, "-target="+target)
	}
	o := p.outcome(t, p.command(r, args...))
	o.outputs = o.state.outputValues()
	return o
}

var moduleCall = regexp.MustCompile(`(?m)^module .*`)

// init runs only when a person would have to. The mirror offers just one version, since a lock
// file does not hold across a change of product. It must succeed, or the generator is at fault.
func (p *plain) init(t *testing.T, r request) {
	calls := map[string][]string{}
	for name, content := range r.files {
		calls[name] = moduleCall.FindAllString(content, -1)
	}
	needs := fmt.Sprint(r.binary, r.held, calls)
	if needs == p.initialized {
		return
	}
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", r.held)
	require.NoError(t, os.WriteFile(filepath.Join(p.home, "cli.tfrc"), []byte(config), 0o600))
	// With -upgrade, Terraform 1.15 would keep the version of a provider that only the state names.
	require.NoError(t, os.RemoveAll(filepath.Join(p.source, lockFile)))
	require.NoError(t, p.command(r, "init"), "%v", r.files)
	p.initialized = needs
}

func (p *plain) command(r request, args ...string) error {
	cmd := exec.Command(r.binary.Path, append(args, "-no-color", "-input=false")...)
	cmd.Dir = p.source
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + p.home, "TF_CLI_CONFIG_FILE=" + filepath.Join(p.home, "cli.tfrc"), "CHECKPOINT_DISABLE=1",
		// These only save time.
		"TF_DISABLE_PLUGIN_TLS=1", "TF_LOG_SDK=off",
	}
	for name, value := range p.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// amend edits the state, as a person would with its commands.
func (p *plain) amend(t *testing.T, edit func([]entry) []entry) {
	content, err := os.ReadFile(p.state)
	require.NoError(t, err)
	var file map[string]any
	require.NoError(t, json.Unmarshal(content, &file))
	// Terraform merges resources of one address, and passes over the fields that belong to the other level.
	resources := []map[string]any{}
	for _, e := range edit(parseState(t, content).entries()) {
		instance := maps.Clone(e.fields)
		delete(instance, "provider") // OpenTofu knows it on both levels.
		resource := maps.Clone(e.fields)
		resource["instances"] = []any{instance}
		resources = append(resources, resource)
	}
	file["resources"] = resources
	require.NoError(t, os.WriteFile(p.state, []byte(asJSON(file)), 0o600))
}

func (p *plain) lockFile(t *testing.T) string {
	content, err := os.ReadFile(filepath.Join(p.source, lockFile))
	require.NoError(t, err)
	return string(content)
}
