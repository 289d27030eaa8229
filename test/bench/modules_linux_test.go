package bench_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

// modules are described in docs/performance.md.
var modules = []struct {
	name  string
	start func(*testing.B) subject
}{{"two", twoAWSResources}, {"vpc", vpc}, {"small", smallProviders}, {"kubernetes", kubernetes}}

// subject is a module, and the cloud that it is deployed to.
type subject struct {
	job   job
	cloud *requestLog
}

func mainTF(b *testing.B, config string) string {
	return testenv.Dir(b, map[string]string{"main.tf": `variable "name" {}` + config})
}

func smallProviders(b *testing.B) subject {
	return subject{cloud: new(requestLog), job: job{Binary: testenv.Terraform(b), Mirror: testenv.Mirror(b), Source: mainTF(b, `
resource "random_id" "this" { byte_length = 8 }
resource "null_resource" "this" { triggers = { id = random_id.this.hex } }
resource "local_file" "this" {
  filename = "${var.name}.txt"
  content  = random_id.this.hex
}
output "id" { value = random_id.this.hex }
`)}}
}

func againstMoto(b *testing.B, source string) subject {
	mirror := testenv.LargeMirror(b)
	moto := testservers.StartAWS(b)
	cloud := new(requestLog)
	front := cloud.before(b, moto.Endpoint, &http.Transport{})
	front.Start()
	return subject{cloud: cloud, job: job{Binary: testenv.Terraform(b), Mirror: mirror, Source: source, Env: awsEnv(moto, front.URL)}}
}

// awsEnv names the endpoint in the environment, since an endpoints block costs the provider
// seconds at each start. As it is also the proxy, no request can go elsewhere.
func awsEnv(moto *testservers.AWS, endpoint string) map[string]string {
	env := moto.Env()
	for _, name := range []string{"AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"} {
		env[name] = endpoint
	}
	return env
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

func twoAWSResources(b *testing.B) subject { return againstMoto(b, mainTF(b, twoResources)) }

func vpc(b *testing.B) subject {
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
	return againstMoto(b, source)
}

func kubernetes(b *testing.B) subject {
	mirror := testenv.KubernetesMirror(b)
	cluster := testservers.StartKubernetes(b)
	cloud := new(requestLog)
	env := map[string]string{"KUBE_CONFIG_PATH": kubeconfigThrough(b, cloud, cluster)}
	return subject{cloud: cloud, job: job{Binary: testenv.Terraform(b), Mirror: mirror, Env: env, Source: mainTF(b, fmt.Sprintf(`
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
`, cluster.Namespace(b)))}}
}

// kubeconfigThrough returns the path of a file that leads to the cluster by way of the log.
func kubeconfigThrough(b *testing.B, log *requestLog, cluster *testservers.Kubernetes) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cluster.CA))
	front := log.before(b, cluster.Host, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true})
	front.EnableHTTP2 = true
	front.StartTLS()

	direct, err := os.ReadFile(cluster.Kubeconfig)
	require.NoError(b, err)
	encode := base64.StdEncoding.EncodeToString
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	config := strings.NewReplacer(cluster.Host, front.URL, encode([]byte(cluster.CA)), encode(certificate)).Replace(string(direct))
	return filepath.Join(testenv.Dir(b, map[string]string{"config": config}), "config")
}
