package inplace_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/module/inplace"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestTheNextCallClearsUpAfterOneThatHasDied(t *testing.T) {
	testenv.Unix(t)
	users := map[string]string{"main.tf": "#", ".terraform/environment": "prod", ".terraform.lock.hcl": "lock", "errored.tfstate": "the user's"}
	dir, private := testenv.Dir(t, users), t.TempDir()
	root := filepath.Join(private, "root")
	dead := &inplace.Dir{Path: dir} // whose lock has gone with its process
	require.NoError(t, dead.Enter(inplace.Visitor{Private: private, Root: root}))
	testenv.WriteFiles(t, dir, map[string]string{"zzz_tfsafe.tf": "", ".terraform/environment": "other", "errored.tfstate": "the only state"})

	next, err := inplace.Borrow(t.Context(), dir)
	require.NoError(t, err)
	require.NoError(t, next.Return())
	left := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if data, readErr := os.ReadFile(filepath.Join(dir, name)); readErr == nil {
			left[name] = string(data)
		}
		return err
	}))
	assert.Equal(t, users, left)
	state, err := os.ReadFile(filepath.Join(root, "errored.tfstate"))
	require.NoError(t, err)
	assert.Equal(t, "the only state", string(state))
}
