package gateway_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

// realStep is a deploy, or with no configuration a destroy, after something has been done by hand.
type realStep struct {
	config string
	byHand func()
	want   []string
}

// madeUp matches the parts of a state that differ between two lives.
var madeUp = regexp.MustCompile(`"(lineage|serial|uid|resource_version|unique_id|create_date)": ?("[^"]*"|\d+)`)

// compareLives takes the steps with plain providers, and again with gateways and a pool.
func compareLives(t *testing.T, binary testenv.Binary, mirror string, env map[string]string, steps ...realStep) {
	pool := tfsafe.NewPool(tfsafe.PoolConfig{})
	defer pool.Close()
	var lives [2][]string
	for i, mode := range []tfsafe.Mode{tfsafe.Never, tfsafe.Always} {
		engine := et.New(t, binary, func(c *tfsafe.Config) { c.Gateway, c.Pool, c.Install.ProviderMirrors = mode, pool, []string{mirror} })
		state, config := t.TempDir()+"/state.json", ""
		for _, step := range steps {
			call := engine.Destroy
			if step.config != "" {
				call, config = engine.Deploy, step.config
			}
			if step.byHand != nil {
				step.byHand()
			}
			d := et.Inline(config)
			d.Backend, d.Env = backend.Local(state), env
			result, err := call(t.Context(), d)
			require.NoError(t, err)
			require.Equal(t, step.want, et.Actions(result.Plan.Changes))
			require.NotContains(t, engine.Notices(), "without the provider gateway")
			stored, err := os.ReadFile(state)
			require.NoError(t, err)
			lives[i] = append(lives[i], fmt.Sprintln(et.Actions(result.Plan.Drift), result.Warnings, madeUp.ReplaceAllString(string(stored), "")))
		}
	}
	require.Equal(t, lives[0], lives[1])
}

func TestKubernetesIsTheSameWithAndWithoutTheGateway(t *testing.T) {
	t.Parallel()
	const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	const widget = `
resource "kubernetes_manifest" "widget" {
  manifest = { apiVersion = "example.com/v1", kind = "Widget", metadata = { name = "a", namespace = "default" }, size = 3 }
}`
	base := func(text string) string {
		return fmt.Sprintf(`
resource "kubernetes_config_map_v1" "this" {
  metadata { name = "typed" }
  data = { text = %q }
}
resource "kubernetes_manifest" "this" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "raw", namespace = "default" }, data = { text = "raw" } }
}`, text)
	}
	mirror, cluster := testenv.KubernetesMirror(t), testservers.StartKubernetes(t)
	compareLives(t, testenv.Terraform(t), mirror, map[string]string{"KUBE_CONFIG_PATH": cluster.Kubeconfig},
		realStep{config: base("one"), want: []string{"create kubernetes_config_map_v1.this", "create kubernetes_manifest.this"}},
		realStep{config: base("one")},
		realStep{config: base("one")},
		// The kept provider has cached the cluster's kinds, and lacks this one.
		realStep{config: base("two") + widget, want: []string{"create kubernetes_manifest.widget", "update kubernetes_config_map_v1.this"}, byHand: func() {
			cluster.Do(t, http.MethodPost, definitions, `{"metadata": {"name": "widgets.example.com"}, "spec": {
				"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
				"versions": [{"name": "v1", "served": true, "storage": true,
					"schema": {"openAPIV3Schema": {"type": "object", "properties": {"size": {"type": "integer"}}}}}]}}`)
		}},
		realStep{config: base("two"), want: []string{"delete kubernetes_manifest.widget"}},
		realStep{config: base("two"), byHand: func() { cluster.Do(t, http.MethodDelete, definitions+"/widgets.example.com", "") }},
		realStep{config: base("two"), want: []string{"create kubernetes_manifest.this"}, byHand: func() {
			cluster.Do(t, http.MethodDelete, "/api/v1/namespaces/default/configmaps/raw", "")
		}},
		realStep{want: []string{"delete kubernetes_config_map_v1.this", "delete kubernetes_manifest.this"}},
	)
}

func TestSmallProvidersAreTheSameWithAndWithoutTheGateway(t *testing.T) {
	const config = `
data "external" "this" { program = ["sh", "-c", "echo '{\"text\": \"%s\"}'"] }
resource "local_file" "this" {
  filename = "made.txt"
  content  = data.external.this.result.text
}
resource "random_integer" "this" {
  min  = 1
  max  = 1000
  seed = local_file.this.content
}`
	t.Parallel()
	both := func(action string) []string {
		return []string{action + " local_file.this", action + " random_integer.this"}
	}
	compareLives(t, testenv.Terraform(t), testenv.Mirror(t), nil,
		realStep{config: fmt.Sprintf(config, "one"), want: both("create")},
		realStep{config: fmt.Sprintf(config, "one")},
		realStep{config: fmt.Sprintf(config, "two"), want: both("replace")},
		realStep{want: both("delete")},
	)
}

func TestAWSIsTheSameWithAndWithoutTheGateway(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const config = `
provider "aws" {
  alias  = "west"
  region = "us-west-2"
}
resource "aws_sns_topic" "east" { name = "east" }
resource "aws_sns_topic" "west" {
  provider     = aws.west
  name         = provider::aws::arn_parse(aws_sns_topic.east.arn).region
  display_name = %q
}
terraform {
  required_providers { aws = { source = "hashicorp/aws" } }
}`
	both := func(action string) []string {
		return []string{action + " aws_sns_topic.east", action + " aws_sns_topic.west"}
	}
	one, two := realStep{config: fmt.Sprintf(config, "one")}, realStep{config: fmt.Sprintf(config, "two"), want: both("update")[1:]}
	compareLives(t, testenv.Terraform(t), testenv.LargeMirror(t), testservers.StartAWS(t).Env(),
		realStep{config: one.config, want: both("create")}, one, one, one, two, realStep{want: both("delete")})
}
