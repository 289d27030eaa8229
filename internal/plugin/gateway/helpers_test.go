package gateway_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// noLauncher is set for a test process that is not to call tfsafe.Main.
const noLauncher = "GATEWAY_TEST_NO_LAUNCHER"

func TestMain(m *testing.M) {
	if os.Getenv(noLauncher) == "" {
		tfsafe.Main()
	}
	goleak.VerifyTestMain(m)
}

var flavors = []string{"probe6", "probe5", "legacy"}

// probeMirror builds the probe provider in each flavor. The version comes from
// the source, so that the shared store never serves an outdated build.
func probeMirror(t *testing.T) string {
	testenv.Unix(t)
	testenv.Terraform(t) // skips without the tools
	sources, _ := filepath.Glob("terraform-provider-probe/*.go")
	hash := sha256.New()
	for _, source := range sources {
		code, err := os.ReadFile(source)
		require.NoError(t, err)
		hash.Write(code)
	}
	version := fmt.Sprintf("1.0.%d", binary.BigEndian.Uint16(hash.Sum(nil)))
	mirror := filepath.Join(os.Getenv("TFSAFE_TOOLS"), "probe-"+version)
	unlock, err := filelock.Lock(t.Context(), mirror+".lock", 0o600)
	require.NoError(t, err)
	defer unlock()
	for _, flavor := range flavors {
		program := filepath.Join(mirror, "example.com/test", flavor, version, runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-"+flavor)
		if _, err := os.Stat(program); err != nil {
			output, err := exec.Command("go", "build", "-ldflags=-s", "-o", program, "./terraform-provider-probe").CombinedOutput()
			require.NoError(t, err, "%s", output)
		}
	}
	return mirror
}

func probePath(t *testing.T, flavor string) string {
	paths, _ := filepath.Glob(filepath.Join(probeMirror(t), "example.com/test", flavor, "*/*/terraform-provider-*"))
	require.Len(t, paths, 1)
	return paths[0]
}

// site is an engine with one deployment of the probe provider.
type site struct {
	*et.Engine
	flavor, version, id, state, log string
	// env is added to each deployment's.
	env map[string]string
}

func newSite(t *testing.T, binary testenv.Binary, flavor string, mode tfsafe.Mode, adjust ...func(*tfsafe.Config)) site {
	dir, mirror := t.TempDir(), probeMirror(t)
	engine := et.New(t, binary, append([]func(*tfsafe.Config){func(c *tfsafe.Config) {
		c.Gateway, c.Install.ProviderMirrors = mode, []string{mirror}
	}}, adjust...)...)
	return site{engine, flavor, strings.TrimPrefix(filepath.Base(mirror), "probe-"), "test", filepath.Join(dir, "state.json"), filepath.Join(dir, "log"), nil}
}

func (s site) module(config string) tfsafe.Deployment {
	d := et.Inline(fmt.Sprintf("terraform {\n  required_providers {\n    probe = { source = \"example.com/test/%s\", version = %q }\n  }\n}\n%s", s.flavor, s.version, config))
	d.ID, d.Backend, d.Env = s.id, backend.Local(s.state), map[string]string{"PROBE_LOG": s.log}
	maps.Copy(d.Env, s.env)
	return d
}

// another returns a second deployment of the same engine.
func (s site) another(t *testing.T, id string) site {
	dir := t.TempDir()
	s.id, s.state, s.log = id, filepath.Join(dir, "state.json"), filepath.Join(dir, "log")
	return s
}

// noted returns the provider's notes of one kind of event since the last call of starts.
func (s site) noted(event string) (notes []note) {
	log, _ := os.ReadFile(s.log)
	for line := range strings.Lines(string(log)) {
		var n note
		if count, _ := fmt.Sscanf(line, event+" %d %s", &n.pid, &n.detail); count > 0 {
			notes = append(notes, n)
		}
	}
	return notes
}

type note struct {
	pid    int
	detail string
}

// starts counts the providers that have started since the last call.
func (s site) starts() int {
	log, _ := os.ReadFile(s.log)
	_ = os.Remove(s.log)
	return strings.Count(string(log), "start ")
}

// schemas lists the cache's entries under a subdirectory of Dir.
func (s site) schemas(subdir string) []string {
	paths, _ := filepath.Glob(filepath.Join(s.Config.Dir, subdir, "schemas-*", strings.Repeat("[0-9a-f]", 32)))
	return paths
}

func thing(kind, name string) string {
	return fmt.Sprintf("resource \"probe_%s\" %q { name = %[2]q }\n", kind, name)
}
