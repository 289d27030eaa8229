package testprovider

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/sys/filelock"
)

// TwinMirrors returns an unpacked mirror for each major version of the twin provider, from 1 to
// last. Each has it as test/twin in both products' registries, and in example.com. The rest of
// the version comes from the source, so that a shared store never serves an outdated build.
func TwinMirrors(t testing.TB, last int) (mirrors []string) {
	t.Helper()
	_, self, _, _ := runtime.Caller(0)
	pkg := filepath.Join(filepath.Dir(self), "terraform-provider-twin")
	patch := patchVersion(t, pkg, filepath.Join(pkg, "..", "..", "testcloud"))
	dir := filepath.Join(os.Getenv("TFSAFE_TOOLS"), fmt.Sprint("twin-", patch))
	unlock, err := filelock.Lock(t.Context(), dir+".lock", 0o600)
	require.NoError(t, err)
	defer unlock()

	built := filepath.Join(dir, "provider")
	if _, err := os.Stat(built); err != nil {
		output, err := exec.Command("go", "build", "-C", pkg, "-ldflags=-s", "-o", built).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	for major := 1; major <= last; major++ {
		version := fmt.Sprintf("%d.0.%d", major, patch)
		mirror := filepath.Join(dir, version)
		mirrors = append(mirrors, mirror)
		for _, host := range []string{"registry.terraform.io", "registry.opentofu.org", "example.com"} {
			program := filepath.Join(mirror, host, "test/twin", version, runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-twin_v"+version)
			if _, err := os.Stat(program); err != nil {
				require.NoError(t, os.MkdirAll(filepath.Dir(program), 0o755))
				require.NoError(t, os.Link(built, program))
			}
		}
	}
	return mirrors
}

// patchVersion returns a number that changes with the code in these directories.
func patchVersion(t testing.TB, dirs ...string) uint16 {
	hash := sha256.New()
	for _, dir := range dirs {
		sources, err := filepath.Glob(filepath.Join(dir, "*.go"))
		require.NoError(t, err)
		for _, source := range sources {
			code, err := os.ReadFile(source)
			require.NoError(t, err)
			hash.Write(code)
		}
	}
	return binary.BigEndian.Uint16(hash.Sum(nil))
}
