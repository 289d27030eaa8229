//go:build unix

package e2e_test

import (
	"fmt"
	"testing"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

func dynamoDBConfig(server *testservers.S3, endpoint string, tables *testservers.DynamoDB, bucket string) backend.Config {
	return s3Config(server, endpoint, bucket, false).With("dynamodb_table", bucket).
		With("endpoints", map[string]any{"s3": endpoint, "dynamodb": tables.Endpoint})
}

func dynamoDBStores(t *testing.T) stateServer {
	tables := testservers.StartDynamoDB(t)
	server := testservers.StartS3(t)
	open := func(t *testing.T, _ testenv.Binary) stateStore {
		bucket := server.Bucket(t)
		tables.CreateLockTable(t, bucket)
		config := dynamoDBConfig(server, server.Endpoint, tables, bucket)
		return stateStore{
			config: config, renamed: dynamoDBConfig(server, byHostName(server.Endpoint), tables, bucket),
			wrongLogin: config.With("secret_key", "wrong-secret-key"), keepsDefault: true,
			records: func() []string { return server.Keys(t, bucket) },
			content: func(record string) string { return server.Get(t, bucket, record) },
			edits:   []setting{{"dynamodb_table", "other"}, {"workspace_key_prefix", ""}, {"use_lockfile", true}, {"key", "app"}},
			lose: func() {
				server.Delete(t, bucket, "app.tfstate")
				tables.Do(t, "DeleteItem", fmt.Sprintf(`{"TableName": %q, "Key": {"LockID": {"S": "%[1]s/app.tfstate-md5"}}}`, bucket))
			},
		}
	}
	return stateServer{open: open, special: map[string]func(*testing.T){
		// The oldest Terraform has other names for the endpoints.
		"a digest without its state": func(t *testing.T) { staleDigest(t, server, tables, testenv.Find(t, "terraform", "1.5.7"), "") },
		"a digest of an older state": func(t *testing.T) {
			testenv.Long(t)
			onContractBinaries(t, func(t *testing.T, binary testenv.Binary) { staleDigest(t, server, tables, binary, "blue") })
		},
	}}
}

func azureConfig(server *testservers.Azure, container string) backend.Config {
	return backend.AzureRM(backend.AzureRMSettings{
		StorageAccount: testservers.AzureAccount, Container: container, Key: "app.tfstate", AccessKey: server.AccessKey,
	})
}

// azureStores has no outage, which the backend would try to ride out for minutes.
func azureStores(t *testing.T) stateServer {
	server := testservers.StartAzure(t)
	open := func(t *testing.T, _ testenv.Binary) stateStore {
		container := server.Container(t)
		config := azureConfig(server, container)
		return stateStore{
			config: config, env: server.Env(t, nil), wrongLogin: config.With("access_key", "d3JvbmctYWNjZXNzLWtleQ=="),
			keepsDefault: true, madeByInit: []string{"app.tfstate"},
			records: func() []string { return server.Blobs(t, container) },
			content: func(record string) string { return server.Get(t, container, record) },
			lose:    func() { server.Delete(t, container, "app.tfstate") },
			edits:   []setting{{"snapshot", true}, {"key", "app.tfstateenv:blue"}, {"key", "app"}, {"container_name", "other"}},
		}
	}
	return stateServer{open: open, special: map[string]func(*testing.T){
		"a lease without a holder": func(t *testing.T) { bareLease(t, server) },
		"a listing that ends early": func(t *testing.T) {
			onContractBinaries(t, func(t *testing.T, binary testenv.Binary) { shortListing(t, server, binary) })
		},
	}}
}

// gcsStores has no outage, which the backend would try to ride out for ever.
func gcsStores(t *testing.T) stateServer {
	server := testservers.StartGCS(t)
	open := func(t *testing.T, _ testenv.Binary) stateStore {
		bucket := server.Bucket(t)
		config := backend.GCS(backend.GCSSettings{Bucket: bucket, Prefix: "app"})
		return stateStore{
			config: config, env: server.Env(), keepsDefault: true, madeByInit: []string{"app/default.tfstate"},
			records: func() []string { return server.Keys(t, bucket) },
			content: func(record string) string { return server.Get(t, bucket, record) },
			lose:    func() { server.Delete(t, bucket, "app/default.tfstate") },
			edits:   []setting{{"prefix", "app/below"}, {"prefix", "/app/"}, {"kms_encryption_key", "projects/p/locations/l/keyRings/r/cryptoKeys/k"}},
		}
	}
	return stateServer{open: open, special: map[string]func(*testing.T){
		"a lock without a state": func(t *testing.T) { lockWithoutState(t, server) },
	}}
}
