package tfconfig_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestOverridesMergeAsInTerraform(t *testing.T) {
	m, err := tfconfig.Load(t.Context(), testenv.Dir(t, map[string]string{
		"main.tf": "\ufeff" + `
			terraform {
			  required_version = ">= 1.0"
			  backend "s3" {}
			}
			variable "size" {
			  type        = list(number)
			  description = "How big"
			}
			output "pw" { value = 1 }`,
		"a_override.tf.json": `{"terraform": {"required_version": "~> 1.5", "backend": {"http": {}}},
			"variable": {"size": {"default": null}}, "output": {"pw": {"sensitive": true}}}`,
		".hidden.tf": "not HCL {",
	}), false)
	require.NoError(t, err)
	assert.Equal(t, []string{"~> 1.5"}, m.RequiredVersion)
	assert.Equal(t, "http", m.Backend.Type)
	size := *m.Variables["size"]
	assert.Equal(t, tfconfig.Variable{Type: "list(number)", Description: "How big", Default: size.Default}, size)
	assert.NotNil(t, size.Default)
	assert.True(t, m.Outputs["pw"].Sensitive)
}

func TestTofuFilesHideTheirTwins(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"a.tf": `variable "tf" {}`, "a.tofu": `variable "tofu" {}`})
	for name, tofu := range map[string]bool{"tf": false, "tofu": true} {
		m, err := tfconfig.Load(t.Context(), dir, tofu)
		require.NoError(t, err)
		assert.Len(t, m.Variables, 1)
		assert.Contains(t, m.Variables, name)
	}
}

func TestRequirementsCoverImpliedProvidersAndChildren(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{
		"main.tf": `
			terraform {
			  required_providers {
			    cloud = { source = "Acme/Cloud", version = "~> 2.0", configuration_aliases = [cloud.west] }
			    null  = ">= 3"
			  }
			}
			resource "other_thing" "a" { provider = cloud.west }
			resource "terraform_data" "b" {}
			check "c" {
			  data "http" "d" {}
			}
			module "child" { source = "./child" }
			module "far" { source = "acme/far/aws" }`,
		"child/main.tf.json": `{"provider": {"null": {"version": "< 4"}}, "data": {"x_y": {"z": {"provider": "tls.a"}}}}`,
	})
	modules, err := tfconfig.LoadTree(dir, ".terraform", true)
	require.ErrorIs(t, err, tfconfig.ErrNotInstalled)
	assert.Equal(t, []string{"west"}, modules[0].Providers["cloud"].Aliases)
	assert.Equal(t, map[string]string{
		"registry.opentofu.org/acme/cloud":     "~> 2.0",
		"registry.opentofu.org/hashicorp/null": "< 4, >= 3",
		"registry.opentofu.org/hashicorp/http": "",
		"registry.opentofu.org/hashicorp/tls":  "",
	}, tfconfig.Requirements(modules))

	testenv.WriteFiles(t, dir, map[string]string{
		".terraform/modules/modules.json": `{"Modules": [{"Key": "far", "Dir": ".terraform/modules/far"}]}`,
		".terraform/modules/far/main.tf":  `resource "aws_vpc" "a" {}`,
	})
	modules, err = tfconfig.LoadTree(dir, ".terraform", false)
	require.NoError(t, err)
	assert.Contains(t, tfconfig.Requirements(modules), "registry.terraform.io/hashicorp/aws")
}

func TestProvidersAreFoundPastInstanceKeys(t *testing.T) {
	m, err := tfconfig.Load(t.Context(), testenv.Dir(t, map[string]string{
		"main.tf": `
			terraform {
			  required_providers {
			    own = { source = "acme/own" }
			  }
			}
			resource "x_y" "a" { provider = a.by[each.key] }
			resource "x_y" "b" { provider = b.by["${var.zone}-${local.n}"] }
			resource "x_y" "c" { provider = c.by["one"] }
			resource "x_y" "d" { provider = "d.west" }
			resource "x_y" "n" { provider = null.by[each.key] }
			import { to = module.m[each.key].first_thing.a[each.value.name] }
			import { to = module.m.own_thing.a["x.y_z"] }
			import { to = terraform_data.a }
			import {
			  to       = unused_thing.a
			  provider = named.by[each.key]
			}`,
		"more.tf.json": `{"resource": {"x_y": {"e": {"provider": "e.by[each.key]"}, "f": {"provider": "${f.by[var.k]}"}}},
			"import": [{"to": "module.m[each.key].json_thing.a"}]}`,
	}), true)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"own", "a", "b", "c", "d", "e", "f", "null"}, slices.Collect(maps.Keys(m.Providers)))
	assert.Equal(t, []string{
		"registry.opentofu.org/hashicorp/first", "registry.opentofu.org/acme/own",
		"registry.opentofu.org/hashicorp/named", "registry.opentofu.org/hashicorp/json",
	}, m.ImportProviders())
}

func TestBrokenModulesAreInvalid(t *testing.T) {
	for want, config := range map[string]string{"main.tf:1": `variable "a" {`, "call itself": `module "a" { source = "./" }`} {
		_, err := tfconfig.LoadTree(testenv.Dir(t, map[string]string{"main.tf": config}), ".terraform", false)
		require.ErrorIs(t, err, fault.Invalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestAModulePastALimitIsInvalidWhereverItIs(t *testing.T) {
	deep := "locals {\na = " + strings.Repeat("[", 100_000)
	for _, files := range []map[string]string{
		{"main.tf": deep},
		{"main.tf.json": strings.Repeat("[", 100_000)},
		{"main.tf": `module "a" { source = "./a" }`, "a/main.tf": deep},
		{
			"main.tf": `module "a" { source = "a/b/c" }`, ".terraform/modules/a/main.tf": deep,
			".terraform/modules/modules.json": `{"Modules": [{"Key": "a", "Dir": ".terraform/modules/a"}]}`,
		},
	} {
		_, err := tfconfig.LoadTree(testenv.Dir(t, files), ".terraform", false)
		require.ErrorIs(t, err, fault.Invalid)
		assert.ErrorContains(t, err, "nested more than 1000 deep")
	}
}

func TestADeviceIsNoConfigurationFile(t *testing.T) {
	testenv.Unix(t)
	dir := t.TempDir()
	require.NoError(t, os.Symlink("/dev/zero", filepath.Join(dir, "main.tf")))
	_, err := tfconfig.Load(t.Context(), dir, false)
	assert.ErrorContains(t, err, "not a regular file")
}
