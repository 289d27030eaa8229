package worktree

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func treeOf(t *testing.T, files map[string]string) []*tfconfig.Module {
	tree, err := tfconfig.LoadTree(testenv.Dir(t, files), ".terraform", false)
	require.NoError(t, err)
	return tree
}

func TestOnlyAKeyThatLooksMeantForAProviderWithoutSettingsIsMistyped(t *testing.T) {
	const (
		plain = "resource \"aws_vpc\" \"a\" {}\n"
		west  = "provider \"aws\" { alias = \"west\" }\nresource \"aws_vpc\" \"b\" { provider = aws.west }\n"
		east1 = "provider \"aws\" { alias = \"us_east_1\" }\nresource \"aws_vpc\" \"b\" { provider = aws.us_east_1 }\n"
	)
	for _, c := range []struct{ config, keys, want string }{
		{plain, "asw", "asw aws"},
		{plain, "AWS", "AWS aws"},
		{plain, "aws.west", "aws.west aws"},
		{west, "aws", "aws aws.west"},
		{plain + west, "aws aws.wset", "aws.wset aws.west"},
		{plain + west, "aws awss.west", "awss.west aws.west"},
		{`module "m" { source = "./child" }`, "awz", "awz aws"},
		{`resource "x" "a" { provider = google-beta }`, "google_beta", "google_beta google-beta"},

		{plain, "aws asw aws.west", ""},
		{plain, "azurerm kubernetes awscc awx", ""},
		{plain + west, "aws aws.east", ""},
		{plain + west, "aws.west", ""},
		{plain + east1, "aws aws.us_east_2", ""},
		{`resource "google_a" "a" {}`, "google-beta", ""},
		{`resource "x" "a" { provider = google-beta }`, "google", ""},
		{`resource "azuread_a" "a" {}`, "azurerm", ""},
		{`resource "gitlab_a" "a" {}`, "github", ""},
		{west + "module \"m\" {\n source = \"./child\"\n providers = { aws = aws.west }\n}", "aws aws.west", ""},
	} {
		tree := treeOf(t, map[string]string{"main.tf": c.config, "child/main.tf": plain})
		key, meant := mistypedKey(strings.Fields(c.keys), generate.Spec{Modules: tree}, nil)
		assert.Equal(t, c.want, strings.TrimSpace(key+" "+meant), "%s for %s", c.keys, c.config)
	}
}

func TestAProvidersBlockIsReadWithItsVariablesAndWithoutSecrets(t *testing.T) {
	m := &Module{given: map[string][]any{"region": {"eu"}, "pin": {"123"}, "db_password": {"456"}}, Tree: treeOf(t, map[string]string{"main.tf": `
		variable "region" {}
		variable "db_password" {}
		variable "pin" { sensitive = true }
		locals { zone = coalesce(var.region, "us") }
		provider "aws" {
		  region = var.region
		  zone   = local.zone
		  url    = "${var.pin}-${var.db_password}"
		  endpoints { s3 = data.a.b.c }
		}`})}
	request := scan.Request{Modules: m.Tree, Withholds: redact.IsLoginName, Variable: func(name string) (cty.Value, bool) {
		return cty.StringVal(m.given[name][0].(string)), true
	}}
	block := m.Top().ProviderBlocks("registry.terraform.io/hashicorp/aws", "")[0]
	assert.ElementsMatch(t, []string{"eu", "eu"}, redact.Leaves(scan.Evaluators(request)[0].Settings(block.Body)))
}
