package location_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/state/location"
)

func besideOf(t *testing.T, backendType, workspace string, settings map[string]any) map[string]any {
	at, err := location.Resolve(location.Request{Type: backendType, Settings: settings, Workspace: workspace, Computed: true})
	require.NoError(t, err)
	place, exists := at.Beside(at.Workspace)
	require.True(t, exists)
	return place.Settings
}

func TestThePlaceBesideAStateIsNoWorkspaceOfIt(t *testing.T) {
	for _, c := range []struct{ backendType, setting, value, ofDefault, ofBlue string }{
		{"s3", "key", "app", "app.tfsafe", "env:/blue/app.tfsafe"},
		{"azurerm", "key", "app", "app.tfsafe", "app.tfsafeenv:blue"},
		{"consul", "path", "a/b", "a/b.tfsafe", "a/b.tfsafe-env:blue"},
		{"gcs", "prefix", "", "default.tfstate.tfsafe", "blue.tfstate.tfsafe"},
		{"oss", "prefix", "app/", "app.tfsafe", "app.tfsafe/blue"},
		{"cos", "key", "app", "app.tfsafe", "blue/app.tfsafe"},
		{"pg", "schema_name", "app", "app.tfsafe", "app.blue.tfsafe"},
		{"kubernetes", "secret_suffix", "app", "app-tfsafe", "app-blue-tfsafe"},
	} {
		settings := map[string]any{c.setting: c.value}
		assert.Equal(t, c.ofDefault, besideOf(t, c.backendType, "", settings)[c.setting], c.backendType)
		assert.Equal(t, c.ofBlue, besideOf(t, c.backendType, "blue", settings)[c.setting], c.backendType)
	}
}

func TestALongSchemaIsNotCutBackToTheStatesOwn(t *testing.T) {
	seen := map[any]bool{}
	for _, name := range []string{strings.Repeat("a", 63), strings.Repeat("a", 62) + "b", strings.Repeat("é", 31)} {
		for _, workspace := range []string{"", "blue"} {
			schema := besideOf(t, "pg", workspace, map[string]any{"schema_name": name})["schema_name"]
			assert.Regexp(t, `^[^\x{fffd}]+\.tfsafe$`, schema)
			assert.LessOrEqual(t, len(schema.(string)), 63)
			seen[schema] = true
		}
	}
	assert.Len(t, seen, 6)
}

func TestTheAddressBesideAStateKeepsItsEscapesAndItsQuery(t *testing.T) {
	for address, want := range map[string]string{
		"https://host/p/a%2Fb/state/s": "https://host/p/a%2Fb/state/s.tfsafe",
		"https://host/s/?token=t":      "https://host/s.tfsafe?token=t",
		"https://host":                 "https://host/.tfsafe",
	} {
		at, err := location.Resolve(location.Request{Type: "http", Settings: map[string]any{"address": address}})
		require.NoError(t, err)
		got, err := at.BesideAddress()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
