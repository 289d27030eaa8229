package rundir_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func acquire(t *testing.T, runs string) *rundir.Dir {
	dir, err := rundir.Acquire(t.Context(), runs, "app", strings.NewReplacer("hunter2", "hidden").Replace, nil)
	require.NoError(t, err)
	return dir
}

func TestARecordComesBackAtEveryStage(t *testing.T) {
	dir := acquire(t, t.TempDir())
	defer dir.Close()
	l := ledger.Open("app", ledger.Receipt{}, ledger.LocalFacts{StateIncidentOpen: true}, nil)
	for _, stage := range []ledger.Stage{0, ledger.Prepared, ledger.Started, ledger.JournalRead} {
		if stage != 0 {
			l.Apply = ledger.Apply{Run: "run", Stage: stage, BaseSerial: 3, ChangedObjects: []string{"x"}, StackTrace: "panic"}
		}
		require.NoError(t, dir.Save(l.LocalFacts))
		got, err := dir.Load()
		require.NoError(t, err)
		assert.True(t, got.Equal(l.LocalFacts), "%+v", got)
	}
}

func TestADamagedRecordIsToldFromANewerOne(t *testing.T) {
	dir := acquire(t, t.TempDir())
	defer dir.Close()
	for text, damaged := range map[string]bool{
		"": true, `{"format": 1, "rec`: true, "{}": true, `{"format": 1, "receipt": "tfsafe1.cut"}`: true,
		`{"format": 2}`: false, `{"format": 1, "receipt": "tfsafe99.x"}`: false,
	} {
		testenv.WriteFiles(t, dir.Path(), map[string]string{"record.json": text})
		_, err := dir.Load()
		require.ErrorIs(t, err, fault.Invalid)
		assert.Equal(t, damaged, strings.Contains(err.Error(), "damaged"), text)
	}
}

func TestSecretsThatACrashLeftAreRemovedAndEvidenceIsNot(t *testing.T) {
	runs := t.TempDir()
	dir := acquire(t, runs)
	dir.Close()
	left := map[string]string{"apply.err": "Stack trace from the x plugin: hunter2"}
	for _, name := range []string{secretfile.Variables, secretfile.Plan, secretfile.PushedState, "lock-check.out", ".unsaved.tfstate.123"} {
		left[name] = "hunter2"
	}
	testenv.WriteFiles(t, dir.Path(), left)
	testenv.WriteFiles(t, dir.Copy().Root(), map[string]string{secretfile.ErroredState: "the state"})

	dir = acquire(t, runs)
	defer dir.Close()
	for name := range left {
		_, err := os.Stat(dir.Path(name))
		assert.Equal(t, name == "apply.err", err == nil, name)
	}
	account, err := dir.Journal()
	require.NoError(t, err)
	assert.Equal(t, "Stack trace from the x plugin: hidden", account.StackTrace)
	assert.NoFileExists(t, filepath.Join(dir.Copy().Root(), secretfile.ErroredState))
	require.FileExists(t, dir.Rescued())
	kept, err := dir.AbandonRescued()
	require.NoError(t, err)
	assert.FileExists(t, kept)
	assert.Empty(t, dir.Rescued())
}

func TestADirectoryIsToldFromItsCopy(t *testing.T) {
	siteIn := func(runs string) ledger.Site {
		dir := acquire(t, runs)
		defer dir.Close()
		require.NoError(t, dir.Save(ledger.LocalFacts{}))
		return dir.Site("host")
	}
	runs := filepath.Join(t.TempDir(), "runs")
	original := siteIn(runs)
	require.NoError(t, os.CopyFS(runs+"-copy", os.DirFS(runs)))
	assert.False(t, siteIn(runs+"-copy").HasFilesOf(original))
	assert.True(t, siteIn(runs).HasFilesOf(original))
	require.NoError(t, os.Rename(runs, runs+"-renamed"))
	assert.True(t, siteIn(runs+"-renamed").HasFilesOf(original))
}
