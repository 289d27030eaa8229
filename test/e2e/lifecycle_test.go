package e2e_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const threeProviders = `
variable "file" {}
variable "length" { default = 4 }
variable "note" { default = "first" }
resource "random_id" "a" { byte_length = var.length }
resource "null_resource" "b" {}
resource "local_file" "c" {
  filename = var.file
  content  = "managed"
}
resource "terraform_data" "d" { input = var.note }
output "hex" { value = random_id.a.hex }
`

const oneResource = `
variable "input" { default = "a" }
resource "terraform_data" "a" { input = var.input }
output "id" { value = terraform_data.a.id }
`

func TestLifecycle(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		e, file := et.New(t, binary), filepath.Join(t.TempDir(), "out.txt")
		source := testenv.Dir(t, map[string]string{"main.tf": threeProviders})
		d := tfsafe.Deployment{ID: "team-a/db", Source: source, Backend: backend.Local(""), Vars: map[string]any{"file": file}}

		created := e.MustDeploy(t, d)
		assert.Equal(t, []string{"create local_file.c", "create null_resource.b", "create random_id.a", "create terraform_data.d"},
			et.Actions(created.Plan.Changes))
		assert.Equal(t, []string{"hex"}, created.Outputs.Names(), "the owner is hidden")
		assert.Len(t, et.Output[string](t, created, "hex"), 8)
		assert.Empty(t, created.Warnings)
		assert.Len(t, created.Resources, 4)
		assert.True(t, created.Exists)

		e.Events()
		again := e.MustDeploy(t, d)
		assert.False(t, again.Plan.HasChanges())
		assert.Equal(t, created.Receipt, again.Receipt)
		assert.NotSubset(t, e.Phases(), []tfsafe.Phase{tfsafe.PhaseApply})

		require.NoError(t, os.WriteFile(file, []byte("by hand"), 0o600))
		observed := e.MustObserve(t, d)
		assert.Equal(t, []string{"delete local_file.c"}, et.Actions(observed.Plan.Drift))
		assert.NotContains(t, e.Phases(), tfsafe.PhaseInit)
		assertFile(t, file, "by hand")

		d.Vars["note"], d.Approve = "second", tfsafe.RefuseDestructive
		assert.Equal(t, []string{"create local_file.c", "update terraform_data.d"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
		assertFile(t, file, "managed")

		d.Vars["length"] = 5
		refused, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		assert.ErrorContains(t, err, "replace random_id.a")
		assert.True(t, tfsafe.IsTerminal(err))
		assert.Equal(t, "cannot_update", refused.Plan.Changes[0].Reason)

		d.Approve = nil
		destroyed := e.MustDestroy(t, d)
		assert.Len(t, destroyed.Plan.Changes, 4)
		assert.False(t, destroyed.Exists)
		assert.NoFileExists(t, file)
		assert.False(t, e.MustDestroy(t, d).Plan.HasChanges())

		left, err := os.ReadDir(source)
		require.NoError(t, err)
		assert.Len(t, left, 1, "the module's directory is never written to")
	})
}

func assertFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(got))
}

func TestApprovalByDigestSpansCalls(t *testing.T) {
	t.Parallel()
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		e, d := et.New(t, binary), et.Inline(`
			variable "size" {}
			variable "pin" { sensitive = true }
			resource "terraform_data" "a" {
			  input            = { pin = var.pin, "a b" = [9007199254740993] }
			  triggers_replace = var.size
			}`)
		d.Vars = map[string]any{"size": 1, "pin": "4711"}
		e.MustDeploy(t, d)

		d.Vars, d.Approve = map[string]any{"size": 2, "pin": "4712"}, tfsafe.AcceptDigest("")
		refused, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		assert.ErrorContains(t, err, refused.Plan.Digest)
		attributes := refused.Plan.Changes[0].Attributes
		assert.Contains(t, attributes, exec.Attribute{Path: "triggers_replace", Before: "1", After: "2", ForcesReplacement: true})
		assert.Contains(t, attributes, exec.Attribute{Path: "input.pin", Before: "(sensitive)", After: "(sensitive)"})
		for _, attribute := range attributes {
			assert.NotContains(t, attribute.Before+attribute.After, `"471`)
		}

		d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
		d.Vars["size"] = 3
		_, err = e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrRefused, err)
		d.Vars["size"] = 2
		assert.Equal(t, []string{"replace terraform_data.a"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
	})
}

func TestOnlyRealChangesAreApprovedAndApplied(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	e, file := et.New(t, testenv.Terraform(t)), filepath.Join(t.TempDir(), "file")
	withFile := `resource "local_file" "f" {
		filename = "` + file + `"
		content  = "x"
	}`
	d := et.Inline(oneResource + withFile)
	e.MustDeploy(t, d)
	deploy := func(config string) (result tfsafe.Result, phases []tfsafe.Phase) {
		e.Events()
		d.Files, d.Approve = et.MainTF(config), func(context.Context, *tfsafe.Plan) error { return nil }
		return e.MustDeploy(t, d), e.Phases()
	}

	require.NoError(t, os.Remove(file))
	result, phases := deploy(oneResource) // and only the state still needs the provider
	assert.Len(t, result.Plan.Drift, 1)
	assert.Contains(t, phases, tfsafe.PhaseApply)
	assert.NotContains(t, phases, tfsafe.PhaseApprove, "drift alone needs no approval")

	result, phases = deploy(oneResource + `output "more" { value = 1 }`)
	assert.Equal(t, []string{"create more"}, et.Actions(result.Plan.Outputs))
	assert.Contains(t, phases, tfsafe.PhaseApprove)

	result, _ = deploy(strings.ReplaceAll(strings.ReplaceAll(oneResource, `"a" {`, `"b" {`), "data.a", "data.b") + `moved {
		from = terraform_data.a
		to   = terraform_data.b
	}`)
	assert.Equal(t, []tfsafe.Change{{Address: "terraform_data.b", Action: exec.Move, MovedFrom: "terraform_data.a"}}, result.Plan.Changes)
	assert.Equal(t, "terraform_data.b", result.Resources[0].Address)
}

func TestAFailedCreateIsTaintedAndCanBeReplacedUnderProtection(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(`
		variable "code" {}
		resource "terraform_data" "a" {
		  provisioner "local-exec" { command = "echo out of quota; exit ${var.code}" }
		}
		output "constant" { value = 1 }`)
	d.Vars = map[string]any{"code": 1}
	result, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrFailed, err)
	assert.False(t, tfsafe.IsTerminal(err))
	assert.Zero(t, result.Outputs.Len(), "outputs are published only after success")
	failed, ok := errors.AsType[*exec.Error](err)
	require.True(t, ok)
	assert.Equal(t, "terraform_data.a", failed.Diagnostics[0].Address)
	assert.Contains(t, failed.Diagnostics[0].Detail, "out of quota")

	d.Vars["code"], d.Approve = 0, tfsafe.RefuseDestructive
	_, err = e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrRefused, err)
	d.Approve = tfsafe.RefuseDestructiveUnlessTainted
	assert.False(t, e.MustDeploy(t, d).Resources[0].Tainted)
}

func TestAnyIDIsSafeAndRunsAreBounded(t *testing.T) {
	t.Parallel()
	var running, most atomic.Int32
	e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
		c.MaxConcurrent = 2
		c.OnEvent = func(_ context.Context, event tfsafe.Event) {
			if event.Phase == tfsafe.PhasePlan && event.Kind == tfsafe.EventPhaseStart {
				if now := running.Add(1); now > most.Load() {
					most.Store(now)
				}
			} else if event.Phase == tfsafe.PhasePlan {
				running.Add(-1)
			}
		}
	})
	ids := []string{"../../x", "A", "a", strings.Repeat("n", 253), "caf\u00e9", "cafe\u0301", "${1}%{ \"\n"}
	var mu sync.Mutex
	objects, creates := map[string]bool{}, 0
	var wg sync.WaitGroup
	for _, id := range append(ids, ids[4:]...) {
		wg.Go(func() {
			d := et.Inline(oneResource)
			d.ID = id
			result, err := e.Deploy(t.Context(), d)
			if assert.NoError(t, err) {
				mu.Lock()
				defer mu.Unlock()
				objects[result.Outputs.String()] = true
				creates += len(result.Plan.Changes)
			}
		})
	}
	wg.Wait()
	assert.Len(t, objects, len(ids))
	assert.Equal(t, len(ids), creates, "calls for one ID take turns")
	assert.LessOrEqual(t, most.Load(), int32(2))
}

func TestAModuleThatWantsAnotherVersionIsNamed(t *testing.T) {
	t.Parallel()
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		_, err := et.New(t, binary).Deploy(t.Context(), et.Inline(`terraform { required_version = "< 1.0" }`))
		et.RequireReason(t, tfsafe.ErrVersionMismatch, err)
		assert.ErrorContains(t, err, binary.Version)
	})
}

func TestABinaryThatDiesWithoutAWordIsCheckedAgain(t *testing.T) {
	t.Parallel()
	var e *et.Engine
	e = et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
		c.Dir = t.TempDir()
		var once sync.Once
		c.OnEvent = func(ctx context.Context, event tfsafe.Event) {
			if event.Phase == tfsafe.PhasePlan { // after the run's own look at it
				once.Do(func() {
					installed, err := e.Check(ctx, tfsafe.Deployment{})
					require.NoError(t, err)
					require.NoError(t, os.Remove(installed.Binary.Path))
					require.NoError(t, os.WriteFile(installed.Binary.Path, nil, 0o755))
				})
			}
		}
	})
	assert.True(t, e.MustDeploy(t, et.Inline(oneResource)).Exists)
}
