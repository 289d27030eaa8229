// Package cliconfig reads the parts of a Terraform CLI configuration that
// say where providers and modules come from, and writes them out again.
package cliconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	svchost "github.com/hashicorp/terraform-svchost"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Config is a CLI configuration. Host names are in their normal form.
type Config struct {
	// Tokens maps a host to its API token.
	Tokens map[string]string
	// Services maps a host to its host block: a URL for each service, such as
	// "modules.v1". Such a host is never asked for its discovery document.
	Services map[string]map[string]string
	// Helper is the credentials_helper block, or nil.
	Helper *Helper
	// Methods is the provider_installation block, in order.
	Methods []Method
	// DevOverrides holds the provider addresses in dev_overrides, as written.
	DevOverrides []string
}

// maxSize is that of the largest configuration.
const maxSize = 1 << 20

// Load reads the file at path or else data, either of which can be empty, and lays tokens,
// keyed by host, over its credentials.
func Load(path string, data []byte, tokens map[string]string) (*Config, error) {
	c := &Config{Tokens: map[string]string{}, Services: map[string]map[string]string{}}
	switch {
	case path != "" && len(data) > 0:
		return nil, fault.Invalid.Errorf("both CLIConfig and CLIConfigData are set: leave out one of them")
	case len(data) > maxSize:
		return nil, fault.Invalid.Errorf("CLIConfigData is larger than 1 MiB: check that it is a CLI configuration")
	case path != "":
		if err := c.read(path); err != nil {
			return nil, fault.Invalid.Errorf("reading the CLI configuration %s: %w", path, err)
		}
	case len(data) > 0:
		if err := c.parse(data); err != nil {
			return nil, fault.Invalid.Errorf("reading CLIConfigData: %w", err)
		}
	}
	return c.WithTokens(tokens)
}

// WithTokens returns a copy with tokens, keyed by host, laid over its credentials.
func (c *Config) WithTokens(tokens map[string]string) (*Config, error) {
	changed := *c
	changed.Tokens = maps.Clone(c.Tokens)
	for host, token := range tokens {
		if err := changed.setToken(host, token); err != nil {
			return nil, fault.Invalid.Wrap(err)
		}
	}
	return &changed, nil
}

func (c *Config) setToken(host, token string) error {
	name, err := hostname(host)
	if err != nil {
		return err
	}
	// A token that came from a file or a Secret often ends in a newline.
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return fmt.Errorf("the token for %s has a control character in it", name)
	}
	c.Tokens[name] = token
	return nil
}

func hostname(host string) (string, error) {
	// The text stays out of the message: it may be a URL with a password.
	if strings.ContainsAny(host, "/@") {
		return "", fmt.Errorf("credentials and services are keyed by host name, such as app.terraform.io, not by URL")
	}
	name, err := svchost.ForComparison(svchost.ForDisplay(host))
	if err != nil {
		return "", fmt.Errorf("%q is not a host name: %w", host, err)
	}
	return name.String(), nil
}

// Secrets returns the tokens, for redaction.
func (c *Config) Secrets() []string { return slices.Sorted(maps.Values(c.Tokens)) }
