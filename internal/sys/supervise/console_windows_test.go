package supervise_test

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// Wine cannot deliver the interrupt. Windows does, and the program then ends by itself.
func TestAHostWithoutAConsoleInterruptsOrSaysThatItCannot(t *testing.T) {
	if os.Getenv("AS_SERVICE") == "" {
		service := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		service.Env, service.SysProcAttr = append(os.Environ(), "AS_SERVICE=1"), &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
		output, err := service.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS")
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := command(newLog(t), "wait-for", "a")
	c.Grace, c.OnLine = 2*time.Second, func([]byte) { cancel() }
	result, err := supervise.Run(ctx, c)
	require.NoError(t, err)
	if result.Stop == supervise.Interrupted {
		assert.NoError(t, result.Unsent)
	} else {
		assert.ErrorContains(t, result.Unsent, "GenerateConsoleCtrlEvent", "the program has a console, which the host could join")
	}
}
