package install_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
)

func readMarker(t *testing.T, executable string) (m pkgstore.Marker) {
	require.NoError(t, json.Unmarshal(readFile(t, filepath.Dir(executable)+".json"), &m))
	return m
}

// rot damages a file as a failing disk would, leaving no trace in its stamp.
func rot(t *testing.T, executable string) {
	m := readMarker(t, executable)
	writeFile(t, executable, flip(readFile(t, executable)), 0o755)
	m.Stamps[m.Executable] = pkgstore.StampOf(executable)
	text, err := json.Marshal(m)
	require.NoError(t, err)
	writeFile(t, filepath.Dir(executable)+".json", text, 0o644)
}

func TestRepairFindsWhatStampsCannot(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	b, p := w.binary(), w.provider(needs(""))
	rot(t, b.Path)
	rot(t, p.Path)
	w.binary()
	w.provider(prefers("1.0.0"))
	require.Equal(t, 2, w.downloads(), "the warm path hashes nothing")

	i := w.installer()
	for _, want := range []bool{true, false} {
		repaired, err := i.Repair(t.Context(), prefers("1.0.0"))
		require.NoError(t, err)
		assert.Equal(t, want, repaired)
		assert.Equal(t, 4, w.downloads())
	}
	requireContent(t, b.Path, stubBinary("Terraform", pin))
	requireContent(t, p.Path, stubProvider("1.0.0"))
}

func TestACopiedStoreIsHashedOnce(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	w.binary()
	moved := t.TempDir()
	require.NoError(t, os.CopyFS(moved, os.DirFS(w.dir)))
	w.dir, w.cfg.Offline = moved, true

	before := snapshot(moved)
	b, err := w.installer().Check(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before, snapshot(moved))

	assert.Equal(t, b, w.binary())
	assert.Equal(t, pkgstore.StampOf(b.Path), readMarker(t, b.Path).Stamps[filepath.Base(b.Path)])
}

func prunedNames(t *testing.T, dir string, opts install.PruneOptions) (names []string) {
	pruned, err := install.Prune(t.Context(), dir, opts)
	require.NoError(t, err)
	for _, p := range pruned {
		assert.Greater(t, p.Bytes, int64(1000))
		names = append(names, p.Name+" "+p.Version)
	}
	return names
}

func TestPrune(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	assert.Empty(t, prunedNames(t, w.dir, install.PruneOptions{}))
	assert.NoDirExists(t, w.dir)

	w.offer("2.0.0")
	require.NoError(t, os.Truncate(w.provider(needs("")).Path, 0))
	w.provider(needs(""))
	hold := w.installer().Hold()
	defer hold.Release()
	_, err := hold.Binary(t.Context())
	require.NoError(t, err)
	_, err = hold.Providers(t.Context(), prefers("1.0.0"))
	require.NoError(t, err)
	writeFile(t, filepath.Join(w.dir, "bin", ".staging", "killed", "archive"), nil, 0o644)

	before := snapshot(w.dir)
	assert.Equal(t, []string{widget + " 2.0.0"}, prunedNames(t, w.dir, install.PruneOptions{DryRun: true}))
	assert.Equal(t, before, snapshot(w.dir))
	assert.Empty(t, prunedNames(t, w.dir, install.PruneOptions{UnusedFor: time.Hour}))
	assert.Equal(t, []string{widget + " 2.0.0"}, prunedNames(t, w.dir, install.PruneOptions{}))
	hold.Release()

	locks, _ := filepath.Glob(filepath.Join(w.dir, "*", ".locks", "*.use"))
	for _, lock := range locks {
		require.NoError(t, os.Chtimes(lock, time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	w.binary()
	assert.Equal(t, []string{widget + " 1.0.0"}, prunedNames(t, w.dir, install.PruneOptions{UnusedFor: time.Hour}))
	assert.Equal(t, []string{"terraform " + pin}, prunedNames(t, w.dir, install.PruneOptions{}))
	assert.Empty(t, w.stored())
}

func TestPruneNeverTakesWhatIsHeld(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	want := stubProvider("1.0.0")
	var users sync.WaitGroup
	for range 3 {
		i := w.installer()
		users.Go(func() {
			for round := range 12 {
				hold := i.Hold()
				if providers, err := hold.Providers(t.Context(), prefers("1.0.0")); assert.NoError(t, err) {
					time.Sleep(time.Duration(round%3) * time.Millisecond)
					assert.EqualValues(t, len(want), pkgstore.StampOf(providers[0].Path).Size)
				}
				hold.Release()
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	done := make(chan struct{})
	go func() { users.Wait(); close(done) }()
	removed := 0
	for finished := false; !finished; {
		select {
		case <-done:
			finished = true
		case <-time.After(3 * time.Millisecond):
		}
		pruned, err := install.Prune(t.Context(), w.dir, install.PruneOptions{})
		assert.NoError(t, err)
		removed += len(pruned)
	}
	assert.Positive(t, removed)
}

func TestGoroutinesShareOneDownloadAndOneRepair(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	i := w.installer()
	for round := 1; round <= 2; round++ {
		var group sync.WaitGroup
		for range 16 {
			group.Go(func() {
				_, err := i.Binary(t.Context())
				assert.NoError(t, err)
				_, err = i.Providers(t.Context(), prefers("1.0.0"))
				assert.NoError(t, err)
			})
		}
		group.Wait()
		require.Equal(t, 2*round, w.downloads())
		require.NoError(t, os.Truncate(w.binary().Path, 9))
		require.NoError(t, os.Truncate(w.provider(prefers("1.0.0")).Path, 9))
	}
}
