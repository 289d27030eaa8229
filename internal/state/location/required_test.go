package location

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/backend"
)

func TestNoEmptyBlockNamesAStateAndEveryMissingLockHasARemedy(t *testing.T) {
	assert.ElementsMatch(t, slices.Collect(maps.Keys(kinds)), slices.Collect(maps.Keys(required)))
	for name := range kinds {
		assert.False(t, NamesAState(name, func(string) bool { return false }), name)
		l := Location{Type: name, all: map[string]any{"lock": "0"}}
		assert.Equal(t, l.locking().Support == backend.No, l.WayToLock() != "", name)
	}
}
