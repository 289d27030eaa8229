package watch

import (
	"crypto/sha256"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestADigestTellsAllThatAFunctionCan(t *testing.T) {
	testenv.Unix(t)
	dir := t.TempDir()
	link := filepath.Join(dir, "link")
	target := filepath.Join(dir, "target")
	require.NoError(t, os.Symlink(target, link))
	digestAfter := func(err error) [sha256.Size]byte {
		require.NoError(t, err)
		digest, err := Files{link}.Digest()
		require.NoError(t, err)
		return digest
	}
	missing := digestAfter(nil)
	seen := map[[sha256.Size]byte]bool{missing: true}
	for _, content := range []string{"", "a", "b"} {
		seen[digestAfter(os.WriteFile(target, []byte(content), 0o600))] = true
	}
	assert.Equal(t, missing, digestAfter(os.Remove(target)))
	seen[digestAfter(os.Mkdir(target, 0o700))] = true
	assert.Len(t, seen, 5)
}

func TestWhatCannotBeComparedIsAnError(t *testing.T) {
	testenv.Unix(t)
	dir := testenv.Dir(t, tree{"large": "", "main.tf": `locals { a = file("pipe") }`})
	require.NoError(t, os.Truncate(filepath.Join(dir, "large"), maxTotalSize+1))
	require.NoError(t, exec.CommandContext(t.Context(), "mkfifo", filepath.Join(dir, "pipe")).Run())
	cases := map[string]string{filepath.Join(dir, "large"): "too large", filepath.Join(dir, "pipe"): "not a regular file", os.DevNull: "not a regular file"}
	if runtime.GOOS == "linux" {
		cases["/proc/self/stat"] = "changes while it is read"
	}
	for path, want := range cases {
		_, err := Files{path}.Digest()
		assert.ErrorContains(t, err, want)
	}
	_, err := Of(requestFor(t, dir))
	assert.ErrorContains(t, err, "main.tf line 1: file cannot be watched")
}
