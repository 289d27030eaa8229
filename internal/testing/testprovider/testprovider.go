// Package testprovider builds the tally and twin providers, and looks at tally's objects.
package testprovider

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/sys/filelock"
)

// Require is the configuration that a module needs to use tally_object.
const Require = `terraform {
  required_providers {
    tally = { source = "example.com/test/tally" }
  }
}
`

var build sync.Mutex

// Mirror returns an unpacked mirror that holds the provider. Its version comes
// from the source, so that a shared store never serves an outdated build.
func Mirror(t testing.TB) string {
	t.Helper()
	build.Lock()
	defer build.Unlock()
	_, self, _, _ := runtime.Caller(0)
	pkg := filepath.Join(filepath.Dir(self), "terraform-provider-tally")
	version := fmt.Sprintf("1.0.%d", patchVersion(t, pkg))

	mirror := filepath.Join(os.Getenv("TFSAFE_TOOLS"), "tally-"+version)
	unlock, err := filelock.Lock(t.Context(), mirror+".lock", 0o600)
	require.NoError(t, err)
	defer unlock()
	program := filepath.Join(mirror, "example.com/test/tally", version, runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-tally_v"+version)
	if _, err := os.Stat(program); err != nil {
		output, err := exec.Command("go", "build", "-C", pkg, "-ldflags=-s", "-o", program).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return mirror
}

// Cloud is a directory of objects. Give it to Terraform as TALLY_DIR.
type Cloud string

// NewCloud returns one with no objects.
func NewCloud(t testing.TB) Cloud {
	dir := filepath.Join(t.TempDir(), "cloud")
	require.NoError(t, os.Mkdir(dir, 0o700))
	return Cloud(dir)
}

// Env is the environment that leads the provider here.
func (c Cloud) Env() map[string]string { return map[string]string{"TALLY_DIR": string(c)} }

// IDs lists the objects of a name, or with "*", all.
func (c Cloud) IDs(name string) []string {
	ids, _ := filepath.Glob(filepath.Join(string(c), name+".*"))
	for i, path := range ids {
		ids[i] = filepath.Base(path)
	}
	return ids
}

// Order tells the creates of a name to "panic", "fail" or "wait" once they have
// made their object. The empty order lets them finish. For the name "delete-NAME",
// "wait" holds up that name's deletes once they have removed their object.
func (c Cloud) Order(t testing.TB, name, order string) {
	require.NoError(t, os.WriteFile(string(c)+"."+name, []byte(order), 0o600))
}

// Delete removes an object by hand.
func (c Cloud) Delete(t testing.TB, id string) {
	require.NoError(t, os.Remove(filepath.Join(string(c), id)))
}
