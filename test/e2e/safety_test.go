package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func runDir(e *et.Engine, d tfsafe.Deployment) string {
	return filepath.Join(e.Config.Dir, "runs", backend.Name(d.ID))
}

// twoInTurn runs a command while it creates a. b begins only after that.
const twoInTurn = `
variable "command" {}
resource "terraform_data" "a" {
  provisioner "local-exec" { command = var.command }
}
resource "terraform_data" "b" {
  depends_on = [terraform_data.a]
  provisioner "local-exec" { command = "true" }
}
`

func TestOnlyAWholeJournalShortensTheList(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	both := []string{"terraform_data.a", "terraform_data.b"}
	for damage, want := range map[string][]string{"true": both[:1], "rm apply.out": both, ": > apply.out": both} {
		e, d := et.New(t, testenv.Terraform(t)), et.Inline(twoInTurn)
		d.Vars = map[string]any{"command": fmt.Sprintf("cd '%s'; %s; kill -9 $PPID", runDir(e, d), damage)}
		d.Approve = func(_ context.Context, plan *tfsafe.Plan) error {
			clear(plan.Changes) // which must change nothing
			return nil
		}
		result, err := e.Deploy(t.Context(), d)
		assert.Equal(t, want, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses, damage)
		assert.Equal(t, []string{"create terraform_data.a", "create terraform_data.b"}, et.Actions(result.Plan.Changes))
	}
}

func TestALiveApplyElsewhereIsALock(t *testing.T) {
	t.Parallel()
	d, server := onGitLab(t)
	d.Checkpoint = func(_ context.Context, receipt string) error {
		elsewhere := d
		elsewhere.Receipt = receipt
		server.SetHolder(et.StateName, theirLock())
		_, err := et.New(t, testenv.Terraform(t)).Observe(t.Context(), elsewhere)
		assert.Equal(t, "theirs", lockIn(t, err).ID)
		server.SetHolder(et.StateName, nil)
		return nil
	}
	et.New(t, testenv.Terraform(t)).MustDeploy(t, d)
}

func TestOldOutputsAreNeverASuccess(t *testing.T) {
	t.Parallel()
	onBothProducts(t, func(t *testing.T, binary testenv.Binary) {
		d, server := onGitLab(t)
		var stale atomic.Pointer[[]byte]
		front := inFrontOf(t, server.URL, func(w http.ResponseWriter, request *http.Request) bool {
			if request.Method == http.MethodPost {
				stale.Store(new(server.State(et.StateName)))
			}
			old := stale.Load()
			if old == nil || *old == nil || request.Method != http.MethodGet {
				return false
			}
			_, _ = w.Write(*old)
			return true
		})
		front.Start()
		d.Backend = d.Backend.With("address", stateURL(front.URL, et.StateName))
		e := et.New(t, binary)
		for i, sensitive := range []bool{false, false, true} {
			stale.Store(nil)
			d.Files = et.MainTF(fmt.Sprintf("output \"o\" {\n  value = %d\n  sensitive = %t\n}", i, sensitive))
			if _, err := e.Deploy(t.Context(), d); i > 0 {
				et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
			}
			stale.Store(nil)
			assert.Equal(t, i, et.Output[int](t, e.MustDeploy(t, d), "o"))
		}
	})
}

func TestAnApplyThatLeavesTheStateAsItWasIsASuccess(t *testing.T) {
	t.Parallel()
	d, _ := onGitLab(t)
	d.Files = et.MainTF(`output "o" {
	  value     = substr(timestamp(), 0, 1)
	  sensitive = true
	}`)
	e := et.New(t, testenv.Terraform(t))
	e.MustDeploy(t, d)
	assert.True(t, e.MustDeploy(t, d).Plan.HasChanges())
}

func TestARescuedStateReplacesATornFile(t *testing.T) {
	t.Parallel()
	onBothProducts(t, func(t *testing.T, binary testenv.Binary) {
		e, d, path := et.New(t, binary), et.Inline(`resource "terraform_data" "first" {}`), filepath.Join(t.TempDir(), "app.tfstate")
		d.Backend = backend.Local(path)
		e.MustDeploy(t, d)
		// The record is put back to what it was during the second apply, and is the only receipt.
		d.Checkpoint = func(context.Context, string) error { return nil }
		record := filepath.Join(runDir(e, d), "record.json")
		d.Files = et.MainTF(oneResource + fmt.Sprintf(`resource "terraform_data" "b" {
		  provisioner "local-exec" { command = "cp '%s' '%[1]s.during'" }
		}`, record))
		id := et.Output[string](t, e.MustDeploy(t, d), "id")
		require.NoError(t, os.Rename(record+".during", record))
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(path, int64(len(whole)/2)))
		require.NoError(t, os.Remove(path+".backup"))
		d.Files = et.MainTF(oneResource + `terraform { required_version = ">= 1.0" }`) // so that init has to run
		_, err = e.Deploy(t.Context(), d)
		require.ErrorContains(t, err, "restore it from a backup")

		require.NoError(t, os.WriteFile(filepath.Join(runDir(e, d), "unsaved.tfstate"), whole, 0o600))
		assert.Equal(t, id, et.Output[string](t, e.MustDeploy(t, d), "id"))
		assert.FileExists(t, path+".torn")
	})
}

func TestARescuedStateThatWasStoredAfterAllIsRecognised(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, server := onGitLab(t)
	duringApply(&d, func(string) { server.SetFault(stateserver.RefuseWrites) })
	_, err := e.Deploy(t.Context(), d)
	path := et.Incident(t, tfsafe.ErrStateNotSaved, err).Path
	rescued, err := os.ReadFile(path)
	require.NoError(t, err)

	server.SetFault(stateserver.Healthy)
	for range 2 {
		assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
		assert.Contains(t, e.Notices(), "stored the state")
		require.NoError(t, os.WriteFile(path, rescued, 0o600))
	}
}

func TestWhatInitWroteIsRebuilt(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, _ := onGitLab(t)
	d.Files, d.Source = nil, testenv.Dir(t, map[string]string{"main.tf": `module "child" { source = "./child" }`, "child/main.tf": oneResource})
	e.MustDeploy(t, d)
	for _, damage := range []func(string) error{func(path string) error { return os.Truncate(path, 9) }, os.Remove} {
		damaged := 0
		require.NoError(t, filepath.WalkDir(runDir(e, d), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !slices.Contains([]string{"backend.sealed", "modules.json", "files.json"}, entry.Name()) {
				return err
			}
			damaged++
			return damage(path)
		}))
		require.GreaterOrEqual(t, damaged, 2)
		assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())
	}
}

func TestAnUpgradeLastsOnlyIfItIsApplied(t *testing.T) {
	t.Parallel()
	programs, err := filepath.Glob(filepath.Join(testenv.Mirror(t), "*/hashicorp/null/*/*/*"))
	require.NoError(t, err)
	mirror := t.TempDir()
	publish := func(version string) {
		dir := filepath.Join(mirror, "example.com/test/null", version, filepath.Base(filepath.Dir(programs[0])))
		require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Dir(programs[0]))))
	}
	e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) { c.Dir, c.Install.ProviderMirrors = t.TempDir(), []string{mirror} })
	d := et.Inline(`terraform {
	  required_providers { null = { source = "example.com/test/null" } }
	}
	variable "n" {}
	resource "null_resource" "a" { count = var.n }`)
	d.Vars = map[string]any{"n": 1}
	publish("1.0.0")
	d.Receipt = e.MustDeploy(t, d).Receipt

	publish("2.0.0")
	d.Upgrade, d.Vars["n"], d.Approve = true, 2, tfsafe.AcceptDigest("")
	assert.Equal(t, d.Receipt, e.MustObserve(t, d).Receipt)
	refused, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrRefused, err)
	assert.Equal(t, d.Receipt, refused.Receipt)

	d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
	assert.NotEqual(t, d.Receipt, e.MustDeploy(t, d).Receipt, "the receipt names the versions")
}

func TestARefusedPlanLeavesNoWorkspace(t *testing.T) {
	t.Parallel()
	e, d, dir := et.New(t, testenv.Terraform(t)), et.Inline(oneResource), t.TempDir()
	d.Backend, d.Workspace, d.Approve = backend.Local(filepath.Join(dir, "app.tfstate")), "blue", tfsafe.AcceptDigest("")
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrRefused, err)
	assert.NoDirExists(t, filepath.Join(dir, "app.tfstate.d"))
}

func TestAPlanThatCannotBeDescribedIsNotRefused(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(oneResource)
	d.Approve = func(ctx context.Context, plan *tfsafe.Plan) error {
		require.NoError(t, os.MkdirAll(filepath.Join(runDir(e, d), "command.out", "in-the-way"), 0o700))
		return errors.New(plan.Describe(ctx).Error())
	}
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrFailed, err)
}

// The backend never answers again, so only tfsafe's own limits can end this call.
func TestACancelEndsWhileTheBackendHangs(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	d, server := onGitLab(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	front := inFrontOf(t, server.URL, func(http.ResponseWriter, *http.Request) bool {
		if ctx.Err() != nil {
			<-t.Context().Done()
		}
		return ctx.Err() != nil
	})
	front.Start()
	d.Backend, d.Files, d.Vars = d.Backend.With("address", stateURL(front.URL, et.StateName)), et.MainTF(twoInTurn), map[string]any{"command": "sleep 3600"}
	e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
		c.Grace, c.OnEvent = time.Second, func(_ context.Context, event tfsafe.Event) {
			if event.Resource.Stage == exec.Started {
				cancel()
			}
		}
	})
	_, err := e.Deploy(ctx, d)
	et.RequireReason(t, tfsafe.ErrCanceled, err)
}
