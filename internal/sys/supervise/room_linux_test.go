package supervise_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

func TestRoomIsLeftOnlyInALogThatIsWhole(t *testing.T) {
	run := func(reserve int64, args ...string) supervise.Log {
		c := command(newLog(t), args...)
		c.Reserve = reserve
		_, err := supervise.Run(t.Context(), c)
		require.NoError(t, err)
		return c.Log
	}
	log := run(1<<20, "wait-for", "")
	assert.Equal(t, "ready\nextra signals: 0\n", stdout(log), "the room is no part of the content")
	assert.True(t, log.HasRoom())
	require.NoError(t, os.Truncate(log.Stdout(), 3))
	assert.False(t, log.HasRoom(), "cut")
	log.Remove()
	assert.False(t, log.HasRoom(), "lost")
	assert.False(t, run(1<<20, "long-lines").HasRoom(), "used up")
	assert.False(t, run(0, "wait-for", "").HasRoom(), "never reserved")
}

func TestWithoutRoomNothingStarts(t *testing.T) {
	inContainer(t, func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64k"))
		defer func() { assert.NoError(t, syscall.Unmount(dir, 0)) }()
		c := command(supervise.Log(filepath.Join(dir, "log")), "wait-for", "")
		c.Reserve = 1 << 20
		_, err := supervise.Run(t.Context(), c)
		assert.ErrorIs(t, err, supervise.ErrNotStarted)
		assert.ErrorIs(t, err, syscall.ENOSPC)
		assert.ErrorContains(t, err, "free some disk")
		assert.Empty(t, stdout(c.Log))
	})
}
