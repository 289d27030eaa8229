package bench_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

func TestAnIdleDeploymentHoldsNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would hide a leaked file
	engine := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
		c.Gateway, c.Install.ProviderMirrors = tfsafe.Always, []string{testprovider.Mirror(t)}
	})
	cloud := testprovider.NewCloud(t)
	d := et.Inline(testprovider.Require + `resource "tally_object" "a" { name = "a" }`)
	d.Env = cloud.Env()

	goroutines, files := goleak.IgnoreCurrent(), openFiles(t)
	engine.MustDeploy(t, d)
	engine.MustDeploy(t, d)
	assert.NotContains(t, engine.Notices(), "gateway")
	goleak.VerifyNone(t, goroutines)
	assert.Equal(t, files, openFiles(t))

	environs, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environs {
		environ, _ := os.ReadFile(path)
		assert.False(t, strings.Contains(string(environ), "TALLY_DIR="+string(cloud)), "%s is still running", filepath.Dir(path))
	}

	var used int64
	require.NoError(t, filepath.Walk(filepath.Join(engine.Config.Dir, "runs"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			used += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return err
	}))
	t.Logf("it takes %d kB, module and state included", used/1000)
	assert.Less(t, used, int64(1e6))
}

// openFiles leaves out the runtime's own poller.
func openFiles(t *testing.T) (targets []string) {
	links, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && !strings.HasPrefix(target, "anon_inode:[event") {
			targets = append(targets, target)
		}
	}
	return targets
}
