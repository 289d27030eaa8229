package recording_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

// memory is a storage whose writes of notes can be watched, held up and failed.
type memory struct {
	mu          sync.Mutex
	items       map[string][]byte
	beforeNotes func() error
}

func (m *memory) Put(_ context.Context, name string, data []byte) error {
	if m.beforeNotes != nil && strings.HasSuffix(name, ".notes") {
		if err := m.beforeNotes(); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items[name] = data
	return nil
}

func (m *memory) Get(_ context.Context, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.items[name] == nil {
		return nil, fs.ErrNotExist
	}
	return m.items[name], nil
}

func (m *memory) List(context.Context) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.items)), nil
}

func (m *memory) Delete(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.items, name)
	return nil
}

func begin(t *testing.T) (*recording.Recorder, recording.DiskAndStash, *memory) {
	stash := &memory{items: map[string][]byte{}}
	storage := recording.DiskAndStash{Disk: &memory{items: map[string][]byte{}}, Stash: stash}
	recorder, err := storage.Begin(t.Context(), recording.Header{Run: ledger.Run{ID: "run"}}, nil)
	require.NoError(t, err)
	return recorder, storage, stash
}

// begun returns the bits of the creates that a storage has as begun.
func begun(t *testing.T, storage recording.Storage) string {
	loaded, err := recording.DiskAndStash{Disk: storage}.Load(t.Context(), "run")
	require.NoError(t, err)
	return loaded.Begun.Text(2)
}

func TestNotesThatWaitAreWrittenTogether(t *testing.T) {
	recorder, storage, stash := begin(t)
	writes := 0
	var others sync.WaitGroup
	stash.beforeNotes = func() error {
		writes++
		if writes == 1 {
			for create := range 5 {
				others.Go(func() { assert.NoError(t, recorder.Note(t.Context(), 1+create)) })
			}
			require.Eventually(t, func() bool { return recorder.Asked() == 6 }, time.Minute, time.Millisecond)
		}
		return nil
	}
	require.NoError(t, recorder.Note(t.Context(), 0))
	others.Wait()
	assert.Equal(t, 2, writes)
	assert.Equal(t, "111111", begun(t, storage.Stash))
}

func TestAFailedWriteIsTriedAgainAndThenBarsEveryCreate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder, storage, stash := begin(t)
		recorder.Retries = []time.Duration{time.Second, time.Second}
		failures := 2
		stash.beforeNotes = func() error {
			failures--
			if failures >= 0 {
				return errors.New("busy")
			}
			return nil
		}
		require.NoError(t, recorder.Note(t.Context(), 0))

		failures = 3
		require.ErrorContains(t, recorder.Note(t.Context(), 1), "busy")
		require.ErrorContains(t, recorder.Note(t.Context(), 2), "busy")
		assert.Equal(t, "1", begun(t, storage.Disk))
		assert.Equal(t, "1", begun(t, storage.Stash))
	})
}

func TestNoCreateBeginsOnceAnotherMachineHasStoppedThem(t *testing.T) {
	recorder, storage, _ := begin(t)
	require.NoError(t, recorder.Note(t.Context(), 1))
	_, err := storage.StopCreates(t.Context(), "run")
	require.NoError(t, err)
	require.ErrorContains(t, recorder.Note(t.Context(), 0), "taken this apply for dead")
	assert.Equal(t, "10", begun(t, storage.Stash))
}

func TestDeletesThatLookAlikeCountOnlyTogether(t *testing.T) {
	disk := &memory{items: map[string][]byte{}}
	storage := recording.DiskAndStash{Disk: disk}
	deleteOf := func(address string, group int) recording.Change {
		return recording.Change{Create: recording.Create{Address: address}, Group: group}
	}
	recorder, err := storage.Begin(t.Context(), recording.Header{
		Run: ledger.Run{ID: "run"}, Changes: []recording.Change{deleteOf("t.a", 1), deleteOf("t.b", 1), deleteOf("t.c", 0)},
	}, nil)
	require.NoError(t, err)
	deletedAfter := func(index int, answer recording.Answer) (addresses []string) {
		disk.items[recorder.AnswerName(index)] = answer.Seal("")
		opened, err := storage.Load(t.Context(), "run")
		require.NoError(t, err)
		contents, err := opened.Read(t.Context(), "")
		require.NoError(t, err)
		for _, change := range contents.Changes {
			addresses = append(addresses, change.Address)
		}
		return addresses
	}

	assert.Empty(t, deletedAfter(0, recording.Answer{}))
	assert.Equal(t, []string{"t.c"}, deletedAfter(2, recording.Answer{}))
	assert.Equal(t, []string{"t.c"}, deletedAfter(1, recording.Answer{Failed: true}))
	assert.Equal(t, []string{"t.a", "t.b", "t.c"}, deletedAfter(1, recording.Answer{}))
}
