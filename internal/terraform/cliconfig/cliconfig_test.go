package cliconfig_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func file(t *testing.T, text string) string {
	return filepath.Join(testenv.Dir(t, map[string]string{"cli.tfrc": text}), "cli.tfrc")
}

var want = &cliconfig.Config{
	Tokens:   map[string]string{"app.example.com": "one", "xn--bcher-kva.example:8443": "two"},
	Services: map[string]map[string]string{"app.example.com": {"modules.v1": "https://app.example.com/m/"}},
	Helper:   &cliconfig.Helper{Name: "vault", Args: []string{"--path=x"}},
	Methods: []cliconfig.Method{
		{URL: "https://mirror.example.com/", Include: []string{"acme/*"}},
		{Exclude: []string{"acme/*"}},
	},
}

func TestBothSyntaxes(t *testing.T) {
	for _, text := range []string{
		"\ufeff" + `plugin_cache_dir = "$HOME/cache"` + "\r\n" + `
credentials "App.Example.com:443" { token = "one" }
credentials "bücher.example:8443" { token = "old" }
credentials_helper "vault" { args = ["--path=x"] }
host "app.example.com" {
  services = {
    "modules.v1" = "https://app.example.com/m/",
    "login.v1" = { client = "cli", ports = [10000, 10010] }
  }
}
provider_installation {
  network_mirror { url = "https://mirror.example.com/" include = ["acme/*"] }
  direct { exclude = ["acme/*"] }
}`,
		`{"credentials": {"app.example.com": {"token": "one"}}, "credentials_helper": {"vault": {"args": ["--path=x"]}},
"host": {"app.example.com": {"services": {"modules.v1": "https://app.example.com/m/"}}},
"provider_installation": {"network_mirror": [{"url": "https://mirror.example.com/", "include": ["acme/*"]}], "direct": [{"exclude": ["acme/*"]}]}}`,
	} {
		got, err := cliconfig.Load(file(t, text), nil, map[string]string{"bücher.example:8443": "two\n"})
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestRenderedTextStaysText(t *testing.T) {
	c := *want
	c.Methods = nil
	c.Tokens = map[string]string{"xn--bcher-kva.example:8443": `a"b\c ${x $${y} %{z} é`}
	path := file(t, c.Render())
	again, err := cliconfig.Load(path, nil, nil)
	require.NoError(t, err)
	assert.Equal(t, &c, again)

	c.Helper = nil
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		cmd := exec.Command(binary.Path, "version")
		cmd.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+file(t, c.Render()))
		output, err := cmd.CombinedOutput()
		require.NoError(t, err)
		assert.NotContains(t, string(output), "Error")
	})
}

func TestARenderedInstallationReadsTheSame(t *testing.T) {
	c, err := cliconfig.Load(file(t, `provider_installation {
  dev_overrides { "acme/a" = "/bin" }
  oci_mirror { repository_template = "oci.test/${type}" include = ["acme/*"] }
  filesystem_mirror { path = "mirror" exclude = ["acme/b", "acme/c"] }
  network_mirror { url = "https://mirror.test/" }
  direct {}
}`), nil, nil)
	require.NoError(t, err)
	require.Len(t, c.Methods, 4)
	again, err := cliconfig.Load(file(t, c.RenderInstallation()), nil, nil)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprint(c), fmt.Sprint(again)) // an empty list is as good as none
}

func TestErrorsQuoteNoToken(t *testing.T) {
	for _, text := range []string{
		`credentials "a.example" { token = hunter2 }`,
		`credentials "a.example" { token = "hunter2 }`,
		`credentials = "hunter2"`,
		`{"credentials": hunter2}`,
		`credentials "https://ci:hunter2@a.example" { token = "x" }`,
		`provider_installation { direct { url = "hunter2" } }`,
		`provider_installation { network_mirror {} }`,
	} {
		_, err := cliconfig.Load(file(t, text), nil, nil)
		require.ErrorIs(t, err, fault.Invalid, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
