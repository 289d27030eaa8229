package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestOnlyWhatIsGoneIsDriftAfterAProvidersAddressHasChanged(t *testing.T) {
	t.Parallel()
	mirror := t.TempDir()
	for _, namespace := range []string{"registry.terraform.io/before", "registry.opentofu.org/after"} {
		require.NoError(t, os.CopyFS(filepath.Join(mirror, namespace, "local"), os.DirFS(filepath.Join(testenv.Mirror(t), "registry.terraform.io/hashicorp/local"))))
	}
	e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
		c.Dir = t.TempDir()
		c.Install.ProviderMirrors = []string{mirror}
	})
	files := t.TempDir()
	module := func(namespace string, count int) tfsafe.Deployment {
		return et.Inline(fmt.Sprintf(`
			terraform {
			  required_providers { local = { source = "%s/local" } }
			}
			resource "local_file" "a" {
			  count    = %d
			  filename = "%s/${count.index}"
			  content  = "text"
			}`, namespace, count, filepath.ToSlash(files)))
	}
	e.MustDeploy(t, module("registry.terraform.io/before", 2))
	require.NoError(t, os.Remove(filepath.Join(files, "1")))
	plan := e.MustObserve(t, module("registry.opentofu.org/after", 1)).Plan
	assert.Empty(t, plan.Changes)
	assert.Equal(t, []string{"delete local_file.a[1]"}, et.Actions(plan.Drift))
}
