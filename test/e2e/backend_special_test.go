//go:build unix

package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

func s3Cases(server *testservers.S3) map[string]func(*testing.T) {
	return map[string]func(*testing.T){
		"a listing that is denied": func(t *testing.T) {
			onContractBinaries(t, func(t *testing.T, binary testenv.Binary) { deniedListing(t, server, binary) })
		},
		"a lock file under a customer's key": func(t *testing.T) { customerKeyLock(t, server) },
		"a store that ignores conditional writes": func(t *testing.T) {
			lax := inFrontOf(t, server.Endpoint, func(_ http.ResponseWriter, request *http.Request) bool {
				request.Header.Del("If-None-Match")
				request.Header.Del("Authorization") // which covers that header
				return false
			})
			lax.Start()
			e, d := et.New(t, testenv.Terraform(t)), et.Inline(oneResource)
			d.Backend, d.Env = s3Config(server, lax.URL, server.Bucket(t), true), map[string]string{"AWS_EC2_METADATA_DISABLED": "true"}
			found, err := e.Probe(t.Context(), d)
			require.NoError(t, err)
			assert.Equal(t, backend.Unknown, found.Locking.Support)
			found, err = e.ProbeLocking(t.Context(), d)
			require.NoError(t, err)
			assert.Equal(t, backend.No, found.Locking.Support)
		},
	}
}

func kubernetesCases(server *testservers.Kubernetes) map[string]func(*testing.T) {
	setUp := func(t *testing.T) (*et.Engine, tfsafe.Deployment, string) {
		namespace, d := server.Namespace(t), et.Inline(oneResource)
		d.ID, d.Backend = "Team_A/db-1", backend.Kubernetes(namespace).With("config_path", server.Kubeconfig)
		return et.New(t, testenv.Terraform(t)), d, namespace
	}
	return map[string]func(*testing.T){
		"Secrets that Terraform would miss": func(t *testing.T) { missedSecrets(t, server) },
		"a state torn between Secrets":      func(t *testing.T) { tornSecrets(t, server, nil) },
		"a torn state and a stash": func(t *testing.T) {
			testenv.Long(t)
			tornSecrets(t, server, tfsafe.DirStash(t.TempDir()))
		},
		"a lost pod with nothing wired": func(t *testing.T) {
			testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) { lostPod(t, server, binary) })
		},
		"pods that are gone, or only seem so": func(t *testing.T) { gonePods(t, server) },
		"a held Lease with no Secret": func(t *testing.T) {
			e, d, namespace := setUp(t)
			d.Workspace = "blue" // whose init still needs the default workspace's lock
			server.Do(t, http.MethodPost, "/apis/coordination.k8s.io/v1/namespaces/"+namespace+"/leases", fmt.Sprintf(
				`{"metadata": {"name": "lock-tfstate-default-%s", "annotations": {"app.terraform.io/lock-info": %q}}, "spec": {"holderIdentity": "dead"}}`,
				backend.Name(d.ID), `{"ID": "dead", "Who": "pod-1", "Operation": "init"}`))
			_, err := e.Deploy(t.Context(), d)
			assert.Equal(t, "dead", lockIn(t, err).ID)
			assert.Equal(t, "pod-1", lockIn(t, e.Unlock(t.Context(), d, "")).Who)
			require.NoError(t, e.Unlock(t.Context(), d, "dead"))
			e.MustObserve(t, d)
		},
		"a state in several Secrets": func(t *testing.T) {
			e, d, namespace := setUp(t)
			noise := make([]byte, 600<<10)
			_, _ = rand.Read(noise)
			d.Vars = map[string]any{"input": base64.StdEncoding.EncodeToString(noise)}
			e.MustDeploy(t, d)
			require.Greater(t, len(slices.DeleteFunc(server.Secrets(t, namespace), isBeside)), 1)
			e.MustDestroy(t, d)
			require.NoError(t, e.Purge(t.Context(), d))
			assert.Empty(t, append(server.Secrets(t, namespace), server.Leases(t, namespace)...))
		},
		"a neighbour in the default workspace": func(t *testing.T) {
			e, d, namespace := setUp(t)
			d.Backend = d.Backend.With("secret_suffix", "shared")
			e.MustDeploy(t, d)
			blue := d
			blue.ID, blue.Workspace = "blue", "blue"
			require.NoError(t, e.Purge(t.Context(), blue))
			assert.Equal(t, []string{"tfstate-default-shared", "tfstate-default-shared.tfsafe"}, server.Secrets(t, namespace))
		},
	}
}
