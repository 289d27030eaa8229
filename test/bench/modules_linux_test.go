package bench_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

func mainTF(b *testing.B, config string) string {
	return testenv.Dir(b, map[string]string{"main.tf": `variable "name" {}` + config})
}

func BenchmarkCompareSmallProviders(b *testing.B) {
	compare(b, job{Binary: testenv.Terraform(b), Mirror: testenv.Mirror(b), Source: mainTF(b, `
resource "random_id" "this" { byte_length = 8 }
resource "null_resource" "this" { triggers = { id = random_id.this.hex } }
resource "local_file" "this" {
  filename = "${var.name}.txt"
  content  = random_id.this.hex
}
output "id" { value = random_id.this.hex }
`)})
}

// againstMoto names the endpoint in the environment, since an endpoints block costs the provider
// seconds at each start. As it is also the proxy, no request can go elsewhere.
func againstMoto(b *testing.B, source string) job {
	mirror, cloud := testenv.LargeMirror(b), testservers.StartAWS(b)
	env := map[string]string{"HTTP_PROXY": cloud.Endpoint, "HTTPS_PROXY": cloud.Endpoint}
	maps.Copy(env, cloud.Env())
	return job{Binary: testenv.Terraform(b), Mirror: mirror, Source: source, Env: env}
}

const twoResources = `
resource "aws_iam_role" "this" {
  name = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
resource "aws_sns_topic" "this" { name = var.name }
output "arn" { value = aws_sns_topic.this.arn }
`

func BenchmarkCompareTwoAWSResources(b *testing.B) {
	compare(b, againstMoto(b, mainTF(b, twoResources)))
}

func BenchmarkCompareVPC(b *testing.B) {
	checkout := os.Getenv("TFSAFE_VPC_MODULE")
	if checkout == "" {
		b.Skip("set TFSAFE_VPC_MODULE to a copy of terraform-aws-modules/terraform-aws-vpc at v6.6.0")
	}
	source := mainTF(b, `
module "vpc" {
  source          = "./vpc"
  name            = var.name
  cidr            = "10.0.0.0/16"
  azs             = ["us-east-1a", "us-east-1b", "us-east-1c"]
  private_subnets = ["10.0.1.0/24", "10.0.2.0/24", "10.0.3.0/24"]
  public_subnets  = ["10.0.101.0/24", "10.0.102.0/24", "10.0.103.0/24"]
}
output "id" { value = module.vpc.vpc_id }
`)
	require.NoError(b, os.CopyFS(filepath.Join(source, "vpc"), os.DirFS(checkout)))
	compare(b, againstMoto(b, source))
}

func BenchmarkCompareKubernetes(b *testing.B) {
	mirror, cluster := testenv.KubernetesMirror(b), testservers.StartKubernetes(b)
	compare(b, job{Binary: testenv.Terraform(b), Mirror: mirror, Env: map[string]string{"KUBE_CONFIG_PATH": cluster.Kubeconfig}, Source: mainTF(b, fmt.Sprintf(`
resource "kubernetes_secret_v1" "this" {
  metadata {
    name      = var.name
    namespace = %q
  }
  data = { greeting = "hello" }
}
resource "kubernetes_manifest" "this" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = var.name, namespace = %[1]q }, data = { greeting = "hello" } }
}
output "uid" { value = kubernetes_secret_v1.this.metadata[0].uid }
`, cluster.Namespace(b)))})
}
