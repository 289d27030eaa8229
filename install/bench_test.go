package install_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func offlineInstaller(b *testing.B, dir, mirror string) *install.Installer {
	terraform := testenv.Terraform(b)
	i, err := install.New(dir, install.Config{Version: terraform.Version, From: terraform.Path, ProviderMirrors: []string{mirror}, Offline: true})
	require.NoError(b, err)
	return i
}

// BenchmarkWarm is what each reconcile pays for a binary and three providers.
func BenchmarkWarm(b *testing.B) {
	i := offlineInstaller(b, b.TempDir(), testenv.Mirror(b))
	req := install.ProviderRequest{
		Required:  map[string]string{"hashicorp/random": "~> 3.0", "hashicorp/null": "", "hashicorp/local": ""},
		Preferred: map[string]string{},
	}
	reconcile := func() []install.Provider {
		hold := i.Hold()
		defer hold.Release()
		_, err := hold.Binary(b.Context())
		require.NoError(b, err)
		providers, err := hold.Providers(b.Context(), req)
		require.NoError(b, err)
		return providers
	}
	for _, p := range reconcile() {
		req.Preferred[p.Source] = p.Version
	}
	b.ReportAllocs()
	for b.Loop() {
		reconcile()
	}
}

// BenchmarkColdAWS stores the largest provider from an unpacked mirror.
func BenchmarkColdAWS(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		dir := b.TempDir()
		_, err := offlineInstaller(b, dir, testenv.LargeMirror(b)).Providers(b.Context(), install.ProviderRequest{Required: map[string]string{"hashicorp/aws": ""}})
		require.NoError(b, err)
		b.StopTimer()
		require.NoError(b, os.RemoveAll(dir))
		b.StartTimer()
	}
}
