package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestAHeredocKeepsItsCRLFUnlessAnEarlierReleaseAppliedItAsLF(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, map[string]string{"crlf": "boot = <<E\r\nstart\r\nE\r\n", "lf": "boot = <<E\nstart\nE\n"})
	d := et.Inline(`
		variable "boot" {}
		output "boot" { value = var.boot }`)
	d.VarFiles = []string{filepath.Join(dir, "crlf")}
	e := et.New(t, testenv.Terraform(t))
	assert.Equal(t, "start\r\n", et.Output[string](t, e.MustDeploy(t, d), "boot"))
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())

	earlier := filepath.Join(dir, "earlier.tfstate")
	require.NoError(t, os.WriteFile(earlier, []byte(`{"version": 4, "terraform_version": "1.14.9", "serial": 1, "lineage": "l", "resources": [],
		"outputs": {"boot": {"value": "start\n", "type": "string"}, "tfsafe_owner": {"value": "`+ledger.OwnerValue(d.ID)+`", "type": "string"}}}`), 0o600))
	d.Backend = backend.Local(earlier)
	e = et.New(t, testenv.Terraform(t))
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	require.ErrorContains(t, err, `"boot" has a heredoc with CRLF`)
	d.VarFiles = append(d.VarFiles, filepath.Join(dir, "lf"))
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
}

func TestANumberThatWouldBeRoundedIsRefused(t *testing.T) {
	t.Parallel()
	const rounded = "9223372036854775808"
	d := et.Inline(`
		variable "n" { type = object({ count = optional(number), id = optional(string) }) }
		resource "terraform_data" "a" { input = var.n }
		output "n" { value = jsonencode(terraform_data.a.output) }`)
	old := et.New(t, testenv.Find(t, "terraform", "1.5.7"))
	for _, count := range []any{json.Number(rounded), rounded, float64(1 << 63)} {
		d.Vars = map[string]any{"n": map[string]any{"count": count}}
		_, err := old.Deploy(t.Context(), d)
		require.ErrorContains(t, err, `"n" holds a whole number that is too large`, "%T", count)
	}
	d.Vars = map[string]any{"n": map[string]any{"count": json.Number("18446744073709551557"), "id": rounded}}
	assert.Equal(t, `{"count":18446744073709551557,"id":"`+rounded+`"}`, et.Output[string](t, old.MustDeploy(t, d), "n"))

	// Only the value that wins counts.
	old.MustObserve(t, fromFiles(t, map[string]string{
		"main.tf": `variable "n" {}`, "terraform.tfvars": "n = " + rounded, "terraform.tfvars.json": `{"n": 1}`,
	}))

	d.Vars = map[string]any{"n": map[string]any{"count": json.Number(rounded)}}
	assert.Contains(t, et.Output[string](t, et.New(t, testenv.Find(t, "terraform", "1.9.8")).MustDeploy(t, d), "n"), rounded)
}
