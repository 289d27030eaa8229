package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestTheLastBackendSettingWinsOrIsRefused(t *testing.T) {
	t.Chdir(testenv.Dir(t, map[string]string{"a": `path = "one"`, "b": `path = "two"`, "flags": "lock = true\ntries = 3"}))
	const refused = ""
	for flags, want := range map[string]string{
		"a b":                              "two",
		"a path=two":                       "two",
		"path=one a":                       "one",
		"path=one b a":                     "one",
		"path=one b path=one":              "one",
		"path=one lock=true tries=3 flags": "one",
		"path=one b":                       refused,
		"path=one a b":                     refused,
		"path=one b flags":                 refused,
		"path=two path=one b":              refused,
	} {
		config, err := (&backendFlags{settings: strings.Fields(flags)}).config()
		if want == refused {
			require.ErrorIs(t, err, fault.Invalid, flags)
			assert.ErrorContains(t, err, `sets "path", and then names b,`)
			continue
		}
		require.NoError(t, err, flags)
		settings, err := inputs.BackendSettings(config, inputs.ModuleFiles{}, &inputs.Secrets{})
		require.NoError(t, err)
		assert.Equal(t, want, settings["path"], flags)
	}
}

func TestAFileOfTheModulesMustComeBeforeTheSettings(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := (&backendFlags{settings: []string{"envs/prod.hcl", "key=a"}}).config()
	require.NoError(t, err)
	_, err = (&backendFlags{settings: []string{"key=a", "envs/prod.hcl"}}).config()
	require.ErrorContains(t, err, "before the settings")
}
