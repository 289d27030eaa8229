package source_test

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

var monorepo = map[string]string{"envs/app/main.tf": "resource {}", "envs/main.tf": "another module"}

const keptFile = "source/envs/app/main.tf"

var damages = map[string]func(dir string) error{
	"emptied":  func(dir string) error { return os.Truncate(filepath.Join(dir, keptFile), 0) },
	"halved":   func(dir string) error { return os.Truncate(filepath.Join(dir, keptFile), 5) },
	"deleted":  func(dir string) error { return os.Remove(filepath.Join(dir, keptFile)) },
	"all gone": func(dir string) error { return os.RemoveAll(filepath.Join(dir, "source")) },
	"one added": func(dir string) error {
		return os.WriteFile(filepath.Join(dir, "source/envs/app/extra.tf"), nil, 0o600)
	},
}

func TestADamagedDownloadIsFetchedAgain(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	archive, repo := tarOf(monorepo), t.TempDir()
	s, commit := serve(t, registryOf(archive)), testgit.Commit(t, repo, monorepo)
	all := maps.Clone(damages)
	all["seal emptied"] = func(dir string) error { return os.Truncate(filepath.Join(dir, "source.seal"), 0) }
	all["seal deleted"] = func(dir string) error { return os.Remove(filepath.Join(dir, "source.seal")) }
	all["note cut to another directory"] = func(dir string) error {
		return os.WriteFile(filepath.Join(dir, "source.registry"), []byte(published+" 1.0.0 envs"), 0o600)
	}
	for _, c := range [][2]string{
		{published, "1.0.0"},
		{s.URL + "/db.tgz//envs/app", ""},
		{s.URL + "/db.tgz//envs/app?checksum=" + testsite.SHA256(archive), ""},
		{"git::" + repo + "//envs/app?ref=" + commit, ""},
	} {
		u := newUser(t, nil)
		u.useRegistry(s)
		u.get(t, c[0], c[1])
		for name, damage := range all {
			u.notices = ""
			require.NoError(t, damage(u.Dir))
			assert.Equal(t, "resource {}", u.get(t, c[0], c[1]), "%s: %s", c[0], name)
			assert.NoFileExists(t, filepath.Join(u.Dir, "source/envs/app/extra.tf"))
			assert.Contains(t, u.notices, "fetching the module again", "%s: %s", c[0], name)
		}
	}
}

func TestAWholeDownloadNeedsNoServerEvenAfterACopy(t *testing.T) {
	t.Parallel()
	s, u := serve(t, registryOf(tarOf(monorepo))), newUser(t, nil)
	u.useRegistry(s)
	u.get(t, published, "1.0.0")
	s.seen()
	u.get(t, published, "1.0.0")
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(u.Dir)))
	u.Dir = copied
	assert.Equal(t, "resource {}", u.get(t, published, "1.0.0"))
	assert.Empty(t, s.seen())
}
