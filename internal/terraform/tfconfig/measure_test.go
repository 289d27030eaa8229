package tfconfig_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// Each large file has a syntax error, which is what a parser would report.
func TestATreeIsMeasuredBeforeItIsParsed(t *testing.T) {
	files := map[string]string{
		"main.tf":                         `module "m0" { source = "a/b/c" }`,
		".terraform/modules/modules.json": `{"Modules": [{"Key": "m0", "Dir": "m0"}]}`,
	}
	for i := range 5 {
		files[fmt.Sprintf("m%d/call.tf.json", i)] = fmt.Sprintf(`{"module": {"next": {"source": "../m%d"}}}`, i+1)
		files[fmt.Sprintf("m%d/large.tf", i)] = "= #"
	}
	dir := testenv.Dir(t, files)
	for i := range 5 {
		require.NoError(t, os.Truncate(filepath.Join(dir, fmt.Sprintf("m%d/large.tf", i)), 60<<20)) // which takes no disk
	}
	_, err := tfconfig.LoadTree(dir, ".terraform", false)
	require.ErrorIs(t, err, fault.Invalid)
	assert.ErrorContains(t, err, "the modules together have more than 256 MiB")
}

func TestALargeModuleIsMeasuredWithItsChildren(t *testing.T) {
	large := "# " + strings.Repeat("x", 1<<20) + "\nmodule \"a\" { source = \"./a\" }\n"
	_, err := tfconfig.Load(t.Context(), testenv.Dir(t, map[string]string{"main.tf": large, "a/main.tf": "a = " + strings.Repeat("[", 2000)}), false)
	assert.ErrorContains(t, err, "nested more than 1000 deep")

	modules, err := tfconfig.LoadTree(testenv.Dir(t, map[string]string{"main.tf": large, "a/main.tf": `variable "v" {}`}), ".terraform", false)
	require.NoError(t, err)
	assert.Contains(t, modules[1].Variables, "v")
}

func TestACancelEndsTheReadingOfModules(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{
		"main.tf": `module "a" { source = "a/b/c" }`, "a/main.tf": "",
		".terraform/modules/modules.json": `{"Modules": [{"Key": "a", "Dir": "a"}]}`,
	})
	ctx, cancel := context.WithCancel(t.Context())
	top, err := tfconfig.Load(ctx, dir, false)
	require.NoError(t, err)
	cancel()
	_, loadErr := tfconfig.Load(ctx, dir, false)
	_, childErr := tfconfig.LoadChildren(ctx, top, "", dir)
	for _, err := range []error{loadErr, childErr, tfconfig.Measure(ctx, dir, false)} {
		assert.Equal(t, fault.Canceled, fault.Of(err), err)
	}
}
