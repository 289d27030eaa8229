package cliconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	svchost "github.com/hashicorp/terraform-svchost"
)

// Helper is a program that hands out tokens.
type Helper struct {
	Name string   `hcl:"-"`
	Args []string `hcl:"args"`
}

// Token returns the token for host, or "". If none is configured it asks the
// credentials helper.
func (c *Config) Token(ctx context.Context, host string) (string, error) {
	name, err := svchost.ForComparison(svchost.ForDisplay(host))
	if err != nil {
		return "", nil // such a host can have no credentials
	}
	if token, ok := c.Tokens[name.String()]; ok || c.Helper == nil {
		return token, nil
	}
	return c.Helper.get(ctx, name.String())
}

func (h *Helper) get(ctx context.Context, host string) (string, error) {
	program, err := h.find()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(h.Args, []string{"get", host})...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("asking %s for the token of %s: %w", program, host, err)
	}
	var reply struct{ Token string }
	if json.Unmarshal(out, &reply) != nil {
		return "", fmt.Errorf("%s did not print a JSON object for %s", program, host)
	}
	return reply.Token, nil
}

func (h *Helper) find() (string, error) {
	name := "terraform-credentials-" + h.Name
	plugins := filepath.Join(userDir(), "plugins")
	for _, dir := range []string{plugins, filepath.Join(plugins, runtime.GOOS+"_"+runtime.GOARCH)} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range slices.Backward(entries) {
			if base, _, _ := strings.Cut(strings.TrimSuffix(entry.Name(), ".exe"), "_v"); base == name {
				return filepath.Join(dir, entry.Name()), nil
			}
		}
	}
	return "", fmt.Errorf("the credentials helper %s is not in %s", name, plugins)
}

// userDir is where Terraform keeps a user's plugins and logins.
func userDir() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("APPDATA"), "terraform.d")
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".terraform.d")
}

// User finds what Terraform, or OpenTofu, would use if this process started
// it: the path of the CLI configuration ("" if there is none), and the tokens
// from "terraform login" and TF_TOKEN_ variables. It is for the command line.
func User(tofu bool) (path string, tokens map[string]string, err error) {
	tokens = map[string]string{}
	candidates := []string{os.Getenv("TF_CLI_CONFIG_FILE")}
	if candidates[0] == "" {
		candidates = defaultFiles(tofu)
		if logins := filepath.Join(userDir(), "credentials.tfrc.json"); exists(logins) {
			c, err := Load(logins, nil)
			if err != nil {
				return "", nil, err
			}
			tokens = c.Tokens
		}
	}
	if i := slices.IndexFunc(candidates, exists); i >= 0 {
		path = candidates[i]
	}
	for host, token := range EnvTokens(os.Environ()) {
		tokens[host] = token
	}
	return path, tokens, nil
}

func defaultFiles(tofu bool) []string {
	home, _ := os.UserHomeDir()
	files := []string{filepath.Join(home, ".tofurc"), filepath.Join(home, ".terraformrc")}
	if runtime.GOOS == "windows" {
		files = []string{filepath.Join(os.Getenv("APPDATA"), "tofu.rc"), filepath.Join(os.Getenv("APPDATA"), "terraform.rc")}
	}
	if tofu {
		return files
	}
	return files[1:]
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// EnvTokens returns the tokens of the TF_TOKEN_ variables in environ, by host.
// In such a name "_" stands for a dot and "__" for a hyphen.
func EnvTokens(environ []string) map[string]string {
	tokens := map[string]string{}
	for _, variable := range environ {
		name, token, _ := strings.Cut(variable, "=")
		if encoded, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok {
			host := svchost.ForDisplay(strings.NewReplacer("__", "-", "_", ".").Replace(encoded))
			if svchost.IsValid(host) {
				tokens[host] = token
			}
		}
	}
	return tokens
}
