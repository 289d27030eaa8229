package bounded_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestReadFileNamesThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "vars.json")
	_, err := bounded.ReadFile(path, 6)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.WriteFile(path, []byte("123456"), 0o600))
	data, err := bounded.ReadFile(path, 6)
	require.NoError(t, err)
	assert.Equal(t, "123456", string(data))

	_, err = bounded.ReadFile(path, 5)
	require.ErrorIs(t, err, fault.Invalid)
	assert.ErrorContains(t, err, path+": larger than the limit of 5 bytes")

	_, err = bounded.ReadFile(filepath.Dir(path), 1<<20)
	require.ErrorIs(t, err, fault.Invalid)
	assert.ErrorContains(t, err, filepath.Dir(path))
}

func TestAStreamIsReadNoFurtherThanTheLimit(t *testing.T) {
	stream := strings.NewReader(strings.Repeat("a", 2<<20))
	_, err := bounded.ReadAll(stream, 1<<20)
	require.ErrorContains(t, err, "limit of 1 MiB")
	assert.Equal(t, 1<<20-1, stream.Len())
}

func TestADeviceWithoutEndIsRefused(t *testing.T) {
	testenv.Unix(t)
	_, err := bounded.ReadFile("/dev/zero", 1<<20)
	assert.ErrorContains(t, err, "/dev/zero: larger than the limit")
}
