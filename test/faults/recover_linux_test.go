package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

// recording returns an engine for the job that keeps its events.
func (j job) recording(t *testing.T, grace time.Duration) *et.Engine {
	return et.New(t, j.Binary, func(c *tfsafe.Config) { *c = j.config(grace) })
}

func recovered(e *et.Engine) (addresses []string) {
	for _, event := range e.Events() {
		if event.Kind == tfsafe.EventRecovered {
			addresses = append(addresses, event.Resource.Address)
		}
	}
	return addresses
}

// killIn kills every process once count objects of that name are being created.
func (j job) killIn(t *testing.T, name string, count int) {
	j.Cloud.Order(t, name, "wait")
	h := j.start(t)
	require.Eventually(t, func() bool { return len(j.Cloud.IDs(name)) >= count }, patience, tick)
	j.killAll(h)
	<-h.exited
	j.Cloud.Order(t, name, "")
}

// holding returns the files under the directories that hold a text.
func holding(t *testing.T, text string, dirs ...string) (paths []string) {
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				paths = append(paths, path)
			}
			return err
		}))
	}
	return paths
}

const twins = testprovider.Require + `
variable "generation" {}
resource "tally_object" "twin" {
  count      = 4
  name       = "twin"
  generation = var.generation
}
resource "tally_object" "user" {
  count      = 4
  name       = "user"
  generation = tally_object.twin[count.index].id
}
`

// The users are all in flight, and differ only in a value that the plan did not know.
func TestAKilledTerraformLosesNoCreate(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		for _, protocol5 := range []string{"", "true"} {
			j, server := newJob(t, binary)
			j.Module, j.Env["TALLY_PROTOCOL_5"] = twins, protocol5
			j.Cloud.Order(t, "user", "wait")
			h := j.start(t)
			require.Eventually(t, func() bool { return len(j.Cloud.IDs("user")) == 4 }, patience, tick)
			require.True(t, j.kill(isTerraform))
			if protocol5 != "" { // the creates must then finish with nobody but their gateway
				require.NoError(t, h.Kill())
			}
			time.AfterFunc(300*time.Millisecond, func() { j.Cloud.Order(t, "user", "") })
			<-h.exited

			d := j.deployment()
			d.NoRefresh = true
			e := j.recording(t, patience)
			assert.Empty(t, e.MustDeploy(t, d).Plan.Changes)
			assert.Contains(t, e.Notices(), "in spite of NoRefresh")
			assert.Len(t, j.Cloud.IDs("*"), 8)
			assert.Empty(t, j.untracked(server))
			assert.Empty(t, j.processes(anyProgram))
			assert.Empty(t, holding(t, j.Cloud.IDs("user")[0], filepath.Join(j.Dir, "runs")), "no answer is kept")
		}
	})
}

func TestACreateThatOutlastsTheGracePeriodIsStoppedAndTainted(t *testing.T) {
	t.Parallel()
	j, server := newJob(t, testenv.Terraform(t))
	j.Cloud.Order(t, "d", "wait")
	context.AfterFunc(j.cancelAt(t, "d"), func() { j.kill(isTerraform) })
	e := j.recording(t, 3*time.Second)
	result, err := e.Deploy(t.Context(), j.deployment())
	et.RequireReason(t, tfsafe.ErrFailed, err)
	assert.Len(t, recovered(e), 4)
	for _, resource := range result.Resources {
		assert.Equal(t, resource.Address == addresses["d"], resource.Tainted, resource.Address)
	}
	assert.Empty(t, j.untracked(server))
	assert.Nil(t, server.Holder(et.StateName))
}

const changing = testprovider.Require + `
variable "generation" {}
locals { second = var.generation == "2" }
resource "tally_object" "first" {
  name       = "first"
  generation = var.generation
}
resource "tally_object" "overlap" {
  name       = "overlap"
  generation = var.generation
  lifecycle { create_before_destroy = true }
}
resource "tally_object" "finished" {
  count = local.second ? 1 : 0
  name  = "finished"
  provisioner "local-exec" { command = "true" }
}
`

// Its last provisioner is cut off before the old overlap can be deleted.
const changed = changing + `
moved {
  from = tally_object.old
  to   = tally_object.new
}
resource "tally_object" "new" {
  count = 2
  name  = "moved"
}
resource "tally_object" "unfinished" {
  name       = "unfinished"
  depends_on = [tally_object.first, tally_object.overlap, tally_object.finished, tally_object.new]
  provisioner "local-exec" { command = "touch \"$TALLY_DIR.provisioning\"; sleep 600" }
}
`

func TestReplacementsMovesAndProvisionersAreRecoveredAsTerraformWould(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		j.Module = changing + "resource \"tally_object\" \"old\" {\n count = 1\n name = \"moved\"\n}"
		require.NoError(t, j.run(t.Context()))
		j.Module, j.Generation = changed, "2"
		h := j.start(t)
		require.Eventually(t, func() bool { _, err := os.Stat(string(j.Cloud) + ".provisioning"); return err == nil }, patience, tick)
		j.killAll(h)

		e := j.recording(t, patience)
		want := []string{"replace tally_object.unfinished"}
		if len(j.Cloud.IDs("overlap")) == 2 {
			want = slices.Insert(want, 0, "delete tally_object.overlap")
		}
		assert.Equal(t, want, et.Actions(e.MustObserve(t, j.deployment()).Plan.Changes))
		assert.Len(t, recovered(e), 5)
		assert.Empty(t, j.untracked(server))
		e.MustDestroy(t, j.deployment())
		assert.Empty(t, j.Cloud.IDs("*"))
	})
}

const (
	encrypted = `
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase of some length"
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
    plan { method = method.aes_gcm.method }
  }
}`
	aliased = `
provider "tally" { alias = "other" }
resource "tally_object" "e" {
  provider = tally.other
  name     = "e"
}
resource "tally_object" "last" {
  name       = "last"
  depends_on = [tally_object.d, tally_object.e]
}`
)

func TestAnotherMachineTakesOverFromTheStash(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		if j.Module, j.Stash = module+aliased, t.TempDir(); binary.Product == "opentofu" {
			j.Module += encrypted
		}
		j.killIn(t, "last", 1)
		inClear := holding(t, j.Cloud.IDs("a")[0], j.Stash, filepath.Join(j.Dir, "runs", backend.Name("faults"), "recordings"))
		assert.Equal(t, binary.Product == "opentofu", len(inClear) == 0, "in clear: %v", inClear)
		require.NoError(t, os.Remove(j.Status))
		lost := j.Dir
		j.Dir = et.Dir(t)

		unsure := et.New(t, binary, func(c *tfsafe.Config) { *c = j.config(patience); c.MachineGone = nil })
		_, err := unsure.Deploy(t.Context(), j.deployment())
		et.RequireReason(t, tfsafe.ErrStateLocked, err)
		assert.ErrorContains(t, err, lost)

		e := j.recording(t, patience)
		_, err = e.Deploy(t.Context(), j.deployment())
		incident := et.Incident(t, tfsafe.ErrOutcomeUnknown, err)
		assert.Equal(t, []string{"tally_object.last"}, incident.Addresses)
		assert.Len(t, recovered(e), 5)
		assert.Nil(t, server.Holder(et.StateName))
		assert.Empty(t, holding(t, j.Cloud.IDs("a")[0], j.Stash), "the backend has it")

		// Only the state can now tell which provider e has.
		j.Accept, j.Module = []string{incident.Token}, strings.Replace(j.Module, aliased, "", 1)
		_, err = e.Deploy(t.Context(), j.deployment())
		assert.ErrorContains(t, err, `provider["example.com/test/tally"].other`)
	})
}

func TestAnObjectThatCannotBePlacedIsNamedWithItsID(t *testing.T) {
	t.Parallel()
	j, server := newJob(t, testenv.Terraform(t))
	j.killIn(t, "b", 1)
	theirs := &stateserver.Lock{ID: "somebody-elses"}
	server.SetHolder(et.StateName, theirs)
	et.RequireReason(t, tfsafe.ErrStateLocked, j.run(t.Context()))
	assert.Equal(t, theirs, server.Holder(et.StateName))

	server.SetHolder(et.StateName, nil)
	server.SetState(et.StateName, []byte(`{"version": 4, "serial": 1, "lineage": "L", "resources": [{"mode": "managed", "type": "tally_object", "name": "a",
		"provider": "provider[\"example.com/test/tally\"]", "instances": [{"attributes": {"id": "a.other", "name": "a"}}]}]}`))
	err := j.run(t.Context())
	assert.Equal(t, map[string]string{addresses["a"]: j.Cloud.IDs("a")[0]}, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).IDs)
	assert.ErrorContains(t, err, j.Cloud.IDs("a")[0])
}

// failingStash refuses every write after the first answer.
type failingStash struct {
	tfsafe.Stash
	failing *atomic.Bool
}

func (s failingStash) Put(ctx context.Context, id, name string, data []byte) error {
	if strings.Contains(name, "answer") {
		s.failing.Store(true)
	}
	if s.failing.Load() {
		return errors.New("out of quota")
	}
	return s.Stash.Put(ctx, id, name, data)
}

func TestNoCreateBeginsWithoutTheStash(t *testing.T) {
	t.Parallel()
	j, server := newJob(t, testenv.Terraform(t))
	e, d := j.recording(t, patience), j.deployment()
	d.Stash = failingStash{tfsafe.DirStash(t.TempDir()), new(atomic.Bool)}
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrFailed, err)
	assert.ErrorContains(t, err, "out of quota")
	assert.Empty(t, j.Cloud.IDs("b"))
	assert.Empty(t, j.untracked(server))
}

func TestWithoutTheGatewayOnlyRealObjectsAreNamed(t *testing.T) {
	t.Parallel()
	j, server := newJob(t, testenv.Terraform(t))
	j.Mirrors, j.Module = append(j.Mirrors, testenv.Mirror(t)), module+`
resource "random_id" "r" { byte_length = 1 }
resource "terraform_data" "plain" {}
resource "terraform_data" "last" {
  depends_on = [tally_object.d, random_id.r, terraform_data.plain]
  provisioner "local-exec" { command = "kill -9 $PPID" }
}`
	e := et.New(t, j.Binary, func(c *tfsafe.Config) { *c = j.config(patience); c.Gateway = tfsafe.Never })
	_, err := e.Deploy(t.Context(), j.deployment())
	assert.Equal(t, []string{addresses["a"], addresses["b"], addresses["c"], addresses["d"], "terraform_data.last"},
		et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses)
	assert.Contains(t, e.Notices(), "creates are not recorded, since the provider gateway is off")
	assert.Nil(t, server.Holder(et.StateName), "the journal shows that Terraform died with the lock")
}

const (
	varied = `
terraform {
  required_providers {
    tally  = { source = "example.com/test/tally" }
    random = { source = "registry.terraform.io/hashicorp/random" }
    tls    = { source = "registry.terraform.io/hashicorp/tls" }
  }
}
variable "generation" { sensitive = true }
provider "tally" { alias = "other" }
resource "random_shuffle" "s" {
  input   = ["<é>", var.generation]
  keepers = { plain = "0.1", secret = var.generation }
}
resource "tls_private_key" "k" { algorithm = "ED25519" }
locals { key = tls_private_key.k.private_key_pem }
resource "tls_cert_request" "r" {
  private_key_pem = local.key
  subject { common_name = module.m["a.b"].id }
}
module "m" {
  source     = "./m"
  for_each   = toset(["a.b"])
  providers  = { tally = tally.other }
  depends_on = [random_shuffle.s]
}`
	variedChild = testprovider.Require + `
resource "tally_object" "o" {
  for_each = toset(["x\"]"])
  name     = "o"
}
output "id" { value = one(values(tally_object.o)).id }`
)

// resourcesIn keys a state's resources by address, without what is empty or in no set order.
func resourcesIn(t *testing.T, state []byte) map[string]map[string]any {
	var document struct{ Resources []map[string]any }
	require.NoError(t, json.Unmarshal(state, &document))
	byAddress := map[string]map[string]any{}
	for _, resource := range document.Resources {
		if resource["name"] == "tfsafe_mark" {
			continue
		}
		for _, instance := range resource["instances"].([]any) {
			paths, _ := instance.(map[string]any)["sensitive_attributes"].([]any)
			set := map[string]bool{}
			for _, path := range paths {
				text, _ := json.Marshal(path)
				set[string(text)] = true
			}
			instance.(map[string]any)["sensitive_attributes"] = set
		}
		byAddress[fmt.Sprint(resource["module"], resource["mode"], ".", resource["type"], ".", resource["name"])] = resource
	}
	return byAddress
}

// loseTheState has the backend refuse an apply's state, and takes that away. It returns that state.
func loseTheState(t *testing.T, e *et.Engine, d tfsafe.Deployment, server *stateserver.Server) []byte {
	d.Checkpoint = func(context.Context, string) error {
		server.SetFault(stateserver.RefuseWrites)
		return nil
	}
	_, err := e.Deploy(t.Context(), d)
	path := et.Incident(t, tfsafe.ErrStateNotSaved, err).Path
	saved, err := os.ReadFile(path)
	require.NoError(t, errors.Join(err, os.Remove(path)))
	server.SetFault(stateserver.Healthy)
	return saved
}

// requireRecoveredAsSaved loses an apply's state. What is recovered from the answers must be what Terraform
// would have saved. It returns the messages of the events.
func requireRecoveredAsSaved(t *testing.T, e *et.Engine, d tfsafe.Deployment, server *stateserver.Server) (messages string) {
	saved := loseTheState(t, e, d, server)
	assert.Empty(t, e.MustObserve(t, d).Plan.Changes)
	events := e.Events()
	require.True(t, slices.ContainsFunc(events, func(event tfsafe.Event) bool { return event.Kind == tfsafe.EventRecovered }))
	assert.Equal(t, resourcesIn(t, saved), resourcesIn(t, server.State(et.StateName)))
	for _, event := range events {
		messages += event.Message + "\n"
	}
	return messages
}

func TestARecoveredObjectIsWhatTerraformWouldHaveSaved(t *testing.T) {
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		j.Mirrors, j.Generation = append(j.Mirrors, testenv.Mirror(t)), "a sensitive value"
		d := j.deployment()
		d.Files = fstest.MapFS{"main.tf": {Data: []byte(varied)}, "m/main.tf": {Data: []byte(variedChild)}}
		requireRecoveredAsSaved(t, j.recording(t, patience), d, server)
	})
}
