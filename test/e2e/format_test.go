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

func unpack(t *testing.T, fixture string) string {
	archive, err := txtar.ParseFile(filepath.Join("testdata", fixture))
	require.NoError(t, err)
	dir := t.TempDir()
	for _, file := range archive.Files {
		testenv.WriteFiles(t, dir, map[string]string{file.Name: string(file.Data)})
		require.NoError(t, os.Chmod(filepath.Join(dir, file.Name), 0o755))
	}
	return dir
}

func reader(t *testing.T, dir string) func(name string) string {
	return func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return strings.TrimSpace(string(data))
	}
}

func TestStoresOfFormat1Open(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the fixture is for linux_amd64")
	}
	installer, err := install.New(filepath.Join(unpack(t, "format1.txtar"), "dir"), install.Config{Version: "1.14.9", Offline: true})
	require.NoError(t, err)
	_, err = installer.Check(t.Context())
	require.NoError(t, err)
	providers, err := installer.CheckProviders(t.Context(), install.ProviderRequest{Required: map[string]string{"hashicorp/null": ""}})
	require.NoError(t, err)
	assert.Equal(t, "3.3.0", providers[0].Version)
}

func TestDeploymentsOfFormat1Open(t *testing.T) {
	t.Parallel()
	binary, fixture := testenv.Terraform(t), unpack(t, "format1.txtar")
	read := reader(t, fixture)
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

func TestARescuedStateOfFormat1IsStored(t *testing.T) {
	t.Parallel()
	binary, fixture := testenv.Terraform(t), unpack(t, "format1-rescued.txtar")
	read, e := reader(t, fixture), et.New(t, binary)
	require.NoError(t, os.Rename(filepath.Join(fixture, "runs"), filepath.Join(e.Config.Dir, "runs")))
	d, server := onGitLab(t)
	d.ID, d.Files, d.Receipt = "rescued", et.MainTF(read("main.tf")), read("receipt")
	server.SetState(et.StateName, []byte(read("backend.tfstate")))

	_, err := et.New(t, binary).Observe(t.Context(), d)
	assert.Len(t, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses, 2)
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
	for _, receipt := range []string{"receipt", "checkpoint"} { // which hide a key that is no secret any more
		d.Receipt = read(receipt)
		assert.False(t, et.New(t, binary).MustObserve(t, d).Plan.HasChanges())
	}
}
