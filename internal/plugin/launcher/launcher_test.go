package launcher

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
)

func TestMain(m *testing.M) {
	Dispatch(map[Role]func(json.RawMessage) error{
		"echo": func(settings json.RawMessage) error {
			_, err := fmt.Print(string(settings))
			return err
		},
	})
	os.Exit(m.Run())
}

func TestPlacedExecutablePlaysItsRole(t *testing.T) {
	self, err := Find("")
	require.NoError(t, err)
	dir := filepath.Join(t.TempDir(), "plugins")
	for _, setting := range []string{"first", "second"} {
		path, err := Place(self, dir, "terraform-provider-x", "echo", setting)
		require.NoError(t, err)
		out, err := exec.Command(path).Output()
		require.NoError(t, err)
		require.Equal(t, `"`+setting+`"`, string(out))
	}

	path, err := Place(self, dir, "terraform-provider-x", "newer", nil)
	require.NoError(t, err)
	out, err := exec.Command(path).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "too old")

	for range 2 {
		require.NoError(t, Remove(dir, "terraform-provider-x"))
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestFindRefusesAMissingLauncher(t *testing.T) {
	_, err := Find(filepath.Join(t.TempDir(), "absent"))
	require.ErrorIs(t, err, fault.Invalid)
}
