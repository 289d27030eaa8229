package cliconfig_test

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// setHome makes files the user's home, with the XDG directories config, data and system in it.
func setHome(t *testing.T, files map[string]string) string {
	testenv.Unix(t)
	home := testenv.Dir(t, files)
	t.Setenv("HOME", home)
	t.Setenv("TF_CLI_CONFIG_FILE", "")
	t.Setenv("TERRAFORM_CONFIG", "")
	for variable, dir := range map[string]string{"XDG_CONFIG_HOME": "config", "XDG_DATA_HOME": "data", "XDG_DATA_DIRS": "system"} {
		t.Setenv(variable, filepath.Join(home, dir))
	}
	return home
}

func TestAUsersTokens(t *testing.T) {
	setHome(t, map[string]string{
		".terraformrc":                       `credentials_helper "echo" { args = ["helped"] } credentials "login.example" { token = "old" }`,
		".terraform.d/credentials.tfrc.json": `{"credentials": {"login.example": {"token": "login"}, "my-host.example": {"token": "old"}}}`,
		".terraform.d/team.tfrc":             `credentials "team.example" { token = "team" }`,

		"data/opentofu/plugins/terraform-credentials-echo_v1.0.0": "#!/bin/sh\necho \"{\\\"token\\\": \\\"$*\\\"}\"",
	})
	t.Setenv("TF_TOKEN_my__host_example", "variable")
	c, err := cliconfig.User(true)
	require.NoError(t, err)
	assert.Equal(t, ".terraformrc", filepath.Base(c.File))
	for host, want := range map[string]string{
		"login.example": "login", "team.example": "team", "My-Host.example": "variable", "other.example": "helped get other.example",
	} {
		got, err := c.Token(t.Context(), host)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestWhichFilesEachProductReads(t *testing.T) {
	for _, c := range []struct {
		files           []string
		variable        string
		terraform, tofu string
	}{
		{files: []string{".terraformrc", ".tofurc"}, terraform: ".terraformrc", tofu: ".tofurc"},
		{files: []string{".terraformrc", "config/opentofu/tofurc"}, terraform: ".terraformrc", tofu: ".terraformrc"},
		{files: []string{"config/opentofu/tofurc"}, tofu: "config/opentofu/tofurc"},
		{files: []string{"config/opentofu/a.tfrc"}, tofu: "config/opentofu/a.tfrc"},
		{files: []string{"config/opentofu/a.tfrc", ".terraform.d/a.txt"}},
		{files: []string{".terraform.d/b.tfrc", ".terraform.d/a.tfrc"}, terraform: ".terraform.d/a.tfrc", tofu: ".terraform.d/a.tfrc"},
		{files: []string{"named", ".terraformrc"}, variable: "TERRAFORM_CONFIG", terraform: "named", tofu: "named"},
		{files: []string{".terraform.d/a.tfrc"}, variable: "TF_CLI_CONFIG_FILE"},
	} {
		files := map[string]string{}
		for _, name := range c.files {
			files[name] = `provider_installation { filesystem_mirror { path = "` + name + `" } }`
		}
		if home := setHome(t, files); c.variable != "" {
			t.Setenv(c.variable, filepath.Join(home, "named"))
		}
		for tofu, want := range map[bool]string{false: c.terraform, true: c.tofu} {
			user, err := cliconfig.User(tofu)
			require.NoError(t, err)
			var got string
			for _, method := range user.Methods {
				got += method.Path
			}
			assert.Equal(t, want, got, "%v, OpenTofu: %v", c.files, tofu)
		}
	}
}

func TestAProviderInAnImpliedDirectoryIsNotAskedOfItsRegistry(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the directories are those of Linux")
	}
	home := setHome(t, map[string]string{
		"module/terraform.d/plugins/h.test/acme/a/1.0.0/linux_amd64/terraform-provider-a": "",
		".terraform.d/plugins/h.test/acme/b/terraform-provider-b_1.0.0_linux_amd64.zip":   "",
		".terraform.d/plugins/h.test/acme/none/README":                                    "",
		"data/opentofu/plugins/h.test/acme/c/1.0.0/linux_amd64/terraform-provider-c":      "",
		"data/terraform/plugins/h.test/acme/d/1.0.0/linux_amd64/terraform-provider-d":     "",
		"system/terraform/plugins/h.test/acme/e/1.0.0/plan9_386/terraform-provider-e":     "",
	})
	serving := func(tofu bool, name string) (places []string) {
		user, err := cliconfig.User(tofu, filepath.Join(home, "module"))
		require.NoError(t, err)
		for _, method := range user.Methods {
			if method.Serves("h.test/acme/"+name, "registry.test") {
				places = append(places, method.Path)
			}
		}
		return places
	}
	for name, dir := range map[string]string{
		"a": "module/terraform.d", "b": ".terraform.d", "c": "data/opentofu", "d": "data/terraform", "e": "system/terraform",
	} {
		assert.Equal(t, []string{filepath.Join(home, dir, "plugins")}, serving(true, name))
	}
	direct := []string{""}
	assert.Equal(t, direct, serving(true, "none"))
	assert.Equal(t, direct, serving(false, "c"))
	testenv.WriteFiles(t, home, map[string]string{".terraformrc": "provider_installation { direct {} }"})
	assert.Equal(t, direct, serving(false, "a"))
}
