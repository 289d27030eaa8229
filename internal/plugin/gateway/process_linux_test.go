package gateway_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const (
	patience = 2 * time.Minute
	tick     = 5 * time.Millisecond
)

// placed is a gateway that was started as Terraform starts one.
type placed struct {
	client      *plugin.Client
	conn        *grpc.ClientConn
	process     *os.Process
	log, stdout string
}

func startGateway(t *testing.T, schema gateway.Schema) placed {
	t.Parallel()
	dir, provider := t.TempDir(), probePath(t, "probe6")
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, gateway.Place(self, dir, gateway.Settings{Provider: provider, Schema: schema}))
	g := placed{log: filepath.Join(dir, "log"), stdout: filepath.Join(dir, "stdout")}
	stdout, err := os.Create(g.stdout)
	require.NoError(t, err)
	cmd := exec.Command(filepath.Join(dir, filepath.Base(provider)))
	cmd.Env = []string{"PROBE_LOG=" + g.log, "TMPDIR=" + socketDir(t)}
	g.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  plugin.HandshakeConfig{MagicCookieKey: "TF_PLUGIN_MAGIC_COOKIE", MagicCookieValue: gateway.CookieValue},
		VersionedPlugins: map[int]plugin.PluginSet{5: {}, 6: {}}, AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd: cmd, SkipHostEnv: true, AutoMTLS: true, SyncStdout: stdout, Logger: hclog.NewNullLogger(),
	})
	t.Cleanup(func() { g.client.Kill(); _ = stdout.Close() })
	protocol, err := g.client.Client()
	require.NoError(t, err)
	g.conn, g.process = protocol.(*plugin.GRPCClient).Conn, cmd.Process
	return g
}

// socketDir has a shorter path than t.TempDir.
func socketDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "gw")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (g placed) call(method string) error {
	return g.conn.Invoke(context.Background(), "/tfplugin6.Provider/"+method, new(emptypb.Empty), new(emptypb.Empty))
}

// provider has the provider started, and returns its process ID.
func (g placed) provider(t *testing.T) (pid int) {
	require.NoError(t, g.call("GetMetadata"))
	log, err := os.ReadFile(g.log)
	require.NoError(t, err)
	_, err = fmt.Sscanf(string(log), "start %d", &pid)
	require.NoError(t, err)
	return pid
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestSchemaCallsAndStopStartNothing(t *testing.T) {
	g := startGateway(t, gateway.Schema{Protocol: 6})
	require.NoError(t, g.call("GetProviderSchema"))
	assert.Equal(t, codes.Unimplemented, status.Code(g.call("GetResourceIdentitySchemas")))
	require.NoError(t, g.call("StopProvider"))
	g.client.Kill()
	assert.NoFileExists(t, g.log)
}

func TestOutputAndUnknownCallsPassThrough(t *testing.T) {
	g := startGateway(t, gateway.Schema{Protocol: 6})
	pid := g.provider(t)
	assert.ErrorContains(t, g.call("Future"), "unknown method Future for service")
	require.Eventually(t, func() bool {
		stdout, _ := os.ReadFile(g.stdout)
		return strings.Contains(string(stdout), "probe speaks")
	}, patience, tick)

	require.NoError(t, g.process.Signal(os.Interrupt))
	require.NoError(t, g.call("GetMetadata"), "an interrupt is Terraform's to handle")
	g.client.Kill()
	require.Eventually(t, func() bool { return !alive(pid) }, patience, tick)
}

func TestAProviderEndsWithItsGateway(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			g := startGateway(t, gateway.Schema{Protocol: 6})
			pid := g.provider(t)
			require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP)) // so that it cannot help
			require.NoError(t, g.process.Signal(signal))
			require.Eventually(t, func() bool { return !alive(pid) && g.client.Exited() }, patience, tick)
		})
	}
}

func TestAGatewayEndsWithItsProvider(t *testing.T) {
	g := startGateway(t, gateway.Schema{Protocol: 6})
	require.NoError(t, syscall.Kill(g.provider(t), syscall.SIGKILL))
	assert.Equal(t, codes.Unavailable, status.Code(g.call("GetMetadata")))
	require.Eventually(t, g.client.Exited, patience, tick)
}

func TestAProviderOfAnotherProtocolIsNotServed(t *testing.T) {
	err := startGateway(t, gateway.Schema{Protocol: 5}).call("GetMetadata")
	assert.Equal(t, codes.Unavailable, status.Code(err))
}

func TestAnUnknownHandshakeIsNotCached(t *testing.T) {
	for script, want := range map[string]string{
		"echo '1|7|unix|none|grpc|'; exec sleep 600": "plugin protocol 7 is unknown",
		"echo '1|4|unix|none|netrpc'":                "of an unknown kind",
		"echo '1|6|unix|none|grpc|'":                 "certificate",
		"exit 3":                                     "ended before its handshake",
	} {
		dir := testenv.Dir(t, map[string]string{"provider": "#!/bin/sh\n" + script})
		source := gateway.Source{Path: filepath.Join(dir, "provider"), Env: map[string]string{"PATH": os.Getenv("PATH")}}
		_, err := gateway.Cache{dir}.Schema(t.Context(), source)
		assert.ErrorContains(t, err, want)
		entries, _ := filepath.Glob(filepath.Join(dir, "schemas-*", strings.Repeat("?", 32)))
		assert.Empty(t, entries)
	}
}
