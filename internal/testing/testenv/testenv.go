// Package testenv finds the real programs that tests run. "make test" installs
// them and names their directory in TFSAFE_TOOLS.
//
// A test whose program is missing is skipped, and listed in the file that
// TFSAFE_SKIPPED names.
package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/features"
)

// Binary is an installed Terraform or OpenTofu.
type Binary struct {
	Product string // "terraform" or "opentofu"
	Version string
	Path    string
}

// Most tests leave out the further binaries, so that the suite stays short.
var (
	usual = []Binary{
		{Product: "terraform", Version: "1.14.9"},
		{Product: "terraform", Version: "1.5.7"},
		{Product: "terraform", Version: "1.15.5"},
		{Product: "opentofu", Version: "1.11.5"},
	}
	further = []Binary{
		{Product: "terraform", Version: "1.9.8"},
		{Product: "opentofu", Version: "1.9.1"},
	}
)

// Features returns what the binary can do.
func (b Binary) Features() features.Set { return features.Of(b.Product == "opentofu", b.Version) }

// Terraform returns the binary for tests that need only one.
func Terraform(t testing.TB) Binary { return Find(t, usual[0].Product, usual[0].Version) }

// OpenTofu returns the OpenTofu binary.
func OpenTofu(t testing.TB) Binary { return Find(t, "opentofu", "1.11.5") }

// Find returns one of the supported binaries.
func Find(t testing.TB, product, version string) Binary {
	t.Helper()
	name := product
	if product == "opentofu" {
		name = "tofu"
	}
	return Binary{product, version, tool(t, product+"-"+version, "bin", name)}
}

// EachBinary runs test as a parallel subtest for each usual binary. With -short that
// is only the first, and in a long run it is like AllBinaries.
func EachBinary(t *testing.T, test func(t *testing.T, binary Binary)) {
	t.Helper()
	if IsLong() {
		AllBinaries(t, test)
	} else {
		runOn(t, usual, test)
	}
}

// EachProduct is like EachBinary, with one Terraform and one OpenTofu.
func EachProduct(t *testing.T, test func(t *testing.T, binary Binary)) {
	t.Helper()
	if IsLong() {
		AllBinaries(t, test)
	} else {
		runOn(t, []Binary{usual[0], usual[len(usual)-1]}, test)
	}
}

// AllBinaries is like EachBinary, with the further binaries too. It is for the
// lifecycle, and for what differs between versions.
func AllBinaries(t *testing.T, test func(t *testing.T, binary Binary)) {
	t.Helper()
	runOn(t, slices.Concat(usual, further), test)
}

func runOn(t *testing.T, binaries []Binary, test func(t *testing.T, binary Binary)) {
	if testing.Short() {
		binaries = binaries[:1]
	}
	for _, b := range binaries {
		t.Run(b.Product+"-"+b.Version, func(t *testing.T) {
			t.Parallel()
			test(t, Find(t, b.Product, b.Version))
		})
	}
}

// Mirror returns an unpacked provider mirror, laid out for
// registry.terraform.io, with hashicorp's random, null, local, external and
// tls. Tests must not write to it.
func Mirror(t testing.TB) string { return tool(t, "providers", "plugins") }

// LargeMirror is like Mirror, with aws and azurerm. "make test" does not
// install it, so only benchmarks and long runs may use it.
func LargeMirror(t testing.TB) string { return tool(t, "large-providers", "plugins") }

// KubernetesMirror is like Mirror, with the kubernetes provider.
func KubernetesMirror(t testing.TB) string { return tool(t, "kubernetes-provider", "plugins") }

// Moto returns the path of that server, which is installed along with LargeMirror.
func Moto(t testing.TB) string { return tool(t, "moto", "bin", "moto_server") }

// Emulator returns the path of a program that imitates a cloud's storage, such as azurite-blob.
func Emulator(t testing.TB, name string) string {
	return tool(t, "emulators", "node_modules", ".bin", name)
}

// FakeGCS returns the path of fake-gcs-server, which is installed along with LargeMirror.
func FakeGCS(t testing.TB) string { return tool(t, "fake-gcs-server", "bin", "fake-gcs-server") }

// Packers returns the directory of rsync and zip.
func Packers(t testing.TB) string { return tool(t, "packers", "bin") }

// Server returns the path of a server program, such as postgres or etcd.
func Server(t testing.TB, name string) string { return tool(t, "servers", "bin", name) }

func tool(t testing.TB, parts ...string) string {
	t.Helper()
	tools := os.Getenv("TFSAFE_TOOLS")
	path := filepath.Join(tools, filepath.Join(parts...))
	if _, err := os.Stat(path); tools == "" || err != nil {
		Missing(t, filepath.Join(parts...))
	}
	return path
}

// Missing skips the test for want of a program, and records that.
func Missing(t testing.TB, program string) {
	t.Helper()
	if list := os.Getenv("TFSAFE_SKIPPED"); list != "" {
		file, err := os.OpenFile(list, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		require.NoError(t, err)
		_, err = fmt.Fprintf(file, "%s needs %s\n", t.Name(), program)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
	if os.Getenv("TFSAFE_TOOLS") == "" {
		markSuiteSkipped()
	}
	t.Skipf("needs %s: run make test", program)
}

// markSuiteSkipped adds "[no tests to run]" to the line of a suite under test/. Of
// a package that passes, "go test ./..." shows no other output. Packages elsewhere
// stay unmarked, since most of their tests do run.
var markSuiteSkipped = sync.OnceFunc(func() {
	if dir, err := os.Getwd(); err == nil && filepath.Base(filepath.Dir(dir)) == "test" {
		fmt.Print("\nThis suite needs real programs: run make test.\ntesting: warning: no tests to run\n")
	}
})

// Long skips the test unless TFSAFE_LONG is set, as "make test-long" does.
func Long(t testing.TB) {
	t.Helper()
	if !IsLong() {
		t.Skip("a long run: use make test-long")
	}
}

// IsLong reports whether tests should do their full number of rounds.
func IsLong() bool { return os.Getenv("TFSAFE_LONG") != "" }

// Unix skips the test on Windows.
func Unix(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs a Unix system")
	}
}

// Dir returns a temporary directory holding files, keyed by slash-separated
// path. A file that starts with "#!" is executable.
func Dir(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	WriteFiles(t, dir, files)
	return dir
}

// WriteFiles is like Dir for a directory that exists.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		mode := os.FileMode(0o644)
		if len(content) > 1 && content[:2] == "#!" {
			mode = 0o755
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), mode))
	}
}
