package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const namedAfterItsDirectory = `
resource "terraform_data" "db" { triggers_replace = basename(path.cwd) }
output "path" { value = path.cwd }
output "size" { value = file("../size") }`

func checkout(t *testing.T, name string) string {
	return filepath.Join(testenv.Dir(t, map[string]string{name + "/main.tf": namedAfterItsDirectory, "size": "large"}), name)
}

func TestThePathStaysWhereverTheSourceIsUnpacked(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d := tfsafe.Deployment{ID: "db", Source: checkout(t, "prod"), Backend: backend.Local(filepath.Join(t.TempDir(), "state"))}
	e.MustDeploy(t, d)

	d.Source = checkout(t, "deeper/down/prod")
	testenv.WriteFiles(t, d.Source, map[string]string{"../size": "large"})
	assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())
	require.NoError(t, os.RemoveAll(filepath.Join(e.Config.Dir, "runs")))
	again := e.MustDeploy(t, d)
	assert.False(t, again.Plan.HasChanges(), "the state alone tells")
	assert.Empty(t, again.Warnings)

	d.Source = checkout(t, "renamed")
	kept := e.MustDeploy(t, d)
	assert.False(t, kept.Plan.HasChanges())
	assert.Contains(t, e.Notices(), `keeping the name "prod"`)
}

func TestAStateWithoutAPlaceKeepsTheUnnamedOneUntilItIsRelocated(t *testing.T) {
	t.Parallel()
	binary, state := testenv.Terraform(t), filepath.Join(t.TempDir(), "state")
	e := et.New(t, binary)
	d := tfsafe.Deployment{ID: "db", Source: checkout(t, "prod"), Backend: backend.Local(state)}
	// Release fce76ab ran in this directory, and added this one output.
	old := filepath.Join(e.Config.Dir, "runs", backend.Name(d.ID), "work/_/_/_/_/_/_")
	testenv.WriteFiles(t, old, map[string]string{"main.tf": namedAfterItsDirectory + "\noutput \"tfsafe_owner\" { value = \"db\" }", "../size": "large"})
	plainly(t, binary, old, nil, "apply", "-auto-approve", "-state="+state)
	require.NoError(t, os.RemoveAll(filepath.Join(e.Config.Dir, "runs")))

	for range 2 {
		result := e.MustDeploy(t, d)
		assert.False(t, result.Plan.HasChanges())
		assert.Contains(t, e.Notices(), "Relocate")
	}
	converted := reader(t, "/")(state)
	assert.NotContains(t, converted, "tfsafe_owner")
	assert.Equal(t, "_/_/_/_/_/_", markOf(t, []byte(converted)).Place)

	relocated := d
	relocated.Relocate = true
	assert.Equal(t, []string{"replace terraform_data.db"}, et.Actions(e.MustObserve(t, relocated).Plan.Changes))
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges(), "looking changes nothing")
	assert.Equal(t, "prod", filepath.Base(et.Output[string](t, e.MustDeploy(t, relocated), "path")))
	result := e.MustDeploy(t, d)
	assert.False(t, result.Plan.HasChanges())
	assert.Empty(t, result.Warnings)
}

func TestAStateWithAnOwnerAndNoPlaceTakesTheReceipts(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	d, server := onGitLab(t)
	d.Files = et.MainTF(`resource "terraform_data" "db" { triggers_replace = basename(path.cwd) }`)
	var checkpoint string
	duringApply(&d, func(receipt string) { checkpoint = receipt })
	et.New(t, binary).MustDeploy(t, d)

	state, err := statefile.Parse(server.State(et.StateName))
	require.NoError(t, err)
	server.SetState(et.StateName, state.Restamp(state.Lineage, state.Serial, statefile.Mark{Owner: d.ID}))

	d.Receipt = checkpoint
	assert.Empty(t, et.New(t, binary).MustDeploy(t, d).Plan.Changes)
	assert.Equal(t, state.Mark, markOf(t, server.State(et.StateName)))
}

func TestInPlaceKeepsTerraformsPathAndLeavesNothing(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		dir := checkout(t, "prod")
		state := filepath.Join(dir, "terraform.tfstate")
		testenv.WriteFiles(t, dir, map[string]string{
			"more.tf": `
				module "m" { source = "../m" }
				resource "terraform_data" "path" { triggers_replace = abspath(path.module) }`,
			"../m/main.tf": `output "a" { value = 1 }`,
		})
		plainly(t, binary, dir, nil, "init")
		plainly(t, binary, dir, nil, "apply", "-auto-approve")
		testenv.WriteFiles(t, dir, map[string]string{".terraform.lock.hcl": `provider "registry.terraform.io/hashicorp/unused" { version = "1.0.0" }`})

		e, d := et.New(t, binary), tfsafe.Deployment{ID: "db", Source: dir, Backend: backend.Local(state)}
		assert.Equal(t, []string{"replace terraform_data.path"}, et.Actions(e.MustObserve(t, d).Plan.Changes))
		_, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrInvalid, err)
		assert.ErrorContains(t, err, "InPlace")

		d.InPlace = true
		testenv.WriteFiles(t, dir, map[string]string{"write.tf": `
			resource "terraform_data" "write" {
			  provisioner "local-exec" { command = "echo x > written" }
			}`})
		want := contents(t, dir)
		assert.Equal(t, []string{"create terraform_data.write"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
		got := contents(t, dir)
		for _, name := range []string{"terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.tfsafe"} {
			want[name] = got[name]
		}
		want["written"] = "x\n"
		assert.Equal(t, want, got)
		assert.Len(t, e.MustDestroy(t, d).Plan.Changes, 3)
	})
}

func TestDeploymentsTakeTurnsInPlace(t *testing.T) {
	t.Parallel()
	binary, dir := testenv.Terraform(t), testenv.Dir(t, map[string]string{"main.tf": oneResource})
	var calls sync.WaitGroup
	for _, id := range []string{"a", "b", "c"} {
		e, state := et.New(t, binary), filepath.Join(t.TempDir(), "state")
		calls.Go(func() {
			_, err := e.Deploy(t.Context(), tfsafe.Deployment{ID: id, Source: dir, InPlace: true, Backend: backend.Local(state)})
			if assert.NoError(t, err) {
				assert.Equal(t, id, markOf(t, []byte(reader(t, "/")(state))).Owner)
			}
		})
	}
	calls.Wait()
	assert.Len(t, contents(t, dir), 2)
}

func TestAStateThatIsRefusedInPlaceIsRescued(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, server := onGitLab(t)
	d.Files, d.Source, d.InPlace = nil, testenv.Dir(t, map[string]string{"main.tf": oneResource}), true
	d.Approve = func(context.Context, *tfsafe.Plan) error {
		server.SetFault(stateserver.RefuseWrites)
		return nil
	}
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateNotSaved, err)
	assert.Len(t, contents(t, d.Source), 2)
	server.SetFault(stateserver.Healthy)
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
}

func TestInPlaceTakesOnlyADirectory(t *testing.T) {
	d := et.Inline(oneResource)
	d.InPlace = true
	_, err := et.New(t, testenv.Terraform(t)).Observe(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
}
