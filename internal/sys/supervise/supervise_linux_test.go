package supervise_test

import (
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
		startHost(t, log, patience, "wait-for", "a").die(t)
		require.NoError(t, log.Wait(t.Context()))
		assert.Equal(t, "ready\nextra signals: 0\n", stdout(log))
	}
}
