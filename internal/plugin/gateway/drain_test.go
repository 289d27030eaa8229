package gateway_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func withGrace(c *tfsafe.Config) { c.Grace = time.Minute }

func TestACancelLetsAnActionFinish(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Terraform(t), "probe6", tfsafe.Auto, withGrace)
	enough := filepath.Join(t.TempDir(), "enough")
	s.env = map[string]string{"PROBE_RING_UNTIL": enough}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := s.Deploy(ctx, s.module(`
			action "probe_ring" "long" {}
			resource "terraform_data" "a" {
			  lifecycle {
			    action_trigger {
			      events  = [before_create]
			      actions = [action.probe_ring.long]
			    }
			  }
			}`))
		done <- err
	}()
	require.Eventually(t, func() bool { return len(s.noted("ringing")) > 0 || len(done) > 0 }, 3*time.Minute, 5*time.Millisecond)
	cancel()
	time.Sleep(500 * time.Millisecond) // in which the order to stop would arrive, if nothing held it back
	require.NoError(t, os.WriteFile(enough, nil, 0o600))
	et.RequireReason(t, tfsafe.ErrCanceled, <-done)
	assert.Len(t, s.noted("rang"), 1)
}

func TestAGraceThatCannotDrainIsANotice(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Terraform(t), "probe6", tfsafe.Never, withGrace)
	s.MustDeploy(t, s.module(thing("thing", "a")))
	assert.Contains(t, s.Notices(), "in spite of Grace, since the provider gateway is off")
}
