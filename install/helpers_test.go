package install_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/releaseserver"
	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/testing/registryserver"
	"github.com/tfsafe/tfsafe/internal/testing/stubprogram"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const (
	pin    = "1.14.9"
	widget = "registry.terraform.io/acme/widget"
)

func TestMain(m *testing.M) {
	stubprogram.Run()
	runChild()
	os.Exit(m.Run())
}

// stubBase is a small program. Without a Go toolchain, as under Wine, it is
// this test binary.
var stubBase = sync.OnceValue(func() []byte {
	dir, _ := os.MkdirTemp("", "stub")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "stub.exe")
	if exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./testdata/stub").Run() != nil {
		path, _ = os.Executable()
	}
	content, _ := os.ReadFile(path)
	return content
})

func stubBinary(title, version string) []byte {
	return stubprogram.With(stubBase(), title+" v"+version, 0)
}

func stubProvider(note string) []byte {
	return stubprogram.With(stubBase(), "This binary is a plugin. "+note, 1)
}

// world is a directory, and the servers that can fill it.
type world struct {
	t        *testing.T
	dir      string
	releases *releaseserver.Server
	registry *registryserver.Server
	cfg      install.Config

	mu     sync.Mutex
	events []install.Event
}

// newWorld points every default host at its own servers, which are empty.
func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, dir: filepath.Join(t.TempDir(), "data")}
	var err error
	w.releases, err = releaseserver.New()
	require.NoError(t, err)
	t.Cleanup(w.releases.Close)
	w.registry, err = registryserver.New()
	require.NoError(t, err)
	t.Cleanup(w.registry.Close)
	w.cfg = install.Config{
		Version: pin, Mirror: w.releases.URL, SigningKey: w.releases.Key, HTTPClient: w.registry.Client(),
		CLIConfig: writeFile(t, filepath.Join(t.TempDir(), "cli.tfrc"), []byte(w.registry.CLIConfig()), 0o644),
		OnEvent: func(_ context.Context, e install.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.events = append(w.events, e)
		},
	}
	return w
}

// stocked is a world that offers a stub Terraform, and version 1.0.0 of widget.
func stocked(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	require.NoError(t, w.releases.Add("terraform", pin, stubBinary("Terraform", pin)))
	w.offer("1.0.0")
	return w
}

func (w *world) offer(versions ...string) {
	for _, version := range versions {
		require.NoError(w.t, w.registry.Add(widget, version, stubProvider(version)))
	}
}

// installer returns a new one, as a new process would have.
func (w *world) installer() *install.Installer {
	w.t.Helper()
	i, err := install.New(w.dir, w.cfg)
	require.NoError(w.t, err)
	return i
}

func (w *world) binary() install.Binary {
	w.t.Helper()
	b, err := w.installer().Binary(w.t.Context())
	require.NoError(w.t, err)
	return b
}

func (w *world) binaryError() error {
	_, err := w.installer().Binary(w.t.Context())
	return err
}

func (w *world) provider(req install.ProviderRequest) install.Provider {
	w.t.Helper()
	providers, err := w.installer().Providers(w.t.Context(), req)
	require.NoError(w.t, err)
	require.Len(w.t, providers, 1)
	return providers[0]
}

func (w *world) providerError(req install.ProviderRequest) error {
	_, err := w.installer().Providers(w.t.Context(), req)
	return err
}

// said returns the messages of one kind of event so far, a line each.
func (w *world) said(kind install.EventKind) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var text string
	for _, e := range w.events {
		if e.Kind == kind {
			text += e.Message + "\n"
		}
	}
	return text
}

func (w *world) requests() []string { return append(w.releases.Requests(), w.registry.Requests()...) }

func (w *world) downloads() int {
	return len(slices.DeleteFunc(w.requests(), func(path string) bool {
		return !strings.HasSuffix(path, ".zip") && !strings.HasSuffix(path, ".tar.gz")
	}))
}

// stored lists the files in the directory, the stores' bookkeeping aside.
func (w *world) stored() []string {
	var files []string
	for name, stamp := range snapshot(w.dir) {
		if name != "." && !stamp.Mode.IsDir() && !strings.Contains(name, ".locks/") && !strings.Contains(name, ".format") {
			files = append(files, name)
		}
	}
	slices.Sort(files)
	return files
}

func snapshot(dir string) map[string]pkgstore.Stamp {
	stamps := map[string]pkgstore.Stamp{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		stamps[name] = pkgstore.StampOf(filepath.Join(dir, name))
		return nil
	})
	return stamps
}

func needs(constraints string) install.ProviderRequest {
	return install.ProviderRequest{Required: map[string]string{widget: constraints}}
}

func prefers(version string) install.ProviderRequest {
	req := needs("")
	req.Preferred = map[string]string{widget: version}
	return req
}

func lockFile(t *testing.T, address, version string, hashes ...string) string {
	list := ""
	for _, hash := range hashes {
		list += fmt.Sprintf("    %q,\n", hash)
	}
	text := fmt.Sprintf("provider %q {\n  version = %q\n  constraints = \"\"\n  hashes = [\n%s  ]\n}\n", address, version, list)
	return filepath.Join(testenv.Dir(t, map[string]string{".terraform.lock.hcl": text}), ".terraform.lock.hcl")
}

func locked(t *testing.T, version string, hashes ...string) install.ProviderRequest {
	req := needs("")
	req.LockFile = lockFile(t, widget, version, hashes...)
	return req
}

func writeFile(t testing.TB, path string, content []byte, mode fs.FileMode) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, content, mode))
	require.NoError(t, os.Chmod(path, mode))
	return path
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func requireContent(t *testing.T, path string, want []byte) {
	t.Helper()
	require.True(t, bytes.Equal(readFile(t, path), want), "%s has the wrong content", path)
	require.True(t, pkgstore.Executable(pkgstore.StampOf(path).Mode))
}

func unpackedPath(mirror, address, version string) string {
	return filepath.Join(mirror, address, version, pkgstore.Platform, registryserver.Executable(address, version))
}

func packedPath(mirror, address, version string) string {
	return filepath.Join(mirror, address, filepath.Base(registryserver.PathsOf(address, version).Archive))
}

func providerZip(address, version string, content []byte, mode fs.FileMode) []byte {
	return testsite.Zip(testsite.Entry{Name: registryserver.Executable(address, version), Mode: mode, Content: content})
}

// requireFault checks an error's reason, and that its message has each phrase.
func requireFault(t *testing.T, err, reason error, phrases ...string) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, reason, fault.Of(err), "%v", err)
	for _, phrase := range phrases {
		require.ErrorContains(t, err, phrase)
	}
}

// forOtherProcessor patches the machine field of an executable for this host.
func forOtherProcessor(program []byte) []byte {
	patched, le := bytes.Clone(program), binary.LittleEndian
	switch runtime.GOOS {
	case "windows":
		le.PutUint16(patched[le.Uint32(patched[0x3c:])+4:], 0x14c)
	case "darwin":
		le.PutUint32(patched[4:], 7)
	default:
		le.PutUint16(patched[18:], 3)
	}
	return patched
}
