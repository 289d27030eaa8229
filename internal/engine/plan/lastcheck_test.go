package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACheckStandsOnlyForItsBasisAndAge(t *testing.T) {
	file, began := CheckFile(filepath.Join(t.TempDir(), "check")), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	stands := func(basis Basis, age time.Duration) bool {
		_, found := file.Find(basis, time.Hour, began.Add(age))
		return found
	}
	require.NoError(t, file.Save(Check{Began: began}, Basis{1}))
	assert.True(t, stands(Basis{1}, time.Minute))
	assert.False(t, stands(Basis{2}, time.Minute))
	assert.False(t, stands(Basis{1}, time.Hour))
	assert.False(t, stands(Basis{1}, -time.Minute), "the clock was set back")

	first, err := os.ReadFile(string(file))
	require.NoError(t, err)
	require.NoError(t, file.Save(Check{Began: began}, Basis{1}))
	second, err := os.ReadFile(string(file))
	require.NoError(t, err)
	assert.NotEqual(t, first, second, "two files must not show that their secrets are equal")

	require.NoError(t, os.WriteFile(string(file), []byte(strings.Replace(string(second), "T00:", "T05:", 1)), 0o600))
	assert.False(t, stands(Basis{1}, 5*time.Hour), "a damaged time")
}
