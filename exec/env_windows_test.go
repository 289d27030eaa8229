package exec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
)

func TestScriptsCanTellThatTheyAreOnWindows(t *testing.T) {
	env, err := exec.Environment(nil, nil)
	require.NoError(t, err)
	assert.Equal(t, "Windows_NT", env["OS"])
}
