package supervise_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// overdue is the note of a program for which only the kill is left.
const overdue = `{"grace": 1, "interrupts": 2, "interrupted": "2000-01-01T00:00:00Z"}`

// host is a process that supervises a program.
type host struct {
	cmd   *exec.Cmd
	stdin io.Writer
}

// startHost returns once the host has seen a line of the program's, and so is in charge of it.
func startHost(t *testing.T, log supervise.Log, grace time.Duration, args ...string) host {
	cmd := exec.Command(os.Args[0], append([]string{"play", "host", string(log), grace.String()}, args...)...)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	seen, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if log.Running() {
			setNote(t, log, overdue)
			assert.NoError(t, log.Wait(context.Background()))
		}
	})
	_, err = seen.Read(make([]byte, 1))
	require.NoError(t, err)
	return host{cmd, stdin}
}

func (h host) die(t *testing.T) {
	require.NoError(t, h.cmd.Process.Kill())
	require.Error(t, h.cmd.Wait())
}

func setNote(t *testing.T, log supervise.Log, text string) {
	require.NoError(t, os.WriteFile(string(log)+".note", []byte(text), 0o600))
}

func awaitOutput(t *testing.T, log supervise.Log, suffix string) {
	require.Eventually(t, func() bool { return strings.HasSuffix(stdout(log), suffix) }, patience, tick)
}

// waitBriefly is a call whose deadline is far shorter than any grace period here.
func waitBriefly(t *testing.T, log supervise.Log) error {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	return log.Wait(ctx)
}

// firstSignal is the one that starts a dead host's program on its grace period.
func firstSignal() string {
	if runtime.GOOS == "linux" {
		return "terminated\n"
	}
	return "interrupt\n"
}

func TestAnOrphanGetsTwoInterruptsAndAKill(t *testing.T) {
	for name, wait := range map[string]func(*testing.T, supervise.Log){
		"in one call": func(t *testing.T, log supervise.Log) { require.NoError(t, log.Wait(t.Context())) },
		"over many short calls": func(t *testing.T, log supervise.Log) {
			require.Eventually(t, func() bool { return waitBriefly(t, log) == nil }, patience, tick)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := newLog(t)
			startHost(t, log, time.Second, "stubborn").die(t)
			wait(t, log)
			assert.False(t, log.Running())
			if runtime.GOOS != "windows" { // where an interrupt needs a console
				assert.Equal(t, "ready\n"+firstSignal()+"interrupt\n", stdout(log))
			}
		})
	}
}

func TestTheHostsOwnInterruptCounts(t *testing.T) {
	testenv.Unix(t)
	t.Parallel()
	log := newLog(t)
	h := startHost(t, log, time.Second, "stubborn")
	_, err := h.stdin.Write([]byte("c"))
	require.NoError(t, err)
	awaitOutput(t, log, "interrupt\n")
	h.die(t)
	require.NoError(t, log.Wait(t.Context()))
	assert.Equal(t, "ready\ninterrupt\ninterrupt\n", stdout(log))
}
