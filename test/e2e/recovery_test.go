package e2e_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// oneProvisioned is oneResource with an effect outside the state, so that its outcome can be unknown.
var oneProvisioned = strings.Replace(oneResource, "{ input = var.input }", `{
  input = var.input
  provisioner "local-exec" { command = "exit 0" }
}`, 1)

// onGitLab returns a deployment of oneProvisioned, and its state server.
func onGitLab(t *testing.T) (tfsafe.Deployment, *stateserver.Server) {
	d := et.Inline(oneProvisioned)
	server, config := et.GitLab(t)
	d.Backend = config
	return d, server
}

// duringApply runs f when an apply is about to start.
func duringApply(d *tfsafe.Deployment, f func(receipt string)) {
	d.Checkpoint = func(_ context.Context, receipt string) error {
		f(receipt)
		return nil
	}
}

func TestALostStateStopsEveryCallUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	e := et.New(t, binary)
	d, server := onGitLab(t)
	e.MustDeploy(t, d)
	older := server.State(et.StateName)
	d.Vars = map[string]any{"input": "b"}
	d.Receipt = e.MustDeploy(t, d).Receipt
	unrelated := strings.Replace(string(server.State(et.StateName)), `"lineage": "`, `"lineage": "other-`, 1)

	tokens := map[string]string{}
	for want, state := range map[string][]byte{"rolled back": older, "replaced by another": []byte(unrelated), "is gone": nil} {
		server.SetState(et.StateName, state)
		for _, call := range []func(context.Context, tfsafe.Deployment) (tfsafe.Result, error){e.Deploy, e.Observe, et.New(t, binary).Destroy} {
			result, err := call(t.Context(), d)
			tokens[want] = et.Incident(t, tfsafe.ErrStateLost, err).Token
			assert.ErrorContains(t, err, want)
			assert.Equal(t, d.Receipt, result.Receipt)
		}
		assert.Equal(t, state, server.State(et.StateName))
	}

	server.SetState(et.StateName, nil)
	d.Accept = []string{tokens["rolled back"], tokens["replaced by another"]}
	_, err := e.Deploy(t.Context(), d)
	token := et.Incident(t, tfsafe.ErrStateLost, err).Token
	assert.Equal(t, tokens["is gone"], token)
	d.Accept = []string{token}
	fresh := e.MustDeploy(t, d)
	assert.Equal(t, []string{"create terraform_data.a"}, et.Actions(fresh.Plan.Changes))
	assert.False(t, e.MustDeploy(t, d).Plan.HasChanges(), "the receipt from before the fresh start is merely old")

	server.SetState(et.StateName, nil)
	d.Receipt = fresh.Receipt
	_, err = e.Deploy(t.Context(), d)
	assert.NotEqual(t, token, et.Incident(t, tfsafe.ErrStateLost, err).Token, "a forgotten token accepts no later incident")
}

func TestOrdinaryEventsRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		d, server := onGitLab(t)
		var inFlight string
		duringApply(&d, func(receipt string) { inFlight = receipt })
		old, firstInFlight := e.MustDeploy(t, d), inFlight
		d.Vars = map[string]any{"input": "b"}
		e.MustDeploy(t, d)

		server.SetToken("rotated-token")
		_, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
		d.Backend = d.Backend.With("password", "rotated-token")
		assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())
		assert.Zero(t, countPrivateFiles(t, e.Config.Dir, "-token"), "init's record is sealed")

		address, _ := d.Backend.Settings["address"].(string)
		d.Backend, d.Receipt = d.Backend.With("address", strings.Replace(address, "127.0.0.1", "localhost", 1)), old.Receipt
		e.Events()
		assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())
		assert.Contains(t, e.Notices(), "lead to the same state")

		d.Receipt = firstInFlight
		_, err = et.New(t, binary).Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrOutcomeUnknown, err) // with no lineage yet, nothing shows that this is the same state
		d.Backend = d.Backend.With("address", address)
		assert.False(t, et.New(t, binary).MustDeploy(t, d).Plan.HasChanges(), "all that it was to create is in the state")

		d.Receipt = e.MustDestroy(t, d).Receipt
		server.SetState(et.StateName, nil)
		assert.False(t, et.New(t, binary).MustDestroy(t, d).Exists)
		d.Receipt = old.Receipt
		assert.False(t, e.MustDestroy(t, d).Exists)
	})
}

func TestAChangedBackendIsRefused(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, _ := onGitLab(t)
	e.MustDeploy(t, d)
	moved := d
	moved.Backend = backend.Local("")
	_, err := e.Deploy(t.Context(), moved)
	et.RequireReason(t, tfsafe.ErrBackendChanged, err)
	assert.False(t, e.MustDeploy(t, d).Plan.HasChanges(), "changing it back is enough")
}

func TestARefusedStateIsKeptAndStoredFirst(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		for _, onlyPrinted := range []bool{false, true} {
			e := et.New(t, binary)
			d, server := onGitLab(t)
			if onlyPrinted {
				d.Files = et.MainTF(oneProvisioned + `resource "terraform_data" "b" {
				  provisioner "local-exec" { command = "mkdir errored.tfstate" }
				}`)
			}
			server.SetFault(stateserver.RefuseWrites)
			failed, err := e.Deploy(t.Context(), d)
			path := et.Incident(t, tfsafe.ErrStateNotSaved, err).Path
			assert.NotContains(t, err.Error()+e.Log(), "lineage", "the state itself is not quoted")
			assert.Equal(t, 1, countPrivateFiles(t, e.Config.Dir, `"instances"`))
			kept, readErr := os.ReadFile(path)
			require.NoError(t, readErr)

			e.Events()
			_, err = e.Deploy(t.Context(), d)
			et.RequireReason(t, tfsafe.ErrStateNotSaved, err)
			assert.NotContains(t, e.Phases(), tfsafe.PhasePlan)

			server.SetFault(stateserver.Healthy)
			elsewhere := d
			elsewhere.Receipt = failed.Receipt
			_, err = et.New(t, binary).Deploy(t.Context(), elsewhere)
			assert.Contains(t, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses, "terraform_data.a")

			result := e.MustDeploy(t, d)
			assert.Empty(t, result.Plan.Changes)
			assert.Contains(t, string(kept), et.Output[string](t, result, "id"))
			assert.NoFileExists(t, path)
		}
	})
}

func TestLocksAreNamed(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		d, server := onGitLab(t)
		server.SetHolder(et.StateName, &stateserver.Lock{ID: "their-lock", Who: "them@there", Created: "2030-01-02T03:04:05Z"})
		_, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrStateLocked, err)
		lock, _ := errors.AsType[*exec.LockError](err)
		assert.Equal(t, "their-lock", lock.ID)
		assert.Contains(t, []string{"", "them@there"}, lock.Who, "never the caller's own")

		server.SetHolder(et.StateName, nil)
		duringApply(&d, func(string) { server.SetFault(stateserver.RefuseUnlock) })
		result, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrStateLocked, err)
		lock, _ = errors.AsType[*exec.LockError](err)
		assert.True(t, lock.Left)
		assert.NotEmpty(t, et.Output[string](t, result, "id"), "the apply itself succeeded")
	})
}

func TestAStateHasOneOwner(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	first, second := et.New(t, binary), et.New(t, binary)
	d, server := onGitLab(t)
	d.ID, d.Files = "first/é", et.MainTF(oneResource+`resource "terraform_data" "stuck" {
	  provisioner "local-exec" {
	    when    = destroy
	    command = "exit 1"
	  }
	}`)
	other := d
	other.ID = "second"

	// The first deploys while the second waits for approval, so that plan is stale.
	other.Approve = func(context.Context, *tfsafe.Plan) error {
		first.MustDeploy(t, d)
		return nil
	}
	_, err := second.Deploy(t.Context(), other)
	assert.Equal(t, "first/é", et.Incident(t, tfsafe.ErrStateOwned, err).Owner)

	_, err = first.Destroy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrFailed, err)
	other.Approve = nil
	before := server.State(et.StateName)
	_, err = second.Destroy(t.Context(), other)
	other.Accept = []string{et.Incident(t, tfsafe.ErrStateOwned, err).Token}
	assert.Equal(t, before, server.State(et.StateName), "a half-failed destroy keeps the owner")

	second.MustDeploy(t, other)
	_, err = first.Observe(t.Context(), d)
	assert.Equal(t, "second", et.Incident(t, tfsafe.ErrStateOwned, err).Owner)
}

func TestAStateFilledBetweenCheckAndPlanIsNotTouched(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	d, _ := onGitLab(t)
	first, other := et.New(t, binary), d
	other.ID, other.Files = "second", et.MainTF(`resource "terraform_data" "z" {}`)
	second := et.New(t, binary, func(c *tfsafe.Config) {
		c.OnEvent = func(_ context.Context, event tfsafe.Event) {
			if event.Kind == tfsafe.EventPhaseStart && event.Phase == tfsafe.PhasePlan {
				first.MustDeploy(t, d)
			}
		}
	})
	_, err := second.Deploy(t.Context(), other)
	et.RequireReason(t, tfsafe.ErrStateOwned, err)
	assert.False(t, first.MustObserve(t, d).Plan.HasChanges())
}

func TestAStalePlanIsMadeAgain(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary)
		d, _ := onGitLab(t)
		replica, approvals := d, 0
		d.Vars = map[string]any{"input": "b"}
		d.Approve = func(context.Context, *tfsafe.Plan) error {
			if approvals++; approvals == 1 {
				et.New(t, binary).MustDeploy(t, replica)
			}
			return nil
		}
		assert.Equal(t, []string{"update terraform_data.a"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
		assert.Equal(t, 2, approvals)
	})
}

func TestNothingIsAppliedWithoutItsCheckpoint(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	e := et.New(t, binary)
	d, server := onGitLab(t)
	var inFlight string
	d.Checkpoint = func(_ context.Context, receipt string) error {
		inFlight = receipt
		return errors.New("the status could not be written")
	}
	_, err := e.Deploy(t.Context(), d)
	require.ErrorContains(t, err, "the status could not be written")
	assert.Nil(t, server.State(et.StateName))

	d.Checkpoint, d.Receipt = nil, inFlight
	elsewhere := et.New(t, binary)
	for range 2 {
		_, err = elsewhere.Observe(t.Context(), d)
		assert.Equal(t, []string{"terraform_data.a"}, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses)
	}
	assert.True(t, e.MustDeploy(t, d).Exists, "its own directory knows that nothing began")
}

func TestBadReceiptsAreRefused(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(oneResource)
	good := e.MustObserve(t, d).Receipt
	d.ID = "another"
	for want, receipt := range map[string]string{
		"the ID that it had": good, "cut short": good[:len(good)-3], "damaged": "hello", "format 2": "tfsafe2.abc",
	} {
		d.Receipt = receipt
		result, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrInvalid, err)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, receipt, result.Receipt, "storing the result loses nothing")
	}
}

func TestAStateNeedsAPlace(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(oneResource)
	d.Backend = backend.Config{}
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "backend.Local")

	d.Source = testenv.Dir(t, map[string]string{"main.tf": oneResource})
	d.Files, d.Backend = nil, backend.Local(filepath.Join(d.Source, "terraform.tfstate"))
	e.MustDeploy(t, d)
	d.ID, d.Backend = "ignores it", backend.Local("")
	_, err = e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "To adopt it")
	d.Source, d.Files = "", os.DirFS(d.Source)
	_, err = e.Deploy(t.Context(), d)
	assert.ErrorContains(t, err, "To adopt it")
}
