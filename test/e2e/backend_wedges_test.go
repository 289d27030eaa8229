//go:build unix

package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

var deleteItem = regexp.MustCompile(`aws dynamodb delete-item --table-name (\S+) --key '(.*)' --region us-east-1 --endpoint-url '(.*)'`)

// staleDigest deletes the default workspace's state, or gives a named one another digest. Then it does what the error says.
func staleDigest(t *testing.T, server *testservers.S3, tables *testservers.DynamoDB, binary testenv.Binary, workspace string) {
	bucket := server.Bucket(t)
	tables.CreateLockTable(t, bucket)
	e := et.New(t, binary)
	d := onS3(dynamoDBConfig(server, server.Endpoint, tables, bucket))
	d.Workspace = workspace
	d.Receipt = e.MustDeploy(t, d).Receipt
	if workspace == "" {
		server.Delete(t, bucket, "app.tfstate")
	} else {
		tables.Do(t, "PutItem", fmt.Sprintf(`{"TableName": %q, "Item": {"LockID": {"S": "%[1]s/env:/%s/app.tfstate-md5"}, "Digest": {"S": "%032d"}}}`, bucket, workspace, 1))
	}

	e = et.New(t, binary)
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	command := deleteItem.FindStringSubmatch(err.Error())
	require.NotNil(t, command, err)
	assert.Equal(t, tables.Endpoint, command[3])
	tables.Do(t, "DeleteItem", fmt.Sprintf(`{"TableName": %q, "Key": %s}`, command[1], command[2]))

	result, err := e.Deploy(t.Context(), d)
	if workspace == "" {
		et.RequireReason(t, tfsafe.ErrStateLost, err)
	} else {
		require.NoError(t, err)
		assert.False(t, result.Plan.HasChanges())
	}
}

func bareLease(t *testing.T, server *testservers.Azure) {
	container := server.Container(t)
	e := et.New(t, testenv.Terraform(t))
	d := et.Inline(oneResource)
	d.Backend = azureConfig(server, container)
	d.Env = server.Env(t, nil)
	_, err := e.Show(t.Context(), d)
	require.NoError(t, err)
	server.Lease(t, container, "app.tfstate")
	for _, id := range []string{"", "unknown"} {
		err := e.Unlock(t.Context(), d, id)
		et.RequireReason(t, tfsafe.ErrStateLocked, err)
		assert.NotContains(t, err.Error(), "unknown")
		assert.ErrorContains(t, err, "az storage blob lease break --account-name tfsafetest --container-name "+container+" --blob-name 'app.tfstate'")
	}
	server.BreakLease(t, container, "app.tfstate")
	assert.NoError(t, e.Unlock(t.Context(), d, ""))
}

// lockWithoutState leaves what a Terraform does that is killed as it creates a workspace.
func lockWithoutState(t *testing.T, server *testservers.GCS) {
	bucket := server.Bucket(t)
	e := et.New(t, testenv.Terraform(t))
	d := et.Inline(oneResource)
	d.Backend = backend.GCS(backend.GCSSettings{Bucket: bucket, Prefix: "app"})
	d.Workspace = "blue"
	d.Env = server.Env()
	server.Put(t, bucket, "app/default.tflock", `{"ID": "1"}`)
	server.Put(t, bucket, "app/blue.tflock", `{"ID": "2"}`)
	assert.ErrorContains(t, e.Unlock(t.Context(), d, "1"), "gcloud storage rm 'gs://"+bucket+"/app/default.tflock'")
	server.Delete(t, bucket, "app/default.tflock")
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLocked, err)
	assert.ErrorContains(t, err, "gcloud storage rm 'gs://"+bucket+"/app/blue.tflock'")
}

// customerKeyLock has the store refuse, as S3 does, to show a lock file to a request without its key.
func customerKeyLock(t *testing.T, server *testservers.S3) {
	front := inFrontOf(t, server.Endpoint, func(w http.ResponseWriter, request *http.Request) bool {
		const header = "X-Amz-Server-Side-Encryption-Customer-"
		if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, ".tflock") && request.Header.Get(header+"Key") == "" {
			http.Error(w, "<Error><Code>InvalidRequest</Code></Error>", http.StatusBadRequest)
			return true
		}
		for _, name := range []string{"Authorization", header + "Key", header + "Key-Md5", header + "Algorithm"} {
			request.Header.Del(name)
		}
		return false
	})
	front.Start()
	bucket := server.Bucket(t)
	server.Put(t, bucket, "env:/blue/app.tfstate.tflock", `{"ID": "their-lock", "Who": "they@there"}`)
	e := et.New(t, testenv.Terraform(t))
	d := onS3(s3Config(server, front.URL, bucket, true).With("encrypt", true).With("sse_customer_key", base64.StdEncoding.EncodeToString(make([]byte, 32))))
	d.Workspace = "blue" // whose creation the holder did not finish
	assert.Equal(t, "their-lock", lockIn(t, e.Unlock(t.Context(), d, "unknown")).ID)
	require.NoError(t, e.Unlock(t.Context(), d, "their-lock"))
	assert.Empty(t, server.Keys(t, bucket))
}

// tornSecrets has the cluster take the first part of a state, and refuse the second.
// With a stash, another machine then takes over.
func tornSecrets(t *testing.T, server *testservers.Kubernetes, stash tfsafe.Stash) {
	namespace := server.Namespace(t)
	secrets := "/api/v1/namespaces/" + namespace + "/secrets"
	binary := testenv.Terraform(t)
	e := et.New(t, binary)
	d := et.Inline(oneResource)
	d.Backend = backend.Kubernetes(namespace).With("config_path", server.Kubeconfig).With("secret_suffix", "app")
	d.Stash = stash
	e.MustDeploy(t, d)
	server.Do(t, http.MethodPost, secrets, `{"metadata": {"name": "tfstate-default-app-part-1"}, "immutable": true}`)
	noise := make([]byte, 600<<10)
	_, _ = rand.Read(noise)
	d.Vars = map[string]any{"input": base64.StdEncoding.EncodeToString(noise)}
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateNotSaved, err)

	stranger := d
	stranger.Stash = tfsafe.DirStash(t.TempDir())
	_, err = et.New(t, binary).Show(t.Context(), stranger)
	assert.ErrorContains(t, err, "a write stopped between two of its Secrets")
	server.Do(t, http.MethodDelete, secrets+"/tfstate-default-app-part-1", "")
	if stash != nil {
		e = et.New(t, binary)
	}
	assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())
	assert.Len(t, slices.DeleteFunc(server.Secrets(t, namespace), isBeside), 2)
}
