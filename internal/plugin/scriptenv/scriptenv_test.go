package scriptenv_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestAProgramGetsTheUsersVariablesAndNoneOfTfsafes(t *testing.T) {
	testenv.Unix(t)
	t.Setenv("TF_CLI_CONFIG_FILE", "/user's file")
	t.Setenv("TF_CLI_ARGS_plan", "-var 'a=$b'")
	t.Setenv("TF_WORKSPACE", "prod")
	given := filepath.Join(t.TempDir(), "given")
	for _, c := range []struct {
		inherit   []string
		cliConfig string
		want      []string
	}{
		{},
		{cliConfig: given, want: []string{"TF_CLI_CONFIG_FILE=" + given}},
		{inherit: []string{"TF_WORKSPACE"}, want: []string{"TF_WORKSPACE=prod"}},
		{inherit: []string{"TF_CLI_*"}, cliConfig: given, want: []string{"TF_CLI_CONFIG_FILE=/user's file", "TF_CLI_ARGS_plan=-var 'a=$b'"}},
	} {
		env := map[string]string{"TFSAFE_SCRIPT_TF_DATA_DIR": "of an outer call", "TF_TOKEN_a_test": "token"}
		require.NoError(t, scriptenv.Carry(env, c.inherit, c.cliConfig))
		delete(env, "TF_TOKEN_a_test")
		ofPlugin := []string{"TF_CLI_CONFIG_FILE=tfsafe's", "TF_DATA_DIR=tfsafe's", "TF_DISABLE_PLUGIN_TLS=1", "PLUGIN_UNIX_SOCKET_DIR=" + t.TempDir()}
		for name, value := range env {
			ofPlugin = append(ofPlugin, name+"="+value)
		}
		want := slices.Concat(c.want, []string{"TF_TOKEN_a_test=token"})
		assert.ElementsMatch(t, want, scriptenv.ForProvider("/store/terraform-provider-external_v2.4.0", ofPlugin))

		shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", scriptenv.RestoreInShell(env)+"env")
		shell.Env = ofPlugin
		printed, err := shell.Output()
		require.NoError(t, err)
		assert.ElementsMatch(t, want, slices.DeleteFunc(strings.Split(string(printed), "\n"), func(line string) bool { return !strings.HasPrefix(line, "TF") }))
	}
}

func TestAShimListensOnlyInADirectoryOfItsOwn(t *testing.T) {
	testenv.Unix(t)
	cleaned := filepath.Join(t.TempDir(), "cleaned")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(t.TempDir(), link))
	anothers := "/"
	if os.Geteuid() == 0 {
		anothers = t.TempDir()
		require.NoError(t, os.Chown(anothers, 1, 1))
	}
	for _, commands := range []string{scriptenv.ShieldInShell(nil), scriptenv.RestoreInShell(nil)} {
		start := func(dir string) string {
			shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", commands+"echo started")
			shell.Env = []string{"TF_DISABLE_PLUGIN_TLS=1", "PLUGIN_UNIX_SOCKET_DIR=" + dir}
			printed, _ := shell.CombinedOutput()
			return string(printed)
		}
		assert.Equal(t, "started\n", start(cleaned))
		info, err := os.Stat(cleaned)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
		require.NoError(t, os.Remove(cleaned))
		for _, dir := range []string{link, anothers} {
			assert.Equal(t, dir+" is no longer this user's: call again\n", start(dir))
		}
	}
}

func TestOnlyTheCallersOwnSocketDirectoryIsPassedOn(t *testing.T) {
	dir := []string{"PLUGIN_UNIX_SOCKET_DIR=a"}
	assert.Equal(t, dir, scriptenv.ForProvider("terraform-provider-tfe", dir))
	assert.Empty(t, scriptenv.ForProvider("terraform-provider-tfe", append(dir, "TF_DISABLE_PLUGIN_TLS=1")))
}

func TestAnotherProviderLosesOnlyTheDataDirectory(t *testing.T) {
	assert.Equal(t, []string{"TF_CLI_CONFIG_FILE=a"}, scriptenv.ForProvider("/store/terraform-provider-tfe_v1.0.0", []string{"TF_CLI_CONFIG_FILE=a", "TF_DATA_DIR=b"}))
}
