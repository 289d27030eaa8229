package gateway_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const aliases = `
provider "probe" { region = "north" }
provider "probe" {
  alias  = "far"
  region = "south"
}
resource "probe_thing" "far" {
  provider = probe.far
  name     = "far"
}
resource "probe_thing" "near" {
  name = "near"
  text = var.text
}
variable "text" {}
output "regions" { value = "${probe_thing.near.region} ${probe_thing.far.region}" }
`

const inspection = `
check "place" {
  data "probe_process" "checked" {}
  assert {
    condition     = data.probe_process.checked.dir != ""
    error_message = "no directory"
  }
}
`

// step is a deploy, or with no configuration a destroy.
type step struct {
	name, config, text string
	want               []string
}

// outcome is all that a step leaves, but for the state's random lineage.
type outcome struct {
	Changes, Drift, OutputChanges []tfsafe.Change
	Warnings                      []tfsafe.Diagnostic
	Outputs, State                any
}

func (s site) take(t *testing.T, step step) (tfsafe.Result, outcome) {
	d, call := s.module(step.config), s.Deploy
	if d.Diff = true; step.config == "" {
		d.Files, call = s.module(aliases).Files, s.Destroy
	}
	d.Env["TF_VAR_text"] = step.text
	result, err := call(t.Context(), d)
	require.NoError(t, err, step.name)
	data, err := os.ReadFile(s.state)
	require.NoError(t, err)
	var state map[string]any
	require.NoError(t, json.Unmarshal(data, &state))
	delete(state, "lineage")
	delete(state, "serial") // it counts interim saves
	plan := result.Plan
	return result, outcome{plan.Changes, plan.Drift, plan.Outputs, result.Warnings, result.Outputs, state}
}

// compare takes the steps with the gateway and without, and returns the former's results.
func compare(t *testing.T, binary testenv.Binary, flavor string, steps ...step) (results []tfsafe.Result) {
	on, off := newSite(t, binary, flavor, tfsafe.Always), newSite(t, binary, flavor, tfsafe.Never)
	for i, step := range steps {
		result, got := on.take(t, step)
		_, want := off.take(t, step)
		require.Equal(t, want, got, step.name)
		require.Equal(t, step.want, et.Actions(result.Plan.Changes), step.name)
		require.NotContains(t, on.Notices(), "gateway", step.name)
		if with, without := on.starts(), off.starts(); i > 0 { // the first fills the cache
			require.Less(t, with, without, "%s: no provider is started only for its schema", step.name)
		}
		results = append(results, result)
	}
	require.Len(t, on.schemas("cache"), 1)
	require.Empty(t, off.schemas("cache"))
	return results
}

func TestALifeIsTheSameWithAndWithoutTheGateway(t *testing.T) {
	const imported = "import {\n  to = probe_third.found\n  id = \"found\"\n}\n"
	life := []step{
		{"create", aliases + thing("other", "gone"), "one", []string{"create probe_other.gone", "create probe_thing.far", "create probe_thing.near"}},
		{"update", aliases + thing("other", "gone") + inspection, "two", []string{"update probe_thing.near"}},
		{"remove a type", aliases, "two", []string{"delete probe_other.gone"}},
		{"import", aliases + imported + thing("third", "found"), "two", []string{"import probe_third.found"}},
		{"destroy", "", "two", []string{"delete probe_thing.far", "delete probe_thing.near", "delete probe_third.found"}},
	}
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		chosen := flavors
		if !testenv.IsLong() {
			chosen = []string{map[string]string{"1.14.9": "probe5", "1.5.7": "legacy", "1.15.5": "probe6", "1.11.5": "probe6"}[binary.Version]}
		}
		for _, flavor := range chosen {
			assert.Equal(t, "north south", et.Output[string](t, compare(t, binary, flavor, life...)[0], "regions"))
		}
	})
}

func TestNewerFeaturesAreTheSameWithAndWithoutTheGateway(t *testing.T) {
	const features = `
ephemeral "probe_token" "key" {}
provider "probe" {
  alias  = "keyed"
  region = ephemeral.probe_token.key.value
}
resource "probe_thing" "keyed" {
  provider = probe.keyed
  name     = provider::probe::shout("keyed")
}
data "probe_process" "this" {}
output "all" { value = "${probe_thing.keyed.name} ${probe_thing.keyed.region}" }
`
	const refactored = `
moved {
  from = probe_other.old
  to   = probe_thing.old
}
removed {
  from = probe_third.left
  lifecycle { destroy = false }
}
`
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		if slices.Contains([]string{"1.5.7", "1.9.8", "1.9.1"}, binary.Version) {
			t.Skip("it has no ephemeral resources")
		}
		results := compare(t, binary, map[bool]string{true: "probe6", false: "probe5"}[binary.Version == "1.14.9"],
			step{"create", features + thing("other", "old") + thing("third", "left"), "unused",
				[]string{"create probe_other.old", "create probe_thing.keyed", "create probe_third.left"}},
			step{"move and forget", features + thing("thing", "old") + refactored, "unused",
				[]string{"forget probe_third.left", "move probe_thing.old"}})
		assert.Equal(t, "KEYED fleeting", et.Output[string](t, results[0], "all"))
	})
}

func TestAStreamArrivesWhole(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Terraform(t), "probe6", tfsafe.Always)
	result := s.MustDeploy(t, s.module(`
action "probe_ring" "bell" {}
resource "probe_thing" "door" {
  name = "door"
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.probe_ring.bell]
    }
  }
}`))
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0].String(), "three times")
	assert.NotContains(t, s.Notices(), "gateway")
}

func TestALargeMessagePasses(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Terraform(t), "probe5", tfsafe.Always)
	result := s.MustObserve(t, s.module(`output "size" { value = length(provider::probe::shout(format("%05000000d", 1))) }`))
	assert.Equal(t, []string{"create size"}, et.Actions(result.Plan.Outputs))
	assert.NotContains(t, s.Notices(), "gateway")
}
