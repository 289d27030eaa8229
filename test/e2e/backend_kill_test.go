//go:build unix

package e2e_test

import (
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

// kill has Terraform die with objects made, a provisioner running and the lock held.
func (c contract) kill(t *testing.T) {
	testenv.Mirror(t)
	self, err := os.Executable()
	require.NoError(t, err)
	e, d := et.New(t, c.binary, func(config *tfsafe.Config) { config.Launcher, config.LockTimeout = self, time.Minute }), c.d
	d.Vars = map[string]any{"file": filepath.Join(t.TempDir(), "managed")}
	// A local state is saved once c has been made, with b in it as if that had finished.
	d.Files = et.MainTF(oneFile + `
resource "local_file" "b" {
  filename = "${local_file.a.filename}.b"
  content  = "b"
  provisioner "local-exec" { command = "touch ${var.file}.begun; until test -e ${var.file}.d; do sleep 0.05; done; kill -9 $PPID" }
}
resource "local_file" "c" {
  filename = "${var.file}.c"
  content  = "c"
  provisioner "local-exec" { command = "until test -e ${var.file}.begun; do sleep 0.05; done" }
}
resource "local_file" "d" {
  filename   = "${var.file}.d"
  content    = "d"
  depends_on = [local_file.c]
}`)
	if d.Backend.Settings["use_lockfile"] == true { // whose lock is noted only on AWS
		d.Backend = d.Backend.With("use_lockfile", false)
		d.AllowUnlocked = true
	}
	_, err = e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrFailed, err)
	assert.Equal(t, []string{"replace local_file.b"}, et.Actions(e.MustObserve(t, d).Plan.Changes))
}
