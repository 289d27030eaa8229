//go:build unix

package e2e_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

// stateRecords lists the records without those beside a state.
func (c contract) stateRecords() []string { return slices.DeleteFunc(c.records(), isBeside) }

func (c contract) requireNoReceipt(t *testing.T) {
	t.Helper()
	for _, record := range c.records() {
		require.NotContains(t, c.content(record), "tfsafe_receipt", record)
	}
}

// unwired has no receipt, Checkpoint, Stash or launcher, and a new machine for each call.
// It loses the machine in an apply, and then the state.
func (c contract) unwired(t *testing.T) {
	ctx := t.Context()
	d := c.d
	newMachine := func() *et.Engine {
		return et.New(t, c.binary, func(config *tfsafe.Config) { config.LockTimeout = time.Minute })
	}
	c.e.MustObserve(t, d)
	assert.Equal(t, c.stateRecords(), c.records(), "a look creates nothing beside the state")

	made := filepath.Join(t.TempDir(), "made")
	d.Vars = map[string]any{"file": made}
	d.Files = et.MainTF(`
		variable "file" {}
		resource "terraform_data" "first" {
		  provisioner "local-exec" { command = "echo $PPID >>${var.file}; test -e ${var.file}.again || exec sleep 3600" }
		}
		resource "terraform_data" "second" {
		  depends_on = [terraform_data.first]
		  provisioner "local-exec" { command = "true" }
		}`)
	loseMachineIn(t, c.binary, d, made)
	if err := c.e.Unlock(ctx, d, ""); err != nil && !c.lockEnds {
		require.NoError(t, c.e.Unlock(ctx, d, lockIn(t, err).ID))
	}

	require.NoError(t, os.WriteFile(made+".again", nil, 0o600))
	_, err := newMachine().Deploy(ctx, d)
	unknown := et.Incident(t, tfsafe.ErrOutcomeUnknown, err)
	assert.Equal(t, []string{"terraform_data.first", "terraform_data.second"}, unknown.Addresses)
	d.Accept = []string{unknown.Token}
	newMachine().MustDeploy(t, d)
	d.Accept = nil
	assert.False(t, newMachine().MustObserve(t, d).Plan.HasChanges())

	c.lose()
	_, err = newMachine().Deploy(ctx, d)
	et.RequireReason(t, tfsafe.ErrStateLost, err)
	assert.Len(t, strings.Fields(reader(t, "/")(made)), 2, "once before the loss, and once when a person had accepted that")
}

// lostPod finds the answers of a lost pod's creates in the cluster, one of them too large for a Secret.
func lostPod(t *testing.T, server *testservers.Kubernetes, binary testenv.Binary) {
	testenv.Mirror(t)
	self, err := os.Executable()
	require.NoError(t, err)
	noise := make([]byte, 1<<20)
	if binary.Features().OpenTofu { // It keeps a state in one Secret.
		noise = noise[:100]
	}
	_, _ = rand.Read(noise)
	namespace := server.Namespace(t)
	file := filepath.Join(t.TempDir(), "pid")
	d := et.Inline(`
		variable "file" {}
		variable "noise" {}
		resource "local_file" "large" {
		  filename = "${var.file}.large"
		  content  = var.noise
		}
		resource "local_file" "last" {
		  filename   = "${var.file}.last"
		  content    = "last"
		  depends_on = [local_file.large]
		  provisioner "local-exec" { command = "echo $PPID >${var.file}; sleep 3600" }
		}`)
	d.Backend = backend.Kubernetes(namespace).With("config_path", server.Kubeconfig)
	d.Vars = map[string]any{"file": file, "noise": base64.StdEncoding.EncodeToString(noise)}
	lost := newPod(t, server, namespace, "lost")
	loseMachineIn(t, binary, d, file, lost.enter, func(config *tfsafe.Config) { config.Launcher = self })

	next := et.New(t, binary, newPod(t, server, namespace, "next").enter)
	lost.forceDelete()
	_, err = next.Observe(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLocked, err)
	server.Do(t, http.MethodDelete, lost.nodePath(), "")
	assert.Equal(t, []string{"replace local_file.last"}, et.Actions(next.MustObserve(t, d).Plan.Changes))
	beside := slices.DeleteFunc(server.Secrets(t, namespace), func(name string) bool { return !isBeside(name) })
	assert.Len(t, beside, 1, "only the receipt is left")
}

// loseMachineIn returns once the host is frozen, and the Terraform that wrote its process ID into the file is dead.
func loseMachineIn(t *testing.T, binary testenv.Binary, d tfsafe.Deployment, file string, adjust ...func(*tfsafe.Config)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	frozen := et.New(t, binary, append(adjust, func(config *tfsafe.Config) {
		config.OnEvent = func(_ context.Context, event tfsafe.Event) {
			if event.Kind == tfsafe.EventResource {
				<-ctx.Done()
			}
		}
	})...)
	ended := make(chan error, 1)
	go func() {
		_, err := frozen.Deploy(ctx, d)
		ended <- err
	}()
	t.Cleanup(func() {
		cancel()
		<-ended
	})
	var line []byte
	for !strings.HasSuffix(string(line), "\n") {
		require.Empty(t, ended, "the apply has ended early")
		time.Sleep(20 * time.Millisecond)
		line, _ = os.ReadFile(file) // It does not exist at first.
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(line)))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}
