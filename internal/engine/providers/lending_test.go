package providers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
)

func TestOnlyALargeProviderThatIsNotKeptCollectsLessGarbage(t *testing.T) {
	ofSize := func(name string, size int64) install.Provider {
		path := filepath.Join(t.TempDir(), "terraform-provider-"+name)
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		require.NoError(t, os.Truncate(path, size))
		return install.Provider{Path: path}
	}
	with := func(env map[string]string) Request {
		return Request{Run: rundir.Runner{Inputs: &inputs.Inputs{Env: env}}}
	}
	large := ofSize("aws", largeExecutable)
	pooled := with(nil)
	pooled.Pool = NewPool(0, 0)

	assert.Equal(t, []string{"GOGC=200"}, with(nil).collectorSettings(large))
	assert.Empty(t, pooled.collectorSettings(large))
	assert.Empty(t, with(map[string]string{"GOGC": "50"}).collectorSettings(large))
	assert.Empty(t, with(map[string]string{"GOMEMLIMIT": "1GiB"}).collectorSettings(large))
	assert.Empty(t, with(nil).collectorSettings(ofSize("null", 1)))
	assert.Empty(t, with(nil).collectorSettings(ofSize("shell", largeExecutable)), "its scripts would inherit that")
}
