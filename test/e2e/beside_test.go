//go:build unix

package e2e_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// withBeside puts a proxy before the server. It lets handle see the requests for the place beside
// the state, and passes on those that it does not answer.
func withBeside(t *testing.T, handle func(http.ResponseWriter, *http.Request) (answered bool)) (tfsafe.Deployment, *stateserver.Server) {
	d, server := onGitLab(t)
	target, err := url.Parse(server.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, ".tfsafe") || !handle(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	address, _ := d.Backend.Settings["address"].(string)
	d.Backend = d.Backend.With("address", strings.Replace(address, server.URL, front.URL, 1)).With("retry_max", 0)
	return d, server
}

func TestWithNoPlaceBesideTheStateOnlyACreateIsRefused(t *testing.T) {
	t.Parallel()
	for name, handle := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"the login may not use it": func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(http.StatusForbidden)
			return true
		},
		"the server has no such route": func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(http.StatusNotFound)
			return true
		},
		"the server ignores the suffix": func(_ http.ResponseWriter, r *http.Request) bool {
			r.URL.Path = strings.TrimSuffix(r.URL.Path, ".tfsafe")
			r.URL.RawPath = strings.TrimSuffix(r.URL.RawPath, ".tfsafe")
			return false
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := et.New(t, testenv.Terraform(t))
			d, server := withBeside(t, handle)
			_, err := e.Deploy(t.Context(), d)
			et.RequireReason(t, tfsafe.ErrInvalid, err)
			assert.ErrorContains(t, err, "Stash (--stash) or Checkpoint")
			assert.NotContains(t, string(server.State(et.StateName)), "terraform_data")
			assert.Nil(t, server.Holder(et.StateName))

			wired := d
			wired.Checkpoint = func(context.Context, string) error { return nil }
			e.MustDeploy(t, wired)
			deployed := string(server.State(et.StateName))
			assert.False(t, e.MustObserve(t, d).Plan.HasChanges())

			d.Files = et.MainTF(oneProvisioned + `resource "terraform_data" "more" {}`)
			_, err = e.Deploy(t.Context(), d)
			et.RequireReason(t, tfsafe.ErrInvalid, err)
			assert.Equal(t, deployed, string(server.State(et.StateName)))
			assert.False(t, e.MustDestroy(t, d).Exists)
		})
	}
}

func TestAReceiptThatCannotBeReadNowStopsTheCall(t *testing.T) {
	t.Parallel()
	d, _ := withBeside(t, func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	_, err := et.New(t, testenv.Terraform(t)).Destroy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
}

func TestACheckReadsTheReceiptOnceAndWritesNothing(t *testing.T) {
	t.Parallel()
	requests := make(chan string, 100)
	d, _ := withBeside(t, func(_ http.ResponseWriter, r *http.Request) bool {
		requests <- r.Method
		return false
	})
	binary := testenv.Terraform(t)
	first := et.New(t, binary)
	first.MustDeploy(t, d)
	for _, call := range []func(testing.TB, tfsafe.Deployment) tfsafe.Result{first.MustDeploy, et.New(t, binary).MustDeploy, first.MustObserve} {
		for len(requests) > 0 {
			<-requests
		}
		call(t, d)
		require.Len(t, requests, 1)
		assert.Equal(t, http.MethodGet, <-requests)
	}
}

func TestTheLockOfAProofThatWasKilledNeedsNoPerson(t *testing.T) {
	t.Parallel()
	d, server := onGitLab(t)
	server.SetHolder(et.StateName, &stateserver.Lock{ID: statestore.ProofLock, Created: "2026-01-02T03:04:05Z"})
	assert.Len(t, et.New(t, testenv.Terraform(t)).MustDeploy(t, d).Resources, 1)
}

func TestAnotherIDLeavesTheReceiptAloneUntilItTakesOver(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	d, server := onGitLab(t)
	et.New(t, binary).MustDeploy(t, d)
	receipt := string(server.State(et.StateName + ".tfsafe"))
	state := server.State(et.StateName)

	d.ID = "another"
	_, err := et.New(t, binary).Deploy(t.Context(), d)
	token := et.Incident(t, tfsafe.ErrStateOwned, err).Token
	server.SetState(et.StateName, nil)
	_, err = et.New(t, binary).Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLost, err)
	assert.Equal(t, receipt, string(server.State(et.StateName+".tfsafe")))

	server.SetState(et.StateName, state)
	d.Accept = []string{token}
	assert.False(t, et.New(t, binary).MustDeploy(t, d).Plan.HasChanges())
	assert.NotEqual(t, receipt, string(server.State(et.StateName+".tfsafe")))
}

func TestTheReceiptBesideAnotherStateDoesNotVouchForIt(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	staging, _ := onGitLab(t)
	production, _ := onGitLab(t)
	et.New(t, binary).MustDeploy(t, staging)
	e := et.New(t, binary)
	e.MustDeploy(t, production)
	_, err := e.Deploy(t.Context(), staging)
	et.RequireReason(t, tfsafe.ErrBackendChanged, err)
	assert.False(t, e.MustObserve(t, production).Plan.HasChanges())
}

func TestAMoveTakesTheReceiptAlong(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	d, server := onGitLab(t)
	et.New(t, binary).MustDeploy(t, d)
	file := filepath.Join(t.TempDir(), "moved.tfstate")
	_, err := et.New(t, binary).Move(t.Context(), d, tfsafe.Destination{Backend: backend.Local(file)})
	require.NoError(t, err)
	assert.Equal(t, []string{et.StateName}, server.Names())

	require.NoError(t, os.Remove(file))
	d.Backend = backend.Local(file)
	_, err = et.New(t, binary).Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLost, err)
}

func TestALookAtARestoredStateSpendsNoToken(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	d, server := onGitLab(t)
	e.MustDeploy(t, d)
	earlier := server.State(et.StateName)
	d.Files = et.MainTF(oneProvisioned + `resource "terraform_data" "later" {}`)
	e.MustDeploy(t, d)
	server.SetState(et.StateName, earlier)
	_, err := e.Deploy(t.Context(), d)
	incident := et.Incident(t, tfsafe.ErrStateLost, err)
	assert.Equal(t, []string{"terraform_data.later"}, incident.Addresses)

	accepting := d
	accepting.Accept = []string{incident.Token}
	assert.Equal(t, []string{"create terraform_data.later"}, et.Actions(e.MustObserve(t, accepting).Plan.Changes))
	shown, err := e.Show(t.Context(), accepting)
	require.NoError(t, err)
	assert.Len(t, shown.Resources, 1)
	d.Receipt = shown.Receipt
	_, err = e.Deploy(t.Context(), d)
	assert.Equal(t, incident.Token, et.Incident(t, tfsafe.ErrStateLost, err).Token)
	assert.Len(t, e.MustDeploy(t, accepting).Resources, 2)
}

func TestANewStashTakesOverTheReceiptBesideTheState(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	bare, server := onGitLab(t)
	et.New(t, binary).MustDeploy(t, bare)
	state := server.State(et.StateName)
	server.SetState(et.StateName, nil)

	stashed := bare
	stashed.Stash = tfsafe.DirStash(t.TempDir())
	_, err := et.New(t, binary).Deploy(t.Context(), stashed)
	et.RequireReason(t, tfsafe.ErrStateLost, err)

	server.SetState(et.StateName, state)
	et.New(t, binary).MustDeploy(t, stashed)
	assert.Equal(t, []string{et.StateName}, server.Names(), "it would go out of date")
}
