package rundir_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheNextCallRemovesTheSecretFilesOfOneThatDied(t *testing.T) {
	const variable = "TFSAFE_TEST_DIES_IN"
	if top := os.Getenv(variable); top != "" {
		dir := acquire(t, filepath.Join(top, "runs"))
		if checkout := filepath.Join(top, "checkout"); os.Chdir(checkout) == nil {
			require.NoError(t, dir.RunIn(t.Context(), checkout, nil))
		}
		require.NoError(t, os.MkdirAll(dir.Root(), 0o700))
		require.NoError(t, dir.LaySecretFiles(dir.Root(), map[string][]byte{"keys/id": []byte("hunter2")}))
		require.NoError(t, os.WriteFile(filepath.Join(top, "root"), []byte(dir.Root()), 0o600))
		os.Exit(3)
	}
	for _, inPlace := range []bool{false, true} {
		top := t.TempDir()
		if inPlace {
			require.NoError(t, os.Mkdir(filepath.Join(top, "checkout"), 0o700))
		}
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+top)
		output, err := child.CombinedOutput()
		require.EqualError(t, err, "exit status 3", "%s", output)
		root, err := os.ReadFile(filepath.Join(top, "root"))
		require.NoError(t, err)
		require.FileExists(t, filepath.Join(string(root), "keys", "id"))

		dir := acquire(t, filepath.Join(top, "runs"))
		require.NoDirExists(t, filepath.Join(string(root), "keys"))
		require.NoError(t, dir.Close())
	}
}
