package cliconfig

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	svchost "github.com/hashicorp/terraform-svchost"
)

// Render returns the credentials, credentials_helper and host blocks, for a
// generated configuration. The text holds secrets.
func (c *Config) Render() string {
	var out strings.Builder
	for _, host := range slices.Sorted(maps.Keys(c.Tokens)) {
		fmt.Fprintf(&out, "credentials %s {\n  token = %s\n}\n", quoteHost(host), Quote(c.Tokens[host]))
	}
	if c.Helper != nil {
		fmt.Fprintf(&out, "credentials_helper %s {\n  args = %s\n}\n", Quote(c.Helper.Name), quoteList(c.Helper.Args))
	}
	for _, host := range slices.Sorted(maps.Keys(c.Services)) {
		fmt.Fprintf(&out, "host %s {\n  services = {\n", quoteHost(host))
		for _, service := range slices.Sorted(maps.Keys(c.Services[host])) {
			fmt.Fprintf(&out, "    %s = %s\n", Quote(service), Quote(c.Services[host][service]))
		}
		out.WriteString("  }\n}\n")
	}
	return out.String()
}

// RenderInstallation returns the provider_installation block as far as Load reads
// it, which is too little for Terraform itself.
func (c *Config) RenderInstallation() string {
	var out strings.Builder
	out.WriteString("provider_installation {\n  dev_overrides {\n")
	for _, address := range c.DevOverrides {
		fmt.Fprintf(&out, "    %s = \"\"\n", Quote(address))
	}
	out.WriteString("  }\n")
	for _, m := range c.Methods {
		switch {
		case m.Unsupported != "":
			fmt.Fprintf(&out, "  %s {\n", Quote(m.Unsupported))
		case m.Path != "":
			fmt.Fprintf(&out, "  filesystem_mirror {\n    path = %s\n", Quote(m.Path))
		case m.URL != "":
			fmt.Fprintf(&out, "  network_mirror {\n    url = %s\n", Quote(m.URL))
		default:
			out.WriteString("  direct {\n")
		}
		fmt.Fprintf(&out, "    include = %s\n    exclude = %s\n  }\n", quoteList(m.Include), quoteList(m.Exclude))
	}
	return out.String() + "}\n"
}

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// quoteHost undoes Punycode, which Terraform refuses in a configuration.
func quoteHost(host string) string { return Quote(svchost.Hostname(host).ForDisplay()) }

// Quote writes text as a string of a CLI configuration. That is HCL 1, where
// "${" suspends escaping and "$${" is not an escape.
func Quote(text string) string {
	return strings.ReplaceAll(strconv.Quote(text), "${", `\u0024{`)
}
