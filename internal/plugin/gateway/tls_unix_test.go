//go:build unix

package gateway_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// wrapped returns a site whose provider notes how it is started, and then runs these commands before the probe.
func wrapped(t *testing.T, binary testenv.Binary, commands string, adjust func(*tfsafe.Config)) site {
	mirror := t.TempDir()
	s := newSite(t, binary, "wrapped", tfsafe.Auto, adjust, func(c *tfsafe.Config) {
		c.Install.ProviderMirrors = []string{mirror}
		require.NoError(t, os.Remove(filepath.Join(c.Dir, "providers"))) // the link to the shared store
	})
	script := fmt.Sprintf(`#!/bin/sh
how=clear
[ -z "$PLUGIN_CLIENT_CERT" ] || how=tls
[ -z "$PROBE_LOG" ] || echo "listen $$ $how$TF_DISABLE_PLUGIN_TLS:$TMPDIR" >>"$PROBE_LOG"
%s
exec %q
`, commands, probePath(t, "probe6"))
	path := filepath.Join(mirror, "example.com/test/wrapped", s.version, runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-wrapped")
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(script), 0o700))
	s.env = map[string]string{"TMPDIR": "/var/tmp"}
	return s
}

// What a wrapped provider notes if it has the caller's TMPDIR, and has not been given Terraform's switch.
const (
	inClear = "clear:/var/tmp"
	withTLS = "tls:/var/tmp"
)

// ways lists how providers were started since the last call, without repeats in a row.
func (s site) ways() (ways []string) {
	for _, n := range s.noted("listen") {
		ways = append(ways, n.detail)
	}
	s.starts()
	return slices.Compact(ways)
}

func TestTLSIsDroppedOnlyWhereNothingElseCanGetIn(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		s := wrapped(t, binary, "", func(*tfsafe.Config) {})
		d := s.module(thing("thing", "a"))
		s.MustDeploy(t, d)
		assert.Equal(t, []string{inClear, withTLS, inClear}, s.ways(), "the plan, the one fetch of the schema, and the apply behind a gateway")

		for name, value := range map[string]string{"PLUGIN_UNIX_SOCKET_DIR": "/var/tmp", "no-name-for-a-shell": "x"} {
			other := s.module(thing("thing", "a"))
			other.Env[name] = value
			s.MustObserve(t, other)
			assert.Equal(t, []string{withTLS}, s.ways(), name)
		}

		_, err := s.WithTerraform(t.Context(), d, func(tf *tfexec.Terraform, _ string) error {
			_, err := tf.Validate(t.Context())
			return err
		})
		require.NoError(t, err)
		assert.Equal(t, []string{withTLS}, s.ways())

		seen := filepath.Join(t.TempDir(), "seen")
		s.MustDeploy(t, s.module(thing("thing", "a")+fmt.Sprintf(`resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo switch$TF_DISABLE_PLUGIN_TLS >%s" }
}`, seen)))
		printed, err := os.ReadFile(seen)
		require.NoError(t, err)
		assert.Equal(t, "switch\n", string(printed))
	})
}

func TestAProviderThatWouldBeExposedKeepsTLS(t *testing.T) {
	for name, commands := range map[string]string{
		"it ignores the directory": "unset PLUGIN_UNIX_SOCKET_DIR",
		"it insists on TLS":        `[ "$how" = tls ] || exit 1`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := wrapped(t, testenv.Terraform(t), commands, func(*tfsafe.Config) {})
			s.MustDeploy(t, s.module(thing("thing", "a")))
			assert.Equal(t, []string{withTLS}, s.ways())
			assert.NotContains(t, s.Notices(), "gateway")
		})
	}
}

func TestAnotherLauncherKeepsTLS(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	other := filepath.Join(t.TempDir(), "launcher")
	require.NoError(t, exec.Command("cp", self, other).Run())
	s := wrapped(t, testenv.Terraform(t), "", func(c *tfsafe.Config) {
		c.Launcher = other
		c.Gateway = tfsafe.Always
	})
	s.MustObserve(t, s.module(thing("thing", "a")))
	assert.Equal(t, []string{withTLS}, s.ways())
}

func TestAScriptGetsNeitherTheSwitchNorTheDirectory(t *testing.T) {
	testenv.Mirror(t)
	for _, mode := range []tfsafe.Mode{tfsafe.Never, tfsafe.Always} {
		e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) { c.Scripts = mode })
		result := e.MustDeploy(t, et.Inline(`
data "external" "a" { program = ["sh", "-c", "echo '{\"seen\": \"none'$TF_DISABLE_PLUGIN_TLS$PLUGIN_UNIX_SOCKET_DIR'\"}'"] }
output "seen" { value = data.external.a.result.seen }`))
		assert.Equal(t, "none", et.Output[string](t, result, "seen"), mode)
	}
}

func TestAGatewayWithoutTLSRefusesASharedDirectory(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, gateway.Place(self, dir, gateway.Settings{Provider: "terraform-provider-x", Schema: gateway.Schema{Protocol: 6}}))
	for _, socketDir := range []string{"", dir} {
		cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "terraform-provider-x"))
		cmd.Env = []string{"PLUGIN_PROTOCOL_VERSIONS=6", "PLUGIN_UNIX_SOCKET_DIR=" + socketDir}
		output, err := cmd.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), "neither a certificate nor a private directory")
	}
}
