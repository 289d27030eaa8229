//go:build unix

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

func onS3(config backend.Config) tfsafe.Deployment {
	d := et.Inline(oneResource)
	d.Backend = config
	d.Env = map[string]string{"AWS_EC2_METADATA_DISABLED": "true"}
	return d
}

// unlistedWorkspace deploys a workspace, and works on it once hide has kept it out of every listing.
func unlistedWorkspace(t *testing.T, binary testenv.Binary, d tfsafe.Deployment, hide *atomic.Bool) {
	e := et.New(t, binary)
	d.Workspace = "prod"
	e.MustDeploy(t, d)
	hide.Store(true)
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())

	stranger := et.New(t, binary) // which has no receipt
	destroyed := stranger.MustDestroy(t, d)
	assert.Equal(t, []string{"delete terraform_data.a"}, et.Actions(destroyed.Plan.Changes))
	require.NoError(t, stranger.Purge(t.Context(), d))
}

func deniedListing(t *testing.T, server *testservers.S3, binary testenv.Binary) {
	var denied atomic.Bool
	front := inFrontOf(t, server.Endpoint, func(w http.ResponseWriter, request *http.Request) bool {
		if !denied.Load() || !request.URL.Query().Has("prefix") {
			return false
		}
		http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		return true
	})
	front.Start()
	d := onS3(s3Config(server, front.URL, server.Bucket(t), false))
	d.AllowUnlocked = true
	if binary.Features().OpenTofu { // whose block can make the key from a variable
		d.Backend.Type = ""
		delete(d.Backend.Settings, "key")
		d.Files = et.MainTF(oneResource + "variable \"key\" { default = \"app\" }\nterraform {\nbackend \"s3\" { key = var.key }\n}")
	}
	unlistedWorkspace(t, binary, d, &denied)
}

func filteredListing(t *testing.T, server *testservers.Consul) {
	testenv.Long(t)
	var filtered atomic.Bool
	front := inFrontOf(t, "http://"+server.Address, func(w http.ResponseWriter, request *http.Request) bool {
		if !filtered.Load() || !request.URL.Query().Has("keys") {
			return false
		}
		w.Header().Set("X-Consul-Index", "1")
		w.Header().Set("X-Consul-LastContact", "0")
		w.WriteHeader(http.StatusNotFound)
		return true
	})
	front.Start()
	d := et.Inline(oneResource)
	d.Backend = backend.Consul(backend.ConsulSettings{Address: front.URL, Path: "tfsafe/" + uniqueName()})
	unlistedWorkspace(t, testenv.Terraform(t), d, &filtered)
}

func shortListing(t *testing.T, server *testservers.Azure, binary testenv.Binary) {
	var short atomic.Bool
	d := et.Inline(oneResource)
	d.Backend = azureConfig(server, server.Container(t))
	d.Env = server.Env(t, func(w http.ResponseWriter, request *http.Request) bool {
		if query := request.URL.Query(); !short.Load() || query.Get("comp") != "list" || query.Get("marker") != "" {
			return false
		}
		w.Header().Set("Content-Type", "application/xml")
		_, _ = io.WriteString(w, "<EnumerationResults><Blobs/><NextMarker>a</NextMarker></EnumerationResults>")
		return true
	})
	unlistedWorkspace(t, binary, d, &short)
}

// missedSecrets has Terraform meet Secrets in each way that makes it store an empty state over a real one.
func missedSecrets(t *testing.T, server *testservers.Kubernetes) {
	namespace := server.Namespace(t)
	secrets := "/api/v1/namespaces/" + namespace + "/secrets"
	binary := testenv.Terraform(t)
	e := et.New(t, binary)
	d := et.Inline(oneResource)
	d.Backend = backend.Kubernetes(namespace).With("config_path", server.Kubeconfig).With("secret_suffix", "eu-app")
	e.MustDeploy(t, d)
	refused := func(d tfsafe.Deployment, wayOut string) {
		t.Helper()
		_, err := et.New(t, binary).Show(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrInvalid, err)
		assert.ErrorContains(t, err, wayOut)
	}

	namesake := d
	namesake.Workspace = "default-eu"
	namesake.Backend = d.Backend.With("secret_suffix", "app")
	refused(namesake, "choose another secret_suffix")

	server.Do(t, http.MethodPost, secrets, `{"metadata": {"name": "copy", "labels": {
		"tfstate": "true", "tfstateSecretSuffix": "eu-app", "tfstateWorkspace": "default", "app.kubernetes.io/managed-by": "terraform"}}}`)
	refused(d, "label secret copy tfstate-")
	require.NoError(t, server.TryPatch(secrets+"/copy", `[{"op": "remove", "path": "/metadata/labels/tfstate"}]`))

	d.Backend = d.Backend.With("labels", map[string]any{"team": "blue"})
	cure := fmt.Sprintf("kubectl --namespace %s label --overwrite secret tfstate-default-eu-app team=blue", namespace)
	refused(d, cure)
	neighbour := d
	neighbour.Workspace = "blue" // whose init reads the default workspace
	refused(neighbour, cure)
	require.NoError(t, server.TryPatch(secrets+"/tfstate-default-eu-app", `[{"op": "add", "path": "/metadata/labels/team", "value": "blue"}]`))
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
}
