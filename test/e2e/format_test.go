package e2e_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func unpackFormat1(t *testing.T) string {
	archive, err := txtar.ParseFile("testdata/format1.txtar")
	require.NoError(t, err)
	dir := t.TempDir()
	for _, file := range archive.Files {
		testenv.WriteFiles(t, dir, map[string]string{file.Name: string(file.Data)})
		require.NoError(t, os.Chmod(filepath.Join(dir, file.Name), 0o755))
	}
	return dir
}

func TestStoresOfFormat1Open(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the fixture is for linux_amd64")
	}
	installer, err := install.New(filepath.Join(unpackFormat1(t), "dir"), install.Config{Version: "1.14.9", Offline: true})
	require.NoError(t, err)
	_, err = installer.Check(t.Context())
	require.NoError(t, err)
	providers, err := installer.CheckProviders(t.Context(), install.ProviderRequest{Required: map[string]string{"hashicorp/null": ""}})
	require.NoError(t, err)
	assert.Equal(t, "3.3.0", providers[0].Version)
}

func TestDeploymentsOfFormat1Open(t *testing.T) {
	t.Parallel()
	binary, fixture := testenv.Terraform(t), unpackFormat1(t)
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(fixture, name))
		require.NoError(t, err)
		return strings.TrimSpace(string(data))
	}
	e := et.New(t, binary)
	require.NoError(t, os.Rename(filepath.Join(fixture, "dir", "runs"), filepath.Join(e.Config.Dir, "runs")))
	kept := filepath.Join(e.Config.Dir, "runs", backend.Name("settled"), "kept", "work", "_", "_", "_", "_", "_", "_")
	d := tfsafe.Deployment{ID: "settled", Source: t.TempDir(), Backend: backend.Local(""), Receipt: read("receipt")}
	require.NoError(t, os.CopyFS(d.Source, os.DirFS(kept)))

	_, err := et.New(t, binary).Observe(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLost, err) // so the receipt alone is understood

	killed := d
	killed.ID, killed.Receipt = "killed", ""
	_, err = e.Deploy(t.Context(), killed)
	assert.Contains(t, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses, "terraform_data.b")

	observed := e.MustObserve(t, d)
	assert.False(t, observed.Plan.HasChanges())
	assert.Equal(t, read("id"), et.Output[string](t, observed, "id"))
	require.NoError(t, os.RemoveAll(d.Source))
	assert.Len(t, e.MustDestroy(t, d).Plan.Changes, 2)

	testenv.WriteFiles(t, e.Config.Dir, map[string]string{"runs/" + backend.Name("settled") + "/record.json": `{"format": 2, "receipt": {}}`})
	_, err = e.Destroy(t.Context(), d)
	assert.ErrorContains(t, err, "has format 2")
}
