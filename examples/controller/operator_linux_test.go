package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// day is one pod, which looks for drift too seldom to help a test along.
type day struct {
	*cluster
	pod pod
	// all outlasts the scenes, and so do the pods that it starts.
	all *testing.T
}

const dayShard = "day"

func (c *cluster) operatorsDay(t *testing.T) {
	d := &day{c, c.startPod(t, dayShard, time.Hour), t}
	for _, scene := range []struct {
		name string
		play func(*testing.T)
	}{
		{"probes", d.probes}, {"a long apply", d.longApply}, {"secrets", d.secrets}, {"approval", d.approval}, {"a restore", d.restore},
		{"a deletion after bad edits", d.deletion}, {"a killed create and a lost state", d.incidents}, {"an upgrade", d.upgrade},
		{"outages", d.outages}, {"idleness", d.idleness},
	} {
		if !t.Run(scene.name, scene.play) {
			return
		}
	}
	d.pod.terminate(t)
	c.requireNothingLeft(t)
}

func (d *day) newPod() { d.pod = d.pod.replace(d.all) }

func (d *day) probes(t *testing.T) {
	for _, path := range []string{"/healthz", "/readyz"} {
		eventually(t, func(collect *assert.CollectT) {
			response, err := http.Get("http://" + d.pod.health + path)
			require.NoError(collect, err)
			defer response.Body.Close()
			assert.Equal(collect, http.StatusOK, response.StatusCode)
		})
	}
}

func trueConditions(status Status) (types []string) {
	for _, condition := range status.Conditions {
		if condition.Status == metav1.ConditionTrue {
			types = append(types, condition.Type)
		}
	}
	return types
}

func (d *day) longApply(t *testing.T) {
	const name = "slow"
	d.create(t, name, dayShard)
	d.cloud.Delete(t, d.awaitConverged(t, name))
	assert.Equal(t, []string{ready}, trueConditions(d.get(t, name).Status))

	// Healing drift changes no spec.
	d.cloud.Order(t, name, "wait")
	d.annotate(t, name, checkAnnotation, "now")
	eventually(t, func(collect *assert.CollectT) { assert.Len(collect, d.cloud.IDs(name), 1) })
	assert.Equal(t, []string{reconciling}, trueConditions(d.get(t, name).Status))
	d.pod.terminate(t)
	d.await(t, name, "Canceled")

	d.patch(t, name, `{"spec": {"timeout": "5s"}}`)
	d.newPod()
	assert.Equal(t, []string{reconciling}, trueConditions(d.await(t, name, "TimedOut")))

	// Each try replaces the object that the last has left tainted.
	d.patch(t, name, `{"spec": {"suspend": true, "timeout": null}}`)
	d.await(t, name, "Suspended")
	tainted := d.cloud.IDs(name)
	d.patch(t, name, `{"spec": {"suspend": false}}`)
	eventually(t, func(collect *assert.CollectT) {
		ids := d.cloud.IDs(name)
		assert.True(collect, len(ids) == 1 && !slices.Equal(ids, tainted))
	})
	d.patch(t, name, `{"spec": {"suspend": true}}`)
	d.await(t, name, "Suspended")
	d.cloud.Order(t, name, "")
	d.patch(t, name, `{"spec": {"suspend": false}}`)
	d.awaitConverged(t, name)

	d.patch(t, name, fmt.Sprintf(`{"metadata": {"labels": {%q: "mistyped"}}}`, shardLabel))
	d.await(t, name, "NoController")
	eventually(t, func(collect *assert.CollectT) {
		assert.Contains(collect, d.pod.scrape(collect), `tfsafe_object_ready{name="slow",namespace="default",reason="NoController",stalled="true"} 0`)
	})
	d.patch(t, name, fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, shardLabel, dayShard))
	d.awaitConverged(t, name)

	require.NoError(t, d.Delete(t.Context(), d.get(t, name)))
	assert.Equal(t, []string{reconciling}, trueConditions(d.await(t, name, "Destroying")))
	d.awaitGone(t, name)
}

func (d *day) secrets(t *testing.T) {
	const name = "secretive"
	d.create(t, name, dayShard, func(s *Spec) {
		s.Vars, s.VarsSecret, s.EnvSecret, s.ShownKeys = nil, name, name+"-env", []string{"size"}
		s.Env, s.Inline = map[string]string{"TF_VAR_place": "from-env"}, `
			variable "size" {}
			variable "dsn" {}
			variable "db_password" {}
			variable "place" {}
			variable "keys" { type = list(string) }
			variable "api_token" {}
			resource "terraform_data" "this" {
			  triggers_replace = "once"
			  provisioner "local-exec" { command = "echo ${var.size} ${var.place} ${var.dsn} ${var.db_password} ${var.api_token} ${var.keys[1]}" }
			}
			output "size" { value = var.size }
			output "dsn" { value = var.dsn }`
	})
	d.await(t, name, "Failed")
	vars := secret(name, map[string]string{
		"size": "very-large", "dsn": "hidden-by-list", "db_password": "hidden-by-name", "keys": `["first", "hidden-in-a-list"]`, "other": "for-another-module",
	})
	env := secret(name+"-env", map[string]string{"TF_VAR_api_token": "hidden-in-env"})
	require.NoError(t, d.Create(t.Context(), env))
	require.NoError(t, d.Create(t.Context(), vars))
	assert.Contains(t, meta.FindStatusCondition(d.await(t, name, "Invalid").Conditions, ready).Message, "or set spec.allowUnusedVars")
	d.patch(t, name, `{"spec": {"allowUnusedVars": true}}`)
	assert.Equal(t, map[string]string{"size": "very-large"}, d.await(t, name, "Deployed").Outputs)
	var outputs corev1.Secret
	require.NoError(t, d.Get(t.Context(), key(name+"-outputs"), &outputs))
	assert.Equal(t, "hidden-by-list", string(outputs.Data["dsn"]))
	var log corev1.ConfigMap
	require.NoError(t, d.Get(t.Context(), key(name+"-log"), &log))
	assert.Contains(t, log.Data["log"], "very-large from-env")
	assert.NotContains(t, log.Data["log"], "hidden-")

	vars.Data["size"] = []byte("very-small")
	require.NoError(t, d.Update(t.Context(), vars))
	eventually(t, func(collect *assert.CollectT) {
		assert.Equal(collect, "very-small", d.get(t, name).Status.Outputs["size"])
	})
	require.NoError(t, d.Delete(t.Context(), vars))
	require.NoError(t, d.Delete(t.Context(), env))
	d.remove(t, name)

	d.create(t, "never", dayShard, func(s *Spec) { s.VarsSecret = "missing" })
	d.await(t, "never", "Failed")
	d.remove(t, "never")
}

func (d *day) approval(t *testing.T) {
	const name = "approved"
	d.create(t, name, dayShard, func(s *Spec) { s.PlanOnly = true })
	assert.Contains(t, d.await(t, name, "PlanOnly").Plan, "tally_object.this")
	assert.Empty(t, d.cloud.IDs(name))
	d.patch(t, name, `{"spec": {"planOnly": false}}`)
	before := d.awaitConverged(t, name)

	d.patch(t, name, `{"spec": {"vars": {"generation": "second"}}}`)
	status := d.await(t, name, "Refused")
	assert.Equal(t, []string{stalled}, trueConditions(status))
	assert.Regexp(t, `generation.*"1".*"second"`, status.Plan)
	assert.Equal(t, []string{before}, d.cloud.IDs(name))
	outputs := secret(name+"-outputs", nil)
	require.NoError(t, d.Delete(t.Context(), outputs))
	eventually(t, func(collect *assert.CollectT) {
		assert.NoError(collect, d.Get(t.Context(), key(outputs.Name), outputs))
		assert.Equal(collect, before, string(outputs.Data["id"]))
		assert.Contains(collect, d.pod.scrape(collect), `tfsafe_object_ready{name="approved",namespace="default",reason="Refused",stalled="true"} 0`)
	})
	d.annotate(t, name, approveAnnotation, status.Approve)
	assert.NotEqual(t, before, d.awaitConverged(t, name))
	assert.Empty(t, d.get(t, name).Status.Plan)
	d.remove(t, name)
}

// lose takes an object away as a lost cluster would, and returns what a backup has of it.
func (d *day) lose(t *testing.T, name string) *TerraformDeployment {
	backup := d.get(t, name)
	d.patch(t, name, `{"metadata": {"labels": null}}`) // out of the controller's sight
	d.patch(t, name, `{"metadata": {"finalizers": null}}`)
	d.remove(t, name)
	backup.UID, backup.ResourceVersion = "", ""
	return backup
}

func (d *day) restore(t *testing.T) {
	const name = "restored"
	d.create(t, name, dayShard)
	made, id := d.awaitConverged(t, name), d.get(t, name).Status.DeploymentID
	require.NoError(t, d.Create(t.Context(), d.lose(t, name)))
	assert.Equal(t, made, d.awaitConverged(t, name))

	twin := d.get(t, name)
	twin.Name, twin.UID, twin.ResourceVersion = "renamed", "", ""
	require.NoError(t, d.Create(t.Context(), twin))
	d.await(t, "renamed", "Restored")
	d.patch(t, "renamed", `{"spec": {"deploymentID": "mistyped"}}`)
	d.await(t, "renamed", "Restored")
	d.patch(t, "renamed", fmt.Sprintf(`{"spec": {"deploymentID": %q}}`, id))
	d.await(t, "renamed", "Claimed")

	d.patch(t, name, `{"spec": {"deletionPolicy": "Orphan"}}`)
	d.remove(t, name)
	d.annotate(t, "renamed", checkAnnotation, "now")
	assert.Equal(t, made, d.await(t, "renamed", "Deployed").Outputs["id"])
	assert.Equal(t, []string{made}, d.cloud.IDs(name))
	d.remove(t, "renamed")
	// Looking for a state has made an empty one.
	d.Do(t, http.MethodDelete, "/api/v1/namespaces/tfsafe/secrets/tfstate-default-"+backend.Name("mistyped"), "")
	d.Do(t, http.MethodDelete, "/apis/coordination.k8s.io/v1/namespaces/tfsafe/leases/lock-tfstate-default-"+backend.Name("mistyped"), "")
}

func (d *day) deletion(t *testing.T) {
	const name = "edited"
	repo := t.TempDir()
	testgit.Commit(t, repo, map[string]string{"main.tf": module})
	d.create(t, name, dayShard, func(s *Spec) { s.Inline, s.Source = "", "git::file://"+repo })
	d.awaitConverged(t, name)
	testgit.Commit(t, repo, map[string]string{"main.tf": "broken {"})
	d.patch(t, name, `{"spec": {"varsSecret": "missing", "vars": {"unknown": 1}, "env": {"TALLY_DIR": "elsewhere"}}}`)
	d.await(t, name, "Failed")
	d.newPod()
	d.remove(t, name)
	assert.Empty(t, d.cloud.IDs(name))
}

func (d *day) incidents(t *testing.T) {
	const name = "troubled"
	d.cloud.Order(t, name, "wait")
	d.create(t, name, dayShard)
	eventually(t, func(collect *assert.CollectT) { assert.Len(collect, d.cloud.IDs(name), 1) })
	d.newPod()
	d.cloud.Order(t, name, "")
	status := d.await(t, name, "OutcomeUnknown")
	assert.Contains(t, meta.FindStatusCondition(status.Conditions, ready).Message, "tally_object.this")
	made := d.cloud.IDs(name)[0]
	d.patch(t, name, fmt.Sprintf(`{"spec": {"imports": {"tally_object.this": %q}, "vars": {"generation": null}, "inline": %q}}`,
		made, strings.Replace(module, `default = "1"`, "default = null", 1)))
	assert.Equal(t, made, d.awaitConverged(t, name))

	d.patch(t, name, `{"spec": {"imports": null}}`)
	d.await(t, name, "Deployed")
	d.Do(t, http.MethodDelete, "/api/v1/namespaces/tfsafe/secrets/tfstate-default-"+backend.Name(status.DeploymentID), "")
	d.annotate(t, name, checkAnnotation, "now")
	status = d.await(t, name, "StateLost")
	d.cloud.Delete(t, made)
	d.annotate(t, name, acceptAnnotation, status.Accept)
	d.awaitConverged(t, name)

	var events eventsv1.EventList
	require.NoError(t, d.List(t.Context(), &events, client.InNamespace("default"), client.MatchingFields{"reason": "StateLost"}))
	assert.NotEmpty(t, events.Items)
	d.remove(t, name)
}

// outages twice leaves the only record of a new object on the disk of a pod that no longer leads.
func (d *day) outages(t *testing.T) {
	cutOffIn := func(name string) pod {
		old := d.pod
		d.cloud.Order(t, name, "wait")
		d.create(t, name, dayShard)
		eventually(t, func(collect *assert.CollectT) { assert.Len(collect, d.cloud.IDs(name), 1) })
		old.network.cut()
		d.pod = d.startPod(d.all, dayShard, time.Hour)
		d.cloud.Order(t, name, "")
		eventually(t, func(collect *assert.CollectT) {
			old.depose(t)
			rescued, _ := filepath.Glob(filepath.Join(old.dir, "runs", "*", "unsaved.tfstate"))
			assert.Len(collect, rescued, 1)
		})
		d.await(t, name, "StateLocked")
		return old
	}

	ending := cutOffIn("ending")
	made := d.cloud.IDs("ending")
	require.NoError(t, ending.Process.Signal(syscall.SIGTERM))
	ending.network.mend()
	require.NoError(t, ending.Wait())
	assert.Equal(t, made, []string{d.awaitConverged(t, "ending")})

	restarted := cutOffIn("restarted")
	made = d.cloud.IDs("restarted")
	restarted.killAll()
	restarted.network.mend()
	restarted = restarted.startContainer(d.all)
	assert.Equal(t, made, []string{d.awaitConverged(t, "restarted")})
	assert.False(t, restarted.leads(t))
	restarted.terminate(t)
	d.remove(t, "ending")
	d.remove(t, "restarted")
}

// upgrade restores what the controller's first release has left. The object has a new UID here, so it
// must first stop and ask.
func (d *day) upgrade(t *testing.T) {
	var first struct {
		Object         *TerraformDeployment
		State, Outputs *corev1.Secret
	}
	data, err := os.ReadFile("testdata/first-release.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &first))
	name, id, status := first.Object.Name, fmt.Sprintf("default/%s/%s", first.Object.Name, first.Object.UID), first.Object.Status
	d.remove(t, name) // the sample, which this is made from
	defer d.apply(t, "config/sample.yaml")
	first.Object.UID = ""
	for _, object := range []client.Object{first.Object, first.State, first.Outputs} {
		require.NoError(t, d.Create(t.Context(), object))
	}
	require.NoError(t, d.Status().Patch(t.Context(), &TerraformDeployment{ObjectMeta: first.Object.ObjectMeta, Status: status},
		client.MergeFrom(&TerraformDeployment{ObjectMeta: first.Object.ObjectMeta})))
	d.patch(t, name, fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, shardLabel, dayShard))
	assert.Contains(t, meta.FindStatusCondition(d.await(t, name, "Invalid").Conditions, ready).Message, "give it the ID that it had")

	d.patch(t, name, fmt.Sprintf(`{"spec": {"deploymentID": %q}}`, id))
	assert.Equal(t, status.Outputs, d.await(t, name, "Deployed").Outputs)
	var after corev1.Secret
	require.NoError(t, d.Get(t.Context(), client.ObjectKeyFromObject(first.State), &after))
	assert.Equal(t, managedIn(t, first.State), managedIn(t, &after), "the upgrade has changed no object")
	d.remove(t, name)
}

// managedIn returns the attributes of the objects in a state's Secret.
func managedIn(t *testing.T, secret *corev1.Secret) (attributes []string) {
	t.Helper()
	unpacked, err := gzip.NewReader(bytes.NewReader(secret.Data["tfstate"]))
	require.NoError(t, err)
	var state struct {
		Resources []struct {
			Mode      string
			Instances []struct{ Attributes map[string]json.RawMessage }
		}
	}
	require.NoError(t, json.NewDecoder(unpacked).Decode(&state))
	for _, resource := range state.Resources {
		if resource.Mode == "managed" {
			text, err := json.Marshal(resource.Instances)
			require.NoError(t, err)
			attributes = append(attributes, string(text))
		}
	}
	require.NotEmpty(t, attributes)
	return attributes
}
