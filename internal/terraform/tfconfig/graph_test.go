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
	assert.Equal(t, tfconfig.Resource{Provider: "registry.terraform.io/hashicorp/other", Provisioned: true, DependsOn: []string{"t_x.a"}}, graph.Resource("", "t_x.nested"))
	assert.False(t, graph.Resource("", "t_x.a").Provisioned)
	assert.Equal(t, []string{"module.m.t_x.free", "t_x.a", "t_x.count"}, graph.Resource("m", "t_x.bound").DependsOn)
	assert.Equal(t, []string{"module.m.t_x.free", "t_x.count"}, graph.Resource("", "t_x.output").DependsOn)
	assert.Equal(t, []string{"module.m.t_x.bound", "module.m.t_x.free", "t_x.a", "t_x.count"}, graph.Resource("", "t_x.whole").DependsOn)
	assert.Zero(t, graph.Resource("", "t_x.undeclared"))
	assert.Equal(t, map[string]bool{"registry.terraform.io/hashicorp/t": true}, tfconfig.KeyedProviders(tree))
}
