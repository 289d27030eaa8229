package filelock_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
)

// TestMain lets the test binary be a process that holds a lock until it ends.
func TestMain(m *testing.M) {
	path := os.Getenv("HOLD_LOCK")
	if path == "" {
		os.Exit(m.Run())
	}
	unlock, err := filelock.Lock(context.Background(), path, 0o600)
	fmt.Println(err)
	if err == nil {
		_, _ = io.Copy(io.Discard, os.Stdin)
		unlock()
	}
}

func isFree(t *testing.T, path string) bool {
	unlock, err := filelock.TryLock(path, 0o600)
	require.NoError(t, err)
	if unlock != nil {
		unlock()
	}
	return unlock != nil
}

func TestLockOfAnotherProcessLastsUntilItIsKilled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	self, err := os.Executable()
	require.NoError(t, err)
	holder := exec.CommandContext(t.Context(), self)
	holder.Env = append(os.Environ(), "HOLD_LOCK="+path)
	stdin, err := holder.StdinPipe()
	require.NoError(t, err)
	defer stdin.Close()
	stdout, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	said, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "<nil>\n", said)

	require.False(t, isFree(t, path))
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = filelock.RLock(brief, path, 0o600)
	require.ErrorIs(t, err, fault.Canceled)

	require.NoError(t, holder.Process.Kill())
	require.Error(t, holder.Wait())
	unlock, err := filelock.Lock(t.Context(), path, 0o600)
	require.NoError(t, err)
	unlock()
}

func TestReadersShareAndKeepWritersOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := filelock.RLock(t.Context(), path, 0o600)
	require.NoError(t, err)
	second, err := filelock.RLock(t.Context(), path, 0o600)
	require.NoError(t, err)
	first()
	require.False(t, isFree(t, path))
	second()
	require.True(t, isFree(t, path))
}
