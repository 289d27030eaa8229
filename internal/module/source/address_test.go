package source

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAddressesAreReadAsTerraformReadsThem(t *testing.T) {
	for source, want := range map[string]address{
		"modules/db": {kind: local, location: filepath.FromSlash("modules/db")},
		"git::https://example.com/a.git//b/c?ref=v1":    {kind: git, location: "https://example.com/a.git", subdir: "b/c"},
		"git::ssh://git@example.com:22/a.git":           {kind: git, location: "ssh://git@example.com:22/a.git"},
		"git::file:///srv/a//b":                         {kind: git, location: "file:///srv/a", subdir: "b"},
		"git@example.com:team/a.git//b?ref=main":        {kind: git, location: "git@example.com:team/a.git", subdir: "b"},
		"github.com/team/a//b":                          {kind: git, location: "https://github.com/team/a.git", subdir: "b"},
		"github.com/team/a.git/b?ref=v1":                {kind: git, location: "https://github.com/team/a.git", subdir: "b"},
		"gitlab.com/team/sub/a.git//b?ref=v1":           {kind: git, location: "https://gitlab.com/team/sub/a.git", subdir: "b"},
		"gitlab.com/team/sub/deep/a//b":                 {kind: git, location: "https://gitlab.com/team/sub/deep/a.git", subdir: "b"},
		"gitlab.com/team/sub/a.git/b":                   {kind: git, location: "https://gitlab.com/team/sub/a.git", subdir: "b"},
		"gitlab.com/team/a/":                            {kind: git, location: "https://gitlab.com/team/a.git"},
		"https://example.com/a//b?z=%2F&archive=zip&a=": {kind: web, location: "https://example.com/a?z=%2F&a=", subdir: "b"},
	} {
		got, err := parse(source)
		require.NoError(t, err, source)
		got.options = nil
		assert.Equal(t, want, got, source)
	}
	for _, source := range []string{"git::--upload-pack=x", "git::https://example.com/a?ref=--x", "hg::https://example.com/a", "oci://example.com/a"} {
		_, err := parse(source)
		assert.Error(t, err, source)
	}
}

func TestFileURLsOnEachSystem(t *testing.T) {
	for _, c := range [][3]string{
		{"file:///C:/My%20Modules/db", "windows", "C:/My Modules/db"},
		{"file://C:/db", "windows", "C:/db"},
		{"file://localhost/c:/db", "windows", "c:/db"},
		{"file:///C:/db", "linux", "/C:/db"},
		{"file:///srv/100%", "linux", "/srv/100%"},
	} {
		assert.Equal(t, c[2], filePath(c[0], c[1]))
	}
}

func TestIdentityOutlastsRefsAndPasswords(t *testing.T) {
	id, err := Identity("git::https://ci:password@example.com/a.git//b?ref=v1", "")
	require.NoError(t, err)
	assert.Equal(t, "https://example.com/a//b", id)
	id, err = Identity("git::https://example.com/a/", "")
	require.NoError(t, err)
	assert.Equal(t, "https://example.com/a", id)
}
