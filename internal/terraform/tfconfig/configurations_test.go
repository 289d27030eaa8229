package tfconfig_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestEachBlockIsServedByTheConfigurationThatTerraformPicks(t *testing.T) {
	const vpc = "resource \"aws_vpc\" \"a\" {}\n"
	tree, err := tfconfig.LoadTree(testenv.Dir(t, map[string]string{
		"main.tf": vpc + `
			provider "aws" { alias = "west" }
			data "aws_vpc" "b" { provider = aws.west }
			module "inherits" { source = "./plain" }
			module "own" { source = "./own" }
			module "passed" {
			  source    = "./plain"
			  providers = { aws = aws.west }
			}`,
		"plain/main.tf": vpc,
		"own/main.tf":   "provider \"aws\" { region = \"a\" }\nmodule \"deep\" { source = \"../plain\" }",
	}), ".terraform", false)
	require.NoError(t, err)
	got := map[string]string{}
	for served, c := range tfconfig.Configurations(tree) {
		got[served.Module+" "+served.Resource] = c.String()
		assert.Equal(t, c, tfconfig.ParseConfiguration(c.String()))
	}
	const aws = `provider["registry.terraform.io/hashicorp/aws"]`
	assert.Equal(t, map[string]string{
		" aws_vpc.a": aws, " data.aws_vpc.b": aws + ".west", "inherits aws_vpc.a": aws, "passed aws_vpc.a": aws + ".west", "own.deep aws_vpc.a": "module.own." + aws,
	}, got)
}
