package archive_test

import (
	"bytes"
	"context"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/fetch/archive"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

type entry = testsite.Entry

func eachFormat(t *testing.T, test func(t *testing.T, pack func(...entry) []byte)) {
	t.Run("zip", func(t *testing.T) { test(t, testsite.Zip) })
	t.Run("tar.gz", func(t *testing.T) { test(t, testsite.TarGz) })
}

// extract fails the test if anything lands beside the target directory.
func extract(ctx context.Context, t *testing.T, content []byte, opts archive.Options) (string, []archive.File, error) {
	root := testenv.Dir(t, map[string]string{"archive": string(content)})
	dir := filepath.Join(root, "out")
	files, err := archive.Extract(ctx, filepath.Join(root, "archive"), dir, opts)
	beside, _ := os.ReadDir(root)
	require.Len(t, beside, 2)
	return dir, files, err
}

func link(name, target string) entry {
	return entry{Name: name, Mode: fs.ModeSymlink | 0o777, Content: []byte(target)}
}

func TestExtract(t *testing.T) {
	eachFormat(t, func(t *testing.T, pack func(...entry) []byte) {
		content := pack(entry{Name: "./main..tf", Mode: 0o400, Content: []byte("a")}, entry{Name: `scripts\run.sh`, Mode: 0o700})
		dir, files, err := extract(t.Context(), t, content, archive.Options{})
		require.NoError(t, err)
		assert.Equal(t, []archive.File{
			{Name: "main..tf", Size: 1, SHA256: testsite.SHA256([]byte("a"))},
			{Name: "scripts/run.sh", SHA256: testsite.SHA256(nil), Executable: true},
		}, files)

		_, files, err = extract(t.Context(), t, content, archive.Options{Only: "scripts/run.sh"})
		require.NoError(t, err)
		assert.Len(t, files, 1)

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, _, err = extract(ended, t, content, archive.Options{})
		require.ErrorIs(t, err, context.Canceled)

		testenv.Unix(t)
		info, err := os.Stat(filepath.Join(dir, "scripts", "run.sh"))
		require.NoError(t, err)
		assert.NotZero(t, info.Mode()&0o100)
	})
}

func TestRefusals(t *testing.T) {
	eachFormat(t, func(t *testing.T, pack func(...entry) []byte) {
		for _, c := range []struct {
			phrase  string
			entries []entry
		}{
			{"outside", []entry{{Name: "../x"}}},
			{"outside", []entry{{Name: `a\..\..\x`}}},
			{"outside", []entry{{Name: "/x"}}},
			{"control character", []entry{{Name: "a\nb"}}},
			{"clash", []entry{{Name: "a"}, {Name: "./a"}}},
			{"clash", []entry{{Name: "a"}, {Name: "a/b"}}},
			{"100 times", []entry{{Name: "a", Content: make([]byte, 17<<20), Deflate: true}, {Name: "b", Content: make([]byte, 17<<20), Deflate: true}}},
			{"more than 40 MiB", []entry{{Name: "a", Content: make([]byte, 41<<20), Deflate: true}}},
			{"not a regular file", []entry{link("a", "b")}},
		} {
			_, _, err := extract(t.Context(), t, pack(c.entries...), archive.Options{MaxBytes: 40 << 20, NoLinks: true})
			assert.True(t, archive.IsBad(err), "%v", err)
			assert.ErrorContains(t, err, c.phrase)
		}
	})
}

func TestALaterEntryCanReplaceAnEarlierOne(t *testing.T) {
	testenv.Unix(t)
	eachFormat(t, func(t *testing.T, pack func(...entry) []byte) {
		entries := []entry{{Name: "a", Content: []byte("old")}, link("b", "a"), {Name: "c"}, {Name: "./a", Content: []byte("new")}, {Name: "b", Content: []byte("own")}, link("c", "a")}
		dir, _, err := extract(t.Context(), t, pack(entries...), archive.Options{LaterWins: true})
		require.NoError(t, err)
		for name, want := range map[string]string{"a": "new", "b": "own", "c": "new"} {
			content, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Equal(t, want, string(content), name)
		}
	})
}

func TestLinksStayInside(t *testing.T) {
	testenv.Unix(t)
	eachFormat(t, func(t *testing.T, pack func(...entry) []byte) {
		dir, _, err := extract(t.Context(), t, pack(link("m/v.tf", "../v.tf"), entry{Name: "v.tf"}, link("m/dangling", "../nothing")), archive.Options{})
		require.NoError(t, err)
		_, err = os.ReadFile(filepath.Join(dir, "m", "v.tf"))
		require.NoError(t, err)

		for _, entries := range [][]entry{
			{link("a", "../archive")},
			{link("a", dir)},
			{link("a", "."), link("b", "a/../archive")},
			{link("a", "nothing/../../archive")},
			{link("a", ".."), link("a/b", "c")},
			{link("a", ".."), {Name: "a/x"}},
		} {
			_, _, err := extract(t.Context(), t, pack(entries...), archive.Options{})
			assert.True(t, archive.IsBad(err), "%v: %v", entries, err)
		}
	})
}

func TestEveryKindOfTarIsReadWholeOrNotAtAll(t *testing.T) {
	for _, compressor := range []string{"cat", "bzip2", "xz", "zstd"} {
		t.Run(compressor, func(t *testing.T) {
			content := testenv.Recompress(t, testsite.TarGz(entry{Name: "PK.tf", Content: []byte("a")}, entry{Name: "b"}), compressor)
			_, files, err := extract(t.Context(), t, content, archive.Options{})
			require.NoError(t, err)
			assert.Len(t, files, 2)
			for size := 0; size < len(content); size += max(1, len(content)/160) {
				_, files, err := extract(t.Context(), t, content[:size], archive.Options{})
				require.True(t, archive.IsBad(err) || len(files) == 2, "cut to %d bytes: %v", size, err)
			}
		})
	}
}

func TestDamageIsNeverPassedOn(t *testing.T) {
	eachFormat(t, func(t *testing.T, pack func(...entry) []byte) {
		text := bytes.Repeat([]byte("resource {}\n"), 50)
		good, random := pack(entry{Name: "a", Content: text, Deflate: true}), rand.New(rand.NewPCG(1, 2))
		for round := range 200 {
			content, at := bytes.Clone(good), random.IntN(len(good))
			if content[at] ^= 1 << random.IntN(8); round%2 == 0 {
				content = good[:at]
			}
			_, files, err := extract(t.Context(), t, content, archive.Options{})
			require.True(t, archive.IsBad(err) || (err == nil && round%2 == 1), "round %d: %v", round, err)
			for _, file := range files {
				require.Equal(t, testsite.SHA256(text), file.SHA256)
			}
		}
	})
}
