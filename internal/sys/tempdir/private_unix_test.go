//go:build unix

package tempdir_test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
)

// parent has a shorter path than t.TempDir.
func parent(t *testing.T, mode fs.FileMode) string {
	dir, err := os.MkdirTemp("/tmp", "p")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, mode))
	dir, err = filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	return dir
}

func TestADirectoryThatOthersCanEnterOrSwapIsRefused(t *testing.T) {
	type damage func(dir string) error
	damages := map[string]damage{
		"open to the group":         func(dir string) error { return os.Chmod(dir, 0o710) },
		"a parent that all share":   func(dir string) error { return os.Chmod(filepath.Dir(dir), 0o777) },
		"a parent that some share":  func(dir string) error { return os.Chmod(filepath.Dir(dir), 0o770) },
		"a grandparent that does":   func(dir string) error { return os.Chmod(filepath.Dir(filepath.Dir(dir)), 0o777) },
		"a link to a private place": func(dir string) error { return errors.Join(os.Rename(dir, dir+"2"), os.Symlink(dir+"2", dir)) },
	}
	if os.Geteuid() == 0 {
		damages["another's"] = func(dir string) error { return os.Chown(dir, 1, 1) }
		damages["in another's"] = func(dir string) error { return os.Chown(filepath.Dir(dir), 1, 1) }
	}
	for name, damage := range damages {
		inner := filepath.Join(parent(t, 0o777|fs.ModeSticky), "inner")
		require.NoError(t, os.Mkdir(inner, 0o755))
		dir := tempdir.ForSockets(inner)
		require.NoError(t, tempdir.CheckPrivate(dir), name)
		require.NoError(t, damage(dir))
		assert.Error(t, tempdir.CheckPrivate(dir), name)
		next := parent(t, 0o700)
		assert.Equal(t, next, filepath.Dir(tempdir.ForSockets(inner, next)), name)
	}
}

func TestALinkIsResolvedAndALongPathIsRefused(t *testing.T) {
	target := parent(t, 0o700)
	link := filepath.Join(parent(t, 0o777), "link")
	require.NoError(t, os.Symlink(target, link))
	dir := tempdir.ForSockets(link)
	assert.Equal(t, target, filepath.Dir(dir))
	assert.Error(t, tempdir.CheckPrivate(filepath.Join(link, filepath.Base(dir))))
	assert.Error(t, tempdir.CheckPrivate(link+"/../"+filepath.Base(target)))

	long := filepath.Join(target, strings.Repeat("x", 60))
	require.NoError(t, os.Mkdir(long, 0o700))
	assert.Empty(t, tempdir.ForSockets(long, "", "."))
}

func TestOnlyOldDeadSocketsAreRemoved(t *testing.T) {
	above := parent(t, 0o700)
	dir := tempdir.ForSockets(above)
	for _, name := range []string{"old dead", "old live", "new dead"} {
		path := filepath.Join(dir, name)
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		require.NoError(t, err)
		listener.SetUnlinkOnClose(false)
		t.Cleanup(func() { _ = listener.Close() })
		if strings.HasSuffix(name, "dead") {
			require.NoError(t, listener.Close())
		}
		if strings.HasPrefix(name, "old") {
			require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)))
		}
	}
	left, err := fs.Glob(os.DirFS(tempdir.ForSockets(above)), "*")
	require.NoError(t, err)
	assert.Equal(t, []string{"new dead", "old live"}, left)
}
