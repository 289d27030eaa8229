package gateway_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestAQuickCheckTreatsProvidersAsAPlanDoes(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		pool := tfsafe.NewPool(tfsafe.PoolConfig{})
		defer pool.Close()
		s := newSite(t, binary, "legacy", tfsafe.Auto, func(c *tfsafe.Config) { c.Pool = pool })
		login := filepath.Join(t.TempDir(), "login")
		require.NoError(t, os.WriteFile(login, []byte("north"), 0o600))
		d := s.module(`
provider "probe" { login_file = "` + login + `" }
provider "probe" {
  alias  = "far"
  region = "far-${data.probe_process.near.region}"
}
data "probe_process" "near" {}
data "probe_process" "far" { provider = probe.far }
output "region" { value = provider::probe::shout(data.probe_process.far.region) }
`)
		d.MaxAge = time.Hour
		s.MustDeploy(t, d)
		require.Equal(t, tfsafe.CheckFull, s.MustObserve(t, d).Check)
		kept := s.noted("configure")
		s.starts()
		require.Equal(t, tfsafe.CheckQuick, s.MustObserve(t, d).Check, s.Notices())
		assert.Empty(t, s.noted("configure"), "the plan's processes have logged in already")

		expired := s.log + ".expired-" + strconv.Itoa(kept[len(kept)-1].pid)
		require.NoError(t, os.WriteFile(expired, nil, 0o600))
		assert.Equal(t, tfsafe.CheckFull, s.MustObserve(t, d).Check)
		require.Equal(t, tfsafe.CheckQuick, s.MustObserve(t, d).Check, s.Notices())

		s.starts()
		require.NoError(t, os.WriteFile(login, []byte("south"), 0o600))
		assert.True(t, s.MustObserve(t, d).Plan.HasChanges(), "a kept provider has the old login")
	})
}

func TestACanceledQuickCheckLeavesNoProvider(t *testing.T) {
	s := forced(t)
	d := s.module(whoAmI)
	d.MaxAge = time.Hour
	s.MustDeploy(t, d)
	s.MustObserve(t, d)
	s.starts()
	require.NoError(t, os.WriteFile(s.log+".wait", nil, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		assert.Eventually(t, func() bool { return len(s.noted("wait")) > 0 }, patience, tick)
	}()
	_, err := s.Observe(ctx, d)
	et.RequireReason(t, tfsafe.ErrCanceled, err)
	s.requireAllEnded(t)
	assert.Equal(t, 1, s.starts(), "one process validates and reads")

	require.NoError(t, os.Remove(s.log+".wait"))
	assert.Equal(t, tfsafe.CheckQuick, s.MustObserve(t, d).Check)
	s.requireAllEnded(t)
}
