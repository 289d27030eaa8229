package wording_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
	"github.com/tfsafe/tfsafe/internal/testing/hcpserver"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

var somebody = stateserver.Lock{ID: "their-lock", Who: "they@there", Operation: "OperationTypeApply", Created: "2020-01-01T00:00:00Z"}

func (s *session) backend(config backend.Config) {
	block, err := json.Marshal(map[string]any{"terraform": map[string]any{"backend": map[string]any{config.Type: config.Settings}}})
	require.NoError(s, err)
	s.write("backend.tf.json", string(block))
}

// gitLab gives the session an http backend that has not been initialised.
func (s *session) gitLab() *stateserver.Server {
	server := stateserver.Start("token")
	s.Cleanup(server.Close)
	s.backend(backend.GitLab(backend.GitLabSettings{URL: server.URL, Project: "p", Name: "s", Username: "u", Token: "token"}).With("retry_max", 0))
	s.write("main.tf", oneObject)
	return server
}

func httpScenarios(*testing.T) map[string]scenario {
	return map[string]scenario{
		"lock-held": {means(wording.LockNotAcquired, wording.LockHeld), func(s *session) {
			server := s.gitLab()
			s.do("init")
			server.SetHolder("s", &somebody)
			s.record("plan")
		}},
		"lock-unreadable": {means(wording.LockHeld), func(s *session) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodGet {
					http.Error(w, "locked", http.StatusConflict)
				}
			}))
			defer server.Close()
			s.backend(backend.Config{Type: "http", Settings: map[string]any{"address": server.URL, "lock_address": server.URL, "unlock_address": server.URL}})
			s.write("main.tf", oneObject)
			s.do("init")
			s.record("plan")
		}},
		"lock-not-released": {means(wording.LockNotReleased), func(s *session) {
			s.gitLab().SetFault(stateserver.RefuseUnlock)
			s.do("init")
			s.record("plan")
		}},
		"no-workspaces": {means(wording.NoWorkspaces), func(s *session) {
			s.gitLab()
			s.do("init")
			s.record("workspace list", "workspace new blue")
			s.env = append(s.env, "TF_WORKSPACE=blue")
			s.record("plan")
		}},
		"down": {means(wording.BackendFailed), func(s *session) {
			server := s.gitLab()
			s.do("init")
			server.SetFault(stateserver.Down)
			s.write("pushed", state("ours", 1, ""))
			s.record("plan", "plan -lock=false", "state pull", "state list", "state push -lock=false pushed", "output", "show", "init -reconfigure")
			s.write("terraform.tfstate", state("ours", 1, stored("managed", "tally_object")))
			require.NoError(s, os.RemoveAll(s.path(".terraform")))
			s.record("init -force-copy")
		}},
		"writes-refused": {means(wording.StateNotSaved, wording.BackendFailed), func(s *session) {
			s.gitLab().SetFault(stateserver.RefuseWrites)
			s.do("init")
			s.record(apply, "state push errored.tfstate")
			require.NoError(s, os.Remove(s.path("errored.tfstate")))
			require.NoError(s, os.Mkdir(s.path("errored.tfstate"), 0o700))
			s.record(apply)
		}},
		"interrupted-with-writes-refused": {means(wording.InterimSaveFailed), func(s *session) {
			s.gitLab().SetFault(stateserver.RefuseWrites)
			s.write("main.tf", oneTally+`resource "terraform_data" "b" {}`)
			s.do("init")
			s.cloud.Order(s, "a", "wait")
			s.recordBoth(apply, func(p *os.Process, printed func(string)) {
				printed("Creation complete")
				require.NoError(s, p.Signal(os.Interrupt))
			})
		}},
	}
}

func postgresScenarios(t *testing.T) map[string]scenario {
	server := testservers.StartPostgres(t)
	var turn sync.Mutex // advisory locks span the database
	use := func(s *session) (schema string) {
		turn.Lock()
		s.Cleanup(turn.Unlock)
		server.SQL(s, "DROP SCHEMA IF EXISTS app CASCADE")
		s.backend(backend.Postgres(server.URL, "app"))
		s.write("main.tf", oneObject)
		return "app"
	}
	// during runs statements in a transaction, which stays open until play has
	// returned or waits for it.
	during := func(s *session, statements string, play func()) {
		server.SQL(s, "DROP TABLE IF EXISTS played; CREATE TABLE played ()")
		var transaction sync.WaitGroup
		defer transaction.Wait()
		transaction.Go(func() {
			server.SQL(s, statements+`; SELECT pg_advisory_lock(424242); DO $$ BEGIN
				WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) AND NOT EXISTS (SELECT FROM played) LOOP
				PERFORM pg_sleep(0.02); END LOOP; END $$`)
		})
		defer server.SQL(s, "INSERT INTO played DEFAULT VALUES")
		s.await(func() bool { return server.SQL(s, "SELECT count(*) FROM pg_locks WHERE objid = 424242") == "1" })
		play()
	}
	return map[string]scenario{
		"lock-held": {means(wording.LockHeld, wording.LockNotAcquired), func(s *session) {
			use(s)
			s.do("init")
			s.do(apply)
			during(s, "SELECT pg_advisory_lock(id) FROM app.states", func() { s.record("plan") })
			during(s, "SELECT pg_advisory_lock(-1)", func() { s.record("plan", "workspace new blue") })
		}},
		"setup-raced": {means(wording.SetupRaced), func(s *session) {
			during(s, "CREATE SCHEMA "+use(s), func() { s.record("init") })
		}},
		"table-lost": {means(wording.BackendFailed), func(s *session) {
			s.backend(backend.Postgres(server.URL, "absent").With("skip_schema_creation", true).With("skip_table_creation", true).With("skip_index_creation", true))
			s.record("init")
			s.write("terraform.tfstate", state("ours", 1, stored("managed", "tally_object")))
			require.NoError(s, os.RemoveAll(s.path(".terraform")))
			s.record("init -force-copy")
		}},
	}
}

func s3Scenarios(t *testing.T) map[string]scenario {
	server := testservers.StartS3(t)
	config := func(bucket string) backend.Config {
		return backend.S3(backend.S3Settings{
			Bucket: bucket, Key: "app", Endpoint: server.Endpoint, LockFile: true, AccessKey: server.AccessKey, SecretKey: server.SecretKey,
		}).With("max_retries", 1)
	}
	return map[string]scenario{
		"lock-held": {means(wording.LockHeld, wording.LockNotAcquired), func(s *session) {
			s.skipOldest()
			bucket := server.Bucket(s)
			s.backend(config(bucket))
			s.write("main.tf", oneObject)
			s.do("init")
			lock, _ := json.Marshal(somebody) // strings only
			server.Put(s, bucket, "app.tflock", string(lock))
			server.Put(s, bucket, "env:/blue/app.tflock", string(lock))
			s.record("plan", "workspace new blue")
		}},
		"digest-mismatch": {means(wording.DigestMismatch), func(s *session) {
			tables := testservers.StartDynamoDB(s)
			bucket := server.Bucket(s)
			tables.CreateLockTable(s, bucket)
			tables.Do(s, "PutItem", fmt.Sprintf(`{"TableName": %q, "Item": {"LockID": {"S": "%[1]s/app-md5"}, "Digest": {"S": "%032[2]d"}}}`, bucket, 1))
			settings := config(bucket).With("dynamodb_table", bucket).With("endpoints", map[string]any{"s3": server.Endpoint, "dynamodb": tables.Endpoint})
			at, err := location.Resolve(location.Request{Type: "s3", Settings: settings.Settings, OldS3: s.binary.Features().OldS3})
			require.NoError(s, err)
			delete(at.Settings, "use_lockfile")
			s.backend(backend.Config{Type: "s3", Settings: at.Settings})
			s.record("init")
		}},
		"wrong-login": {means(wording.BackendFailed), func(s *session) {
			s.skipOldest()
			s.backend(config(server.Bucket(s)).With("secret_key", "wrong"))
			s.record("init")
		}},
		"bad-settings": {means(wording.BadBackendSettings), func(s *session) {
			s.skipOldest()
			settings := config("b")
			delete(settings.Settings, "bucket")
			s.backend(settings)
			s.record("init")
		}},
	}
}

func kubernetesScenarios(t *testing.T) map[string]scenario {
	server := testservers.StartKubernetes(t)
	config := func(namespace, suffix string) backend.Config {
		return backend.Kubernetes(namespace).With("config_path", server.Kubeconfig).With("secret_suffix", suffix)
	}
	return map[string]scenario{
		"lock-held": {means(wording.LockHeld, wording.LockNotAcquired), func(s *session) {
			namespace := server.Namespace(s)
			lock, _ := json.Marshal(somebody) // strings only
			server.Do(s, http.MethodPost, "/apis/coordination.k8s.io/v1/namespaces/"+namespace+"/leases", fmt.Sprintf(
				`{"metadata": {"name": "lock-tfstate-default-app", "annotations": {"app.terraform.io/lock-info": %q}}, "spec": {"holderIdentity": %q}}`,
				lock, somebody.ID))
			s.backend(config(namespace, "app"))
			s.record("init")
		}},
		"bad-suffix": {means(wording.BadBackendSettings), func(s *session) {
			s.skipOldest()
			if s.binary.Product == "opentofu" {
				s.Skip("it allows any suffix")
			}
			s.backend(config(server.Namespace(s), "app-1"))
			s.record("init")
		}},
	}
}

func hostedScenarios(*testing.T) map[string]scenario {
	use := func(s *session, workspaces string, workspace hcpserver.Workspace) {
		server := hcpserver.Start(s)
		server.Put("prod", workspace)
		s.env = append(s.env, "SSL_CERT_FILE="+server.CertificateFile, "TF_CLOUD_HOSTNAME="+server.Host, "TF_CLOUD_ORGANIZATION="+hcpserver.Organization)
		s.write("main.tf", fmt.Sprintf("terraform {\n  cloud {\n    token = %q\n    workspaces { %s }\n  }\n}\n", hcpserver.Token, workspaces))
	}
	return map[string]scenario{
		"lock-held": {means(wording.LockHeld, wording.LockNotAcquired), func(s *session) {
			use(s, `name = "prod"`, hcpserver.Workspace{Execution: "local", Locked: true})
			s.do("init")
			s.record("plan")
		}},
		"wrong-workspace": {means(wording.BadBackendSettings), func(s *session) {
			use(s, "", hcpserver.Workspace{})
			s.record("init")
			use(s, `tags = ["app"]`, hcpserver.Workspace{Execution: "local"})
			s.env = append(s.env, "TF_WORKSPACE=prod")
			s.record("init")
		}},
	}
}
