//go:build unix

package platform

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProgramThatPrintsBeforeMainCannotStandIn(t *testing.T) {
	defer probed.Store(probed.Swap(false))
	k := &kit{Dir: t.TempDir()}
	noisy := filepath.Join(k.Dir, "noisy")
	require.NoError(t, os.WriteFile(noisy, []byte("#!/bin/sh\necho banner\n"), 0o700))
	require.ErrorContains(t, probe(noisy, k), "writes to standard output before main")
}
