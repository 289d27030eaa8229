package inplace_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/inplace"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

type tree = map[string]string

func filesIn(t *testing.T, dir string) tree {
	found := tree{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if data, readErr := os.ReadFile(filepath.Join(dir, name)); readErr == nil {
			found[name] = string(data)
		}
		return err
	}))
	return found
}

func TestTheNextCallClearsUpAfterOneThatHasDied(t *testing.T) {
	users := tree{"main.tf": "#", ".terraform/environment": "prod", ".terraform.lock.hcl": "lock"}
	for name, left := range map[string]func(visitor string) tree{
		"this release": func(visitor string) tree {
			left := maps.Clone(users)
			left[".terraform/tfsafe/visitor"] = visitor
			return left
		},
		"one that shelved the caller's files": func(visitor string) tree {
			return tree{
				"main.tf": "#", ".terraform/environment": "the call's", ".tfsafe-shelved/visitor.json": visitor,
				".tfsafe-shelved/.terraform/environment": "prod", ".tfsafe-shelved/.terraform.lock.hcl": "lock",
			}
		},
	} {
		private := t.TempDir()
		visitor, err := json.Marshal(inplace.Visitor{Private: private, Root: private})
		require.NoError(t, err)
		dir := testenv.Dir(t, left(string(visitor)))
		testenv.WriteFiles(t, dir, tree{"zzz_tfsafe.tf": "", "errored.tfstate": "the only state"})

		next, err := inplace.Enter(t.Context(), dir, inplace.Visitor{Private: t.TempDir(), Root: t.TempDir()}, nil)
		require.NoError(t, err, name)
		require.NoError(t, next.Leave())
		assert.Equal(t, users, filesIn(t, dir), name)
		assert.Equal(t, "the only state", filesIn(t, private)["errored.tfstate"], name)
	}
}

func TestAStateThatPlainTerraformCouldNotStoreIsNotPutAtRisk(t *testing.T) {
	users := tree{"main.tf": "#", "errored.tfstate": "the user's"}
	dir := testenv.Dir(t, users)
	_, err := inplace.Enter(t.Context(), dir, inplace.Visitor{Private: t.TempDir(), Root: t.TempDir()}, nil)
	require.ErrorIs(t, err, fault.Invalid)
	assert.Equal(t, users, filesIn(t, dir))
}

func TestACallThatHasToWaitSaysSo(t *testing.T) {
	dir := t.TempDir()
	first, err := inplace.Enter(t.Context(), dir, inplace.Visitor{Private: t.TempDir()}, nil)
	require.NoError(t, err)
	waited := false
	second, err := inplace.Enter(t.Context(), dir, inplace.Visitor{Private: t.TempDir()}, func() {
		waited = true
		assert.NoError(t, first.Leave())
	})
	require.NoError(t, err)
	assert.True(t, waited)
	assert.NoError(t, second.Leave())
}
