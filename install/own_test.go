package install_test

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fault"
)

func TestAPackageIsSharedOnlyAmongTheSameSourcesAndLogins(t *testing.T) {
	w := stocked(t)
	w.registry.Intercept(func(reply http.ResponseWriter, r *http.Request) bool {
		denied := strings.HasPrefix(r.URL.Path, "/mirror/") && strings.HasSuffix(r.URL.Path, ".json") && r.Header.Get("Authorization") != "Bearer right"
		if denied {
			reply.WriteHeader(http.StatusUnauthorized)
		}
		return denied
	})
	base := w.installer()
	shared := w.provider(prefers("1.0.0"))
	get := func(owner string, change func(*install.Config)) (path string, err error) {
		cfg := w.cfg
		change(&cfg)
		own, err := base.For(owner, cfg)
		require.NoError(t, err)
		providers, err := own.Providers(t.Context(), prefers("1.0.0"))
		if err != nil {
			return "", err
		}
		return providers[0].Path, nil
	}
	mustGet := func(owner string, change func(*install.Config)) string {
		path, err := get(owner, change)
		require.NoError(t, err)
		return path
	}
	mirror := func(token string) func(*install.Config) {
		return func(cfg *install.Config) {
			cfg.ProviderMirrors = []string{w.registry.MirrorURL}
			cfg.Credentials = map[string]string{w.registry.Host: token}
		}
	}
	assert.Equal(t, shared.Path, mustGet("a", func(cfg *install.Config) { cfg.Credentials = map[string]string{"unrelated.example": "token"} }))

	private := mustGet("a", mirror("right"))
	assert.NotEqual(t, shared.Path, private)
	assert.Equal(t, private, mustGet("b", mirror("right")))
	_, err := get("c", mirror("wrong"))
	require.ErrorContains(t, err, "401")
	info, err := os.Stat(filepath.Join(w.dir, "stores", "private"))
	require.NoError(t, err)
	assert.True(t, info.Mode().Perm() == 0o700 || runtime.GOOS == "windows", info.Mode())

	ownClient := func(cfg *install.Config) { cfg.HTTPClient = &http.Client{Transport: w.cfg.HTTPClient.Transport} }
	assert.Equal(t, mustGet("a", ownClient), mustGet("a", ownClient))
	assert.NotEqual(t, mustGet("a", ownClient), mustGet("b", ownClient))

	assert.Len(t, prunedNames(t, w.dir, install.PruneOptions{}), 4)
}

func TestAnotherBinaryNeitherDisplacesNorMeetsTheDirectorysOwn(t *testing.T) {
	w := stocked(t)
	require.NoError(t, w.releases.Add("terraform", "1.9.8", stubBinary("Terraform", "1.9.8")))
	writeFile(t, filepath.Join(w.dir, filepath.Base(w.binary().Path)), stubBinary("Terraform", pin), 0o755)
	binaryFor := func(cfg install.Config) (install.Binary, error) {
		own, err := w.installer().For("a", cfg)
		require.NoError(t, err)
		return own.Binary(t.Context())
	}
	older := w.cfg
	older.Version = "1.9.8"
	stored, err := binaryFor(older)
	require.NoError(t, err, "what an init container has left is not for this version")
	found, err := binaryFor(install.Config{Version: "1.9.8", Offline: true})
	require.NoError(t, err)
	assert.Equal(t, stored, found)

	from := writeFile(t, filepath.Join(t.TempDir(), filepath.Base(stored.Path)), stubBinary("Terraform", pin), 0o755)
	adopted, err := binaryFor(install.Config{Version: pin, From: from})
	require.NoError(t, err)
	assert.NotEqual(t, w.binary().Path, adopted.Path)
	_, err = binaryFor(install.Config{Version: pin, Offline: true})
	require.ErrorIs(t, err, fault.NotReady)
}
