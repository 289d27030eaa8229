package e2e_test

import (
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func theirLock() *stateserver.Lock {
	return &stateserver.Lock{ID: "theirs", Created: "2030-01-02T03:04:05Z"}
}

func stateURL(base, name string) string { return base + "/api/v4/projects/7/terraform/state/" + name }

func assertNoRuns(t *testing.T, e *et.Engine) {
	t.Helper()
	left, err := os.ReadDir(filepath.Join(e.Config.Dir, "runs"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func lockIn(t *testing.T, err error) *exec.LockError {
	t.Helper()
	et.RequireReason(t, tfsafe.ErrStateLocked, err)
	lock, ok := errors.AsType[*exec.LockError](err)
	require.True(t, ok, "%v", err)
	return lock
}

// onBothProducts runs test on Terraform and OpenTofu, or in a long run on every binary.
func onBothProducts(t *testing.T, test func(*testing.T, testenv.Binary)) {
	if testenv.IsLong() {
		testenv.EachBinary(t, test)
		return
	}
	for name, find := range map[string]func(testing.TB) testenv.Binary{"terraform": testenv.Terraform, "opentofu": testenv.OpenTofu} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, find(t))
		})
	}
}

// inFrontOf passes each request to the server at target, unless intercept has answered it.
func inFrontOf(t *testing.T, target string, intercept func(http.ResponseWriter, *http.Request) bool) *httptest.Server {
	address, err := url.Parse(target)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !intercept(w, request) {
			proxy.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestAModulesOwnBlockTakesAGitLabSettingsFile(t *testing.T) {
	t.Parallel()
	onBothProducts(t, func(t *testing.T, tool testenv.Binary) {
		const token = "a${var.b}%{c}$${d}"
		server := stateserver.Start(token)
		t.Cleanup(server.Close)
		settings := fmt.Sprintf("# für GitLab\naddress = %q\nlock_address = %[2]q\nunlock_address = %[2]q\nlock_method = \"POST\"\n"+
			"unlock_method = \"DELETE\"\nusername = \"ci\"\npassword = \"a$${var.b}%%%%{c}$$${d}\"\nretry_wait_min = 5\n",
			stateURL(server.URL, "app"), stateURL(server.URL, "app/lock"))
		crlf := strings.ReplaceAll(settings, "\n", "\r\n")
		wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
		require.NoError(t, err)
		dir := testenv.Dir(t, map[string]string{"plain": settings, "bom.hcl": "\ufeff" + crlf, "wide.tfbackend": string(wide)})

		e, d := et.New(t, tool), et.Inline("terraform {\n  backend \"http\" {}\n}"+oneResource)
		for i, name := range []string{"bom.hcl", "wide.tfbackend", "plain"} {
			if d.Backend = (backend.Config{Files: []string{filepath.Join(dir, name)}}); name == "plain" {
				// A password in the block has the file's travel as a setting, not by environment.
				d.Files = et.MainTF("terraform {\n  backend \"http\" { password = \"placeholder\" }\n}" + oneResource)
			}
			result := e.MustDeploy(t, d) // any workspace command would fail
			assert.Equal(t, i == 0, result.Plan.HasChanges(), name)
			assert.Empty(t, result.Warnings)
		}
		assert.Equal(t, []string{"app", "app.tfsafe"}, server.Names())
		assert.NotContains(t, e.Log(), token)
	})
}

func TestWorkspacesOnHTTPGetAddressesOfTheirOwn(t *testing.T) {
	t.Parallel()
	e := et.New(t, testenv.Terraform(t))
	server, _ := et.GitLab(t)
	d := et.Inline(oneResource)
	d.Backend = backend.GitLab(backend.GitLabSettings{URL: server.URL, Project: "7", Name: "app-{workspace}", Username: "ci", Token: "first-token"})
	for _, workspace := range []string{"eu.prod", "eu/prod"} {
		d.ID, d.Workspace = "app in "+workspace, workspace
		assert.Equal(t, []string{"create terraform_data.a"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
	}
	assert.ElementsMatch(t, []string{"app-" + backend.Name("eu.prod"), "app-" + backend.Name("eu/prod")}, slices.DeleteFunc(server.Names(), isBeside))
}

func TestALockLeftByAnApplyIsNamedAndFreed(t *testing.T) {
	t.Parallel()
	onBothProducts(t, func(t *testing.T, binary testenv.Binary) {
		ctx, e := t.Context(), et.New(t, binary)
		d, server := onGitLab(t)
		duringApply(&d, func(string) { server.SetFault(stateserver.RefuseUnlock) })
		_, err := e.Deploy(ctx, d)
		require.True(t, lockIn(t, err).Left)

		id := lockIn(t, e.Unlock(ctx, d, "")).ID
		require.Equal(t, server.Holder(et.StateName).ID, id)
		et.RequireReason(t, tfsafe.ErrBackendUnreachable, e.Unlock(ctx, d, id))
		server.SetFault(stateserver.Healthy)
		before := server.State(et.StateName)
		require.NoError(t, e.Unlock(ctx, d, " "+id+"\n"))
		assert.Nil(t, server.Holder(et.StateName))
		assert.Equal(t, before, server.State(et.StateName))

		server.SetFault(stateserver.RefuseUnlock)
		assert.True(t, lockIn(t, e.Unlock(ctx, d, id)).Left, "the check's own lock is not left in silence")
	})
}

func TestUnlockOnServersThatTellLittle(t *testing.T) {
	t.Parallel()
	ctx, e := t.Context(), et.New(t, testenv.Terraform(t))
	d, server := onGitLab(t)
	server.SetHolder(et.StateName, theirLock())
	front := inFrontOf(t, server.URL, func(w http.ResponseWriter, request *http.Request) bool {
		refuse := request.Method == http.MethodPost && server.Holder(et.StateName) != nil
		if refuse {
			w.WriteHeader(http.StatusLocked)
		}
		return refuse
	})
	front.Start()
	d.Backend = d.Backend.With("lock_address", stateURL(front.URL, "app/lock"))
	assert.ErrorContains(t, e.Unlock(ctx, d, "theirs"), `unlock with the ID "unknown"`)

	cannotUnlock := d
	cannotUnlock.Backend = d.Backend.With("unlock_address", nil)
	assert.ErrorContains(t, e.Unlock(ctx, cannotUnlock, "unknown"), "has kept the lock")
	require.NoError(t, e.Unlock(ctx, d, "unknown"))
	assert.Nil(t, server.Holder(et.StateName))
}

func TestProbeTellsSeenFromInferred(t *testing.T) {
	t.Parallel()
	ctx, e := t.Context(), et.New(t, testenv.Terraform(t))
	d, server := onGitLab(t)
	found, err := e.Probe(ctx, d)
	require.NoError(t, err)
	assert.Equal(t, backend.Capability{Support: backend.Yes, Why: "lock_address is set"}, found.Locking)
	assert.Empty(t, server.Names(), "not even a lock was taken")

	agreeable := inFrontOf(t, server.URL, func(http.ResponseWriter, *http.Request) bool { return true })
	agreeable.Start()
	lax := d
	lax.Backend = d.Backend.With("lock_address", agreeable.URL).With("unlock_address", agreeable.URL)
	found, err = e.ProbeLocking(ctx, lax)
	require.NoError(t, err)
	assert.Equal(t, backend.No, found.Locking.Support)

	server.SetHolder(et.StateName, theirLock())
	_, err = e.ProbeLocking(ctx, d)
	assert.Equal(t, "theirs", lockIn(t, err).ID)

	server.SetFault(stateserver.Down)
	found, err = e.Probe(ctx, d)
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
	assert.Zero(t, found)

	d.Backend = backend.Config{Type: "inmem"} // which Terraform has, and tfsafe does not know
	found, err = e.Probe(ctx, d)
	require.NoError(t, err)
	assert.Equal(t, []backend.Support{backend.Yes, backend.Unknown}, []backend.Support{found.Workspaces.Support, found.Locking.Support})
	d.Backend = backend.Config{Type: "no-such-type"}
	_, err = e.Probe(ctx, d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
}

func TestPurgeDeletesOverTLSOrSaysThatItCannot(t *testing.T) {
	t.Parallel()
	ctx, e := t.Context(), et.New(t, testenv.Terraform(t))
	d, server := onGitLab(t)
	var answer atomic.Int32
	front := inFrontOf(t, server.URL, func(w http.ResponseWriter, request *http.Request) bool {
		refuse := request.Method == http.MethodDelete && answer.Load() != 0
		if refuse {
			w.WriteHeader(int(answer.Load()))
		}
		return refuse
	})
	front.StartTLS()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	d.Backend = d.Backend.With("address", stateURL(front.URL, "app")).With("client_ca_certificate_pem", string(ca))

	answer.Store(http.StatusBadGateway)
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, e.Purge(ctx, d))
	answer.Store(http.StatusMethodNotAllowed)
	require.NoError(t, e.Purge(ctx, d))
	assert.Contains(t, e.Notices(), "the empty state stays in the backend: deleting the state: the server answered DELETE with 405")
	assert.Len(t, server.Names(), 1)
	answer.Store(0)
	require.NoError(t, e.Purge(ctx, d))
	assert.Empty(t, server.Names())
}

func TestPurgeKeepsWhatCouldStillMatter(t *testing.T) {
	t.Parallel()
	ctx, e := t.Context(), et.New(t, testenv.Terraform(t))
	local := et.Inline(oneResource)
	deployed := e.MustDeploy(t, local)

	// Starting over elsewhere leaves a local state under Dir.
	d, _ := onGitLab(t)
	d.Accept = []string{et.Incident(t, tfsafe.ErrBackendChanged, e.Purge(ctx, d)).Token}
	assert.ErrorContains(t, e.Purge(ctx, d), "may still track objects")
	assert.Equal(t, et.Output[string](t, deployed, "id"), et.Output[string](t, e.MustObserve(t, local), "id"))

	// With no module to say where the state is, the receipt decides.
	e = et.New(t, testenv.Terraform(t))
	gone := tfsafe.Deployment{ID: local.ID, Source: filepath.Join(t.TempDir(), "gone"), Receipt: deployed.Receipt}
	require.Error(t, e.Purge(ctx, gone))
	gone.Receipt = ""
	require.NoError(t, e.Purge(ctx, gone))
	assert.Contains(t, e.Notices(), "leaving any record in the backend")
	assertNoRuns(t, e)
}

const encryptedModule = `
variable "passphrase" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
  }
}` + oneResource

func TestOpenTofuWithAnEncryptedState(t *testing.T) {
	t.Parallel()
	ctx, e := t.Context(), et.New(t, testenv.OpenTofu(t))
	d, server := onGitLab(t)
	remote, path := d.Backend, filepath.Join(t.TempDir(), "app.tfstate")
	d.Files, d.Vars = et.MainTF(encryptedModule), map[string]any{"passphrase": "a long enough passphrase"}

	duringApply(&d, func(string) { server.SetFault(stateserver.RefuseWrites) })
	_, err := e.Deploy(ctx, d)
	et.RequireReason(t, tfsafe.ErrStateNotSaved, err)
	_, err = e.Deploy(ctx, d)
	kept, err := os.ReadFile(et.Incident(t, tfsafe.ErrStateNotSaved, err).Path)
	require.NoError(t, err)
	assert.Contains(t, string(kept), "encrypted_data")
	server.SetFault(stateserver.Healthy)
	d.Checkpoint = nil
	assert.False(t, e.MustDeploy(t, d).Plan.HasChanges(), "the refused state was stored")
	assert.NotContains(t, string(server.State(et.StateName)), "terraform_data")

	_, err = e.Move(ctx, d, tfsafe.Destination{Backend: backend.Local(path)})
	require.NoError(t, err)
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, json.Valid(stored))
	assert.NotContains(t, string(stored), "terraform_data")
	d.Backend = remote
	_, err = e.Observe(ctx, d)
	et.RequireReason(t, tfsafe.ErrBackendChanged, err)

	d.Backend = backend.Local(path)
	assert.Equal(t, []string{"delete terraform_data.a"}, et.Actions(e.MustDestroy(t, d).Plan.Changes))
	require.NoError(t, e.Purge(ctx, d))
	assert.NoFileExists(t, path)
}

func TestOpenTofuWithVariablesInTheBackendBlock(t *testing.T) {
	t.Parallel()
	ctx, e := t.Context(), et.New(t, testenv.OpenTofu(t))
	server, _ := et.GitLab(t)
	d := tfsafe.Deployment{ID: "test", Vars: map[string]any{"url": stateURL(server.URL, "app")}, Files: et.MainTF(`
variable "url" {}
terraform {
  backend "http" {
    address        = var.url
    lock_address   = "${var.url}/lock"
    unlock_address = "${var.url}/lock"
    lock_method    = "POST"
    unlock_method  = "DELETE"
  }
}` + oneResource)}
	d.Backend = d.Backend.With("username", "ci").With("password", "first-token")
	assert.Empty(t, e.MustDeploy(t, d).Warnings)
	found, err := e.ProbeLocking(ctx, d)
	require.NoError(t, err)
	assert.Equal(t, []backend.Support{backend.No, backend.Yes}, []backend.Support{found.Workspaces.Support, found.Locking.Support})
	server.SetHolder("app", theirLock())
	require.NoError(t, e.Unlock(ctx, d, "theirs"))
	assert.Nil(t, server.Holder("app"))

	d.Vars["url"] = stateURL(server.URL, "elsewhere")
	_, err = e.Deploy(ctx, d)
	et.RequireReason(t, tfsafe.ErrStateLost, err)
}

// isBeside reports whether a record is in the place beside a state.
func isBeside(record string) bool {
	return strings.Contains(record, ".tfsafe") || strings.Contains(record, "-tfsafe")
}
