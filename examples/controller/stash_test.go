package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/tfsafetest"
)

func TestAStashWithoutItsIndexLosesNoItem(t *testing.T) {
	ctx := t.Context()
	stash := newFixture(t, &tfsafetest.Fake{}).stash()
	listed := func() []string {
		names, err := stash.List(ctx, fakeID)
		require.NoError(t, err)
		return names
	}
	for _, name := range []string{"a.header", "a.notes", "receipt"} {
		require.NoError(t, stash.Put(ctx, fakeID, name, []byte(name)))
		require.NoError(t, stash.client.Delete(ctx, stash.index(fakeID)))
	}
	assert.Equal(t, []string{"a.header", "a.notes", "receipt"}, listed())
	require.NoError(t, stash.client.Delete(ctx, stash.index(fakeID)))
	require.NoError(t, stash.Delete(ctx, fakeID, "a.notes"))
	assert.Equal(t, []string{"a.header", "receipt"}, listed())
	require.NoError(t, stash.drop(ctx, fakeID))
	assert.Empty(t, listed())
}
