package supervise_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

func TestAHoldOnAnApplyIsAwaited(t *testing.T) {
	log := supervise.Log(filepath.Join(t.TempDir(), supervise.ApplyLogName))
	require.NoError(t, os.WriteFile(log.Stdout(), nil, 0o600))
	release, err := log.Hold()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, log.Wait(ctx), context.DeadlineExceeded)
	release()
	require.NoError(t, log.Wait(t.Context()))
}
