package supervise_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var childKinds = []string{"plain", "detached"}

func detach(cmd *exec.Cmd, detached bool) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: detached} }

func requireNoChildren(t *testing.T) {
	_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
	require.ErrorIs(t, err, syscall.ECHILD)
}

func TestTheHostsDeathSendsExactlyOneSignal(t *testing.T) {
	for range 10 {
		log := newLog(t)
		host := exec.Command(os.Args[0], "play", "host", string(log))
		require.NoError(t, host.Start())
		require.Eventually(t, func() bool { return stdout(log) != "" }, patience, tick)
		require.NoError(t, host.Process.Kill())
		require.Error(t, host.Wait())
		require.NoError(t, log.Wait(t.Context()))
		assert.Equal(t, "ready\nextra signals: 0\n", stdout(log))
	}
}
