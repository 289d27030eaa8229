package faults_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

const withOtherProviders = `
terraform {
  required_providers {
    tally = { source = "example.com/test/tally" }
    local = { source = "registry.terraform.io/hashicorp/local" }
    null  = { source = "registry.terraform.io/hashicorp/null" }
  }
}
variable "generation" {}
`

// The old block's entry would have the next deploy delete the new block's file.
func TestADeleteIsRecoveredWithTheCreateThatTakesItsName(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		j.Mirrors = append(j.Mirrors, testenv.Mirror(t))
		j.Generation = string(j.Cloud) + ".file"
		const common = withOtherProviders + `resource "tally_object" "kept" { name = "kept" }`
		j.Module = common + `
resource "local_file" "f" {
  filename = var.generation
  content  = "same"
}`
		e := j.recording(t, patience)
		e.MustDeploy(t, j.deployment())

		j.Module = common + `
resource "tally_object" "gate" {
  name = "gate"
  provisioner "local-exec" { command = "while test -e '${var.generation}'; do sleep 0.05; done" }
}
resource "local_sensitive_file" "f" {
  filename   = var.generation
  content    = "same"
  depends_on = [tally_object.gate]
  lifecycle { create_before_destroy = true }
}`
		messages := requireRecoveredAsSaved(t, e, j.deployment(), server)
		assert.Contains(t, messages, "stored 1 updates and deletes")
		assert.FileExists(t, j.Generation)
	})
}

// The plan knows nothing of a map whose key is unknown, so not that it holds a secret.
func TestASensitivePathThatThePlanLackedSetsNothingOff(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		j.Mirrors = append(j.Mirrors, testenv.Mirror(t))
		j.Module = withOtherProviders + `
resource "tally_object" "a" { name = "a" }
resource "null_resource" "secret" {
  triggers = { (tally_object.a.id) = sensitive(var.generation) }
}
resource "tally_object" "server" {
  name = "server"
  lifecycle { replace_triggered_by = [null_resource.secret] }
}`
		e := j.recording(t, patience)
		messages := requireRecoveredAsSaved(t, e, j.deployment(), server)
		assert.Contains(t, messages, "stored which values of the recovered objects are sensitive")
	})
}

func TestASecretThatThePlanLackedStaysHiddenAfterItsRotation(t *testing.T) {
	t.Parallel()
	j, server := newJob(t, testenv.Terraform(t))
	j.Module = testprovider.Require + `
variable "generation" { sensitive = true }
resource "tally_object" "a" { name = "a" }
resource "tally_object" "b" {
  name       = "b"
  generation = lookup({ (tally_object.a.id) = var.generation }, tally_object.a.id)
}`
	j.Generation = "the first secret"
	e := j.recording(t, patience)
	loseTheState(t, e, j.deployment(), server)

	j.Module = strings.Replace(j.Module, "= var.generation }", `= "public" }`, 1)
	j.Generation = "the second secret"
	d := j.deployment()
	d.PlanJSON = true
	plan := e.MustObserve(t, d).Plan
	assert.Equal(t, []string{"replace tally_object.b"}, et.Actions(plan.Changes))
	assert.NotContains(t, string(plan.JSON), "the first secret")
}

func TestATriggerIsRecoveredWithWhatItHasReplaced(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		j, server := newJob(t, binary)
		j.Module = testprovider.Require + `
variable "generation" {}
resource "terraform_data" "updated" { input = { list = [var.generation, 0.1] } }
resource "terraform_data" "replaced" { triggers_replace = var.generation }
resource "tally_object" "db" {
  name       = "db"
  generation = terraform_data.replaced.id
  lifecycle { replace_triggered_by = [terraform_data.updated] }
}`
		e := j.recording(t, patience)
		e.MustDeploy(t, j.deployment())
		j.Generation = "2"
		requireRecoveredAsSaved(t, e, j.deployment(), server)

		j.Module = strings.Replace(j.Module, "0.1]", "terraform_data.replaced.id]", 1)
		j.Generation = "3"
		loseTheState(t, e, j.deployment(), server)
		_, err := e.Deploy(t.Context(), j.deployment())
		assert.Equal(t, []string{"tally_object.db"}, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses)
		assert.ErrorContains(t, err, "the change of terraform_data.updated")
	})
}

// shakyStash fails so many writes, from the first of an apply's notes that is not the empty one.
type shakyStash struct {
	tfsafe.Stash
	notes, failures atomic.Int32
}

func (s *shakyStash) Put(ctx context.Context, id, name string, data []byte) error {
	if strings.HasSuffix(name, ".notes") && s.notes.Add(1) > 1 && s.failures.Add(-1) >= 0 {
		return errors.New("try again")
	}
	return s.Stash.Put(ctx, id, name, data)
}

func TestAFailingStashHasNothingDeletedThatIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	j, server := newJob(t, testenv.Terraform(t))
	j.Module = twins
	j.Stash = t.TempDir()
	e := j.recording(t, patience)
	e.MustDeploy(t, j.deployment())
	first := j.Cloud.IDs("*")
	require.NoError(t, os.RemoveAll(j.Status))
	replace := func(failures int32) error {
		j.Generation = "2"
		stash := &shakyStash{Stash: tfsafe.DirStash(j.Stash)}
		stash.failures.Store(failures)
		d := j.deployment()
		d.Stash = stash
		_, err := e.Deploy(t.Context(), d)
		return err
	}

	assert.ErrorContains(t, replace(1000), "The delete was not begun")
	assert.Equal(t, first, j.Cloud.IDs("*"))

	require.NoError(t, replace(2))
	assert.Len(t, j.Cloud.IDs("*"), len(first))
	assert.NotContains(t, j.Cloud.IDs("*"), first[0])
	assert.Empty(t, j.untracked(server))
}
