package tfconfig_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestWhatAResourceBuildsOn(t *testing.T) {
	tree, err := tfconfig.LoadTree(testenv.Dir(t, map[string]string{
		"main.tf": `
provider "t" { for_each = toset([]) }
resource "t_x" "a" {
  provisioner "local-exec" { when = destroy }
}
resource "t_x" "count" {}
data "t_x" "d" { id = t_x.a.id }
locals {
  l    = [for x in data.t_x.d : x.id]
  loop = local.loop
}
resource "t_x" "nested" {
  provider = other.west
  dynamic "b" {
    for_each = [local.l, local.loop, each.key]
  }
  provisioner "local-exec" {}
}
module "m" {
  source = "./m"
  count  = t_x.count.n
  v      = t_x.a.id
}
resource "t_x" "output" { v = module.m[0].o }
resource "t_x" "whole" { depends_on = [module.m] }`,
		"m/main.tf.json": `{
  "variable": {"v": {}},
  "output": {"o": {"value": "${t_x.free.id}"}},
  "resource": {"t_x": {"free": {}, "bound": {"block": [{"v": "${var.v}"}], "depends_on": ["t_x.free"]}}}
}`,
	}), ".terraform", false)
	require.NoError(t, err)
	graph := tfconfig.NewGraph(tree)
	assert.Equal(t, tfconfig.Resource{Provider: "registry.terraform.io/hashicorp/other", Provisioned: true, DependsOn: []string{"data.t_x.d", "t_x.a"}}, graph.Resource("", "t_x.nested"))
	assert.False(t, graph.Resource("", "t_x.a").Provisioned)
	assert.Equal(t, []string{"module.m.t_x.free", "t_x.a", "t_x.count"}, graph.Resource("m", "t_x.bound").DependsOn)
	assert.Equal(t, []string{"module.m.t_x.free", "t_x.count"}, graph.Resource("", "t_x.output").DependsOn)
	assert.Equal(t, []string{"module.m.t_x.bound", "module.m.t_x.free", "t_x.a", "t_x.count"}, graph.Resource("", "t_x.whole").DependsOn)
	assert.Zero(t, graph.Resource("", "t_x.undeclared"))
	assert.Equal(t, map[string]bool{"registry.terraform.io/hashicorp/t": true}, tfconfig.KeyedProviders(tree))
}

func TestAResourceBuildsOnWhatItsProviderDoes(t *testing.T) {
	tree, err := tfconfig.LoadTree(testenv.Dir(t, map[string]string{
		"main.tf": `
resource "u_x" "cluster" {}
resource "u_x" "other" {}
provider "t" { host = u_x.cluster.id }
provider "t" {
  alias = "west"
  host  = u_x.other.id
}
resource "t_x" "west" { provider = t.west }
resource "u_x" "user" { v = t_x.west.id }
module "inherits" { source = "./outer" }
module "given" {
  source    = "./outer"
  providers = { t = t.west }
}`,
		"outer/main.tf": `module "inner" { source = "./inner" }`,
		"outer/inner/main.tf": `
terraform {
  required_providers {
    renamed = { source = "hashicorp/t" }
  }
}
resource "t_x" "a" { provider = renamed }`,
	}), ".terraform", false)
	require.NoError(t, err)
	graph := tfconfig.NewGraph(tree)
	assert.Equal(t, []string{"t_x.west", "u_x.other"}, graph.Resource("", "u_x.user").DependsOn)
	assert.Equal(t, []string{"u_x.cluster"}, graph.Resource("inherits.inner", "t_x.a").DependsOn)
	assert.Equal(t, []string{"u_x.other"}, graph.Resource("given.inner", "t_x.a").DependsOn)
	assert.False(t, graph.RefersTo("", "t_x.west")("", "u_x.other"))
}

func TestWhatALifecycleMeansForAState(t *testing.T) {
	tree, err := tfconfig.LoadTree(testenv.Dir(t, map[string]string{
		"main.tf": `
resource "t_x" "base" { count = 1 }
resource "t_x" "first" {
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [t_x.base[0].id]
    ignore_changes        = all
    action_trigger {
      events  = [before_update, after_create]
      actions = [action.t_do.it[0]]
    }
  }
}
resource "t_x" "user" { v = t_x.first.id }
resource "t_x" "kept" {
  lifecycle { destroy = false }
}`,
		"more.tf.json": `{"resource": {"t_x": {"later": {"lifecycle": {"new_block": {}}}}}}`,
	}), ".terraform", false)
	require.NoError(t, err)
	graph := tfconfig.NewGraph(tree)
	for name, want := range map[string]tfconfig.Lifecycle{
		"t_x.base":  {CreateBeforeDestroy: true, Triggers: true},
		"t_x.first": {CreateBeforeDestroy: true, TriggeredBy: []string{"t_x.base"}, AfterCreate: []string{"action.t_do.it"}},
		"t_x.user":  {},
		"t_x.kept":  {Unknown: true},
		"t_x.later": {Unknown: true},
	} {
		assert.Equal(t, want, graph.Resource("", name).Lifecycle, name)
	}
}
