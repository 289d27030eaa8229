package cliconfig

import (
	"bytes"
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

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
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

// Login returns a text that is the same for two configurations only if they give host the same token.
// It is empty if there is none, and asks no helper.
func (c *Config) Login(host string) string {
	name, _ := hostname(host) // Such a host can have no credentials.
	if token, ok := c.Tokens[name]; ok || c.Helper == nil {
		return token
	}
	return fmt.Sprintf("helper %q %q", c.Helper.Name, c.Helper.Args)
}

func (h *Helper) get(ctx context.Context, host string) (string, error) {
	program, err := h.find()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(h.Args, []string{"get", host})...)
	var out bytes.Buffer
	cmd.Stdout, cmd.WaitDelay = &out, time.Second
	if err := supervise.RunShort(cmd); err != nil {
		return "", fmt.Errorf("asking %s for the token of %s: %w", program, host, err)
	}
	var reply struct{ Token string }
	if json.Unmarshal(out.Bytes(), &reply) != nil {
		return "", fmt.Errorf("%s did not print a JSON object for %s", program, host)
	}
	return reply.Token, nil
}

// find looks where either product would.
func (h *Helper) find() (string, error) {
	name, places := "terraform-credentials-"+h.Name, pluginDirs(true)
	for _, plugins := range places {
		for _, dir := range []string{plugins, filepath.Join(plugins, runtime.GOOS+"_"+runtime.GOARCH)} {
			entries, _ := os.ReadDir(dir)
			for _, entry := range slices.Backward(entries) {
				if base, _, _ := strings.Cut(strings.TrimSuffix(entry.Name(), ".exe"), "_v"); base == name {
					return filepath.Join(dir, entry.Name()), nil
				}
			}
		}
	}
	return "", fmt.Errorf("the credentials helper %s is not in %s", name, strings.Join(places, " or "))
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

// IsTokenVariable reports whether the variable of that name holds the token for host.
func IsTokenVariable(name, host string) bool {
	_, found := EnvTokens([]string{name})[svchost.ForDisplay(host)]
	return found
}
