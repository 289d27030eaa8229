package bench_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

const smallModule = `
variable "name" {}
resource "random_id" "this" { byte_length = 8 }
resource "null_resource" "this" { triggers = { id = random_id.this.hex } }
resource "local_file" "this" {
  filename = "${var.name}.txt"
  content  = random_id.this.hex
}
output "id" { value = random_id.this.hex }
`

// awsModule takes the two keys. Its endpoint comes from the environment, since an
// endpoints block costs the provider seconds at each start.
const awsModule = `
variable "name" {}
provider "aws" {
  region                      = "us-east-1"
  access_key                  = %q
  secret_key                  = %q
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_region_validation      = true
  skip_requesting_account_id  = true
}
resource "aws_s3_bucket" "this" { bucket = var.name }
resource "aws_s3_object" "this" {
  bucket  = aws_s3_bucket.this.id
  key     = "greeting"
  content = "hello"
}
output "etag" { value = aws_s3_object.this.etag }
`

func BenchmarkSmallProviders(b *testing.B) {
	compare(b, job{Binary: testenv.Terraform(b), Mirror: testenv.Mirror(b), Module: smallModule}, func(job) {})
}

func BenchmarkAWS(b *testing.B) {
	mirror, s3 := testenv.LargeMirror(b), testservers.StartS3(b)
	module := fmt.Sprintf(awsModule, s3.AccessKey, s3.SecretKey)
	compare(b, job{Binary: testenv.Terraform(b), Mirror: mirror, Module: module, Endpoint: s3.Endpoint}, func(j job) {
		require.Equal(b, []string{"greeting"}, s3.Keys(b, j.Name))
	})
}

// compare takes the contenders in turn, so that a change of load meets them all.
func compare(b *testing.B, base job, verify func(job)) {
	fresh := func(dir string, mode tfsafe.Mode) job {
		j := base
		j.Dir, j.Gateway, j.Name = dir, mode, "b-"+strings.ToLower(rand.Text())
		return j
	}
	var t table
	record := func(scene, contender string, j job) {
		c := j.measure(b)
		if testing.Verbose() {
			fmt.Printf("%s, %s: %.2f, load average %s\n", scene, contender, c, loadAverage())
		}
		t.add(scene, contender, c)
		verify(j)
	}
	plainDir, engineDir := b.TempDir(), et.Dir(b)
	fresh(engineDir, tfsafe.Auto).with(engineDeploy).measure(b) // warms the store

	for b.Loop() {
		plain, safe, bare := fresh(plainDir, ""), fresh(engineDir, tfsafe.Auto), fresh(plainDir, "")
		record("deploy", baseline, plain.with(execDeploy))
		record("deploy", "tfsafe", safe.with(engineDeploy))
		safe.with(engineNoChange).measure(b) // stores the defaults that a first refresh finds
		record("no change", baseline, plain.with(execNoChange))
		record("no change", "tfsafe", safe.with(engineNoChange))
		bare.with(bareInit).measure(b)
		record("deploy", "bare terraform apply", bare.with(bareApply))
	}
	off := fresh(engineDir, tfsafe.Never)
	record("deploy", "tfsafe, no gateway (once)", off.with(engineDeploy))
	settling := off
	settling.Gateway = tfsafe.Auto
	settling.with(engineNoChange).measure(b)
	record("no change", "tfsafe, no gateway (once)", off.with(engineNoChange))
	record("deploy", "tfsafe, no cached schema (once)", fresh(et.Dir(b), tfsafe.Auto).with(engineDeploy))
	record("deploy", "tfsafe, empty store (once)", fresh(b.TempDir(), tfsafe.Auto).with(engineDeploy))
	t.print(b)
}

const baseline = "terraform-exec"

type row struct{ scene, contender string }

type table struct {
	rows  []row
	costs map[row][]cost
}

func (t *table) add(scene, contender string, c cost) {
	r := row{scene, contender}
	if t.costs == nil {
		t.costs = map[row][]cost{}
	}
	if t.costs[r] == nil {
		t.rows = append(t.rows, r)
	}
	t.costs[r] = append(t.costs[r], c)
}

func (t *table) print(b *testing.B) {
	fmt.Printf("\n%s: medians of %d rounds, load average %s\n", b.Name(), b.N, loadAverage())
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\t\twall\tCPU\tpeak memory\ttimes faster\ttimes less CPU\tshare of memory")
	for _, r := range t.rows {
		c, base := medians(t.costs[r]), medians(t.costs[row{r.scene, baseline}])
		fmt.Fprintf(w, "%s\t%s\t%.2f s\t%.2f s\t%.0f MB\t%.1f\t%.1f\t%.2f\n",
			r.scene, r.contender, c.wall, c.cpu, c.memory, base.wall/c.wall, base.cpu/c.cpu, c.memory/base.memory)
	}
	require.NoError(b, w.Flush())
	b.ReportMetric(0, "ns/op") // the sum of all contenders means nothing
}
