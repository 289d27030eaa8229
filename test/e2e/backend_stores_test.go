//go:build unix

package e2e_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

// stateStore is an empty place for one state and its workspaces, in a real backend.
type stateStore struct {
	config backend.Config
	// renamed leads to the same state by other settings, where any can, and rotated changes the
	// password first, where there is one.
	renamed backend.Config
	rotated func() backend.Config
	// wrongLogin is the zero value where there is no login.
	wrongLogin backend.Config
	// records lists all that is stored, and lose deletes the default workspace's state.
	records func() []string
	lose    func()
	// content returns what a record holds, if that is a state.
	content func(record string) string
	// edits are settings to change or add, one at a time. The first is the likeliest to do harm.
	edits []setting
	// env leads Terraform to the server.
	env map[string]string

	noWorkspaces, noLocks bool
	// hidesHolder is set where the lock's ID is not told, and lockEnds where a lock
	// ends with its holder.
	hidesHolder, lockEnds bool
	// keepsDefault is set where the default workspace's record cannot be deleted.
	keepsDefault bool
	// madeByInit is the record of the default workspace, where init makes one that stays.
	madeByInit []string
}

type setting struct {
	name  string
	value any
}

type newStateStore func(t *testing.T, binary testenv.Binary) stateStore

// stateServer is a running backend.
type stateServer struct {
	open newStateStore
	// stop is nil if there is no process.
	stop func()
	// special are cases beyond the contract, which share the server to save its start.
	special map[string]func(*testing.T)
}

var stateServers = map[string]func(*testing.T) stateServer{
	"local": localStores, "gitlab": gitLabStores, "pg": postgresStores, "consul": consulStores, "s3": s3Stores, "kubernetes": kubernetesStores,
	"s3-dynamodb": dynamoDBStores, "azurerm": azureStores, "gcs": gcsStores,
}

func byHostName(address string) string { return strings.Replace(address, "127.0.0.1", "localhost", 1) }

func uniqueName() string { return "n" + strings.ToLower(rand.Text()) }

func localStores(*testing.T) stateServer {
	open := func(t *testing.T, _ testenv.Binary) stateStore {
		dir := t.TempDir()
		path, link := filepath.Join(dir, "app.tfstate"), filepath.Join(t.TempDir(), "link")
		require.NoError(t, os.Symlink(dir, link))
		return stateStore{
			config: backend.Local(path), renamed: backend.Local(filepath.Join(link, "app.tfstate")), lockEnds: true,
			lose:  func() { require.NoError(t, os.Remove(path)) },
			edits: []setting{{"path", path + ".backup"}, {"path", path + "2"}, {"workspace_dir", dir}},
			content: func(record string) string {
				content, _ := os.ReadFile(filepath.Join(dir, record)) // A directory holds nothing.
				return string(content)
			},
			records: func() (names []string) {
				require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
					names = append(names, name)
					return err
				}))
				return names[1:]
			},
		}
	}
	return stateServer{open: open}
}

func gitLabStores(*testing.T) stateServer {
	open := func(t *testing.T, _ testenv.Binary) stateStore {
		server, config := et.GitLab(t)
		renamed := backend.GitLab(backend.GitLabSettings{
			URL: byHostName(server.URL), Project: "group/project", Name: et.StateName, Username: "ci", Token: "first-token",
		})
		return stateStore{
			config: config, renamed: renamed, wrongLogin: config.With("password", "wrong-token"), noWorkspaces: true,
			content: func(record string) string { return string(server.State(record)) },
			edits: []setting{
				{"unlock_address", config.Settings["address"]}, {"lock_address", config.Settings["address"]}, {"address", config.Settings["lock_address"]},
				{"update_method", "PUT"}, {"lock_method", "DELETE"}, {"username", "other"}, {"skip_cert_verification", true},
			},
			records: server.Names, lose: func() { server.SetState(et.StateName, nil) },
			rotated: func() backend.Config {
				server.SetToken("second-token")
				return config.With("password", "second-token")
			},
		}
	}
	return stateServer{open: open}
}

// postgresStores gives each a database, as the lock on a state that has no row yet
// covers all of one.
func postgresStores(t *testing.T) stateServer {
	server := testservers.StartPostgres(t)
	open := func(t *testing.T, _ testenv.Binary) stateStore {
		name, schema := uniqueName(), backend.Name("an ID")
		server.SQL(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD 'first-password'", name))
		server.SQL(t, fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", name))
		url := func(password string) string {
			return strings.Replace(server.URLFor(name, password), "/postgres?", "/"+name+"?", 1)
		}
		inside := *server
		inside.URL = strings.Replace(server.URL, "/postgres?", "/"+name+"?", 1)
		_, port, _ := strings.Cut(server.Address, ":")
		return stateStore{
			config:      backend.Postgres(url("first-password"), schema),
			renamed:     backend.Postgres(fmt.Sprintf("host=localhost port=%s dbname=%s user=%[2]s password=first-password sslmode=disable", port, name), schema),
			wrongLogin:  backend.Postgres(url("wrong-password"), schema),
			hidesHolder: true, lockEnds: true, keepsDefault: true,
			records: func() []string {
				return strings.Fields(inside.SQL(t, fmt.Sprintf("SELECT name FROM %q.states", schema)))
			},
			content: func(record string) string {
				return inside.SQL(t, fmt.Sprintf("SELECT data FROM %q.states WHERE name = '%s'", schema, record))
			},
			edits: []setting{{"schema_name", "other"}, {"skip_schema_creation", true}, {"skip_table_creation", true}, {"skip_index_creation", true}},
			lose:  func() { inside.SQL(t, fmt.Sprintf("DELETE FROM %q.states", schema)) },
			rotated: func() backend.Config {
				server.SQL(t, fmt.Sprintf("ALTER ROLE %s PASSWORD 'second p@ss/word'", name))
				return backend.Postgres(url("second p@ss/word"), schema)
			},
		}
	}
	return stateServer{open: open, stop: server.Stop}
}

func consulStores(t *testing.T) stateServer {
	server := testservers.StartConsul(t)
	open := func(t *testing.T, _ testenv.Binary) stateStore {
		path := "tfsafe/" + uniqueName()
		config := backend.Consul(backend.ConsulSettings{Address: "http://" + server.Address, Path: path, Token: "first-token"})
		return stateStore{
			config: config, renamed: config.With("address", byHostName(server.Address)), keepsDefault: true,
			rotated: func() backend.Config { return config.With("access_token", "second-token") },
			content: func(record string) string { return server.Get(t, record) },
			edits:   []setting{{"gzip", true}, {"lock", false}, {"path", path + "/below"}, {"datacenter", "dc1"}},
			records: func() []string { return server.Keys(t, path) }, lose: func() { server.Delete(t, path) },
		}
	}
	return stateServer{open: open, stop: server.Stop, special: map[string]func(*testing.T){
		"a listing that is filtered": func(t *testing.T) { filteredListing(t, server) },
	}}
}

func s3Config(server *testservers.S3, endpoint, bucket string, lockFile bool) backend.Config {
	return backend.S3(backend.S3Settings{
		Bucket: bucket, Key: "app.tfstate", Endpoint: endpoint, LockFile: lockFile, AccessKey: server.AccessKey, SecretKey: server.SecretKey,
	}).With("max_retries", 1)
}

func s3Stores(t *testing.T) stateServer {
	server := testservers.StartS3(t)
	open := func(t *testing.T, binary testenv.Binary) stateStore {
		bucket, lockFile := server.Bucket(t), !slices.Contains([]string{"1.5.7", "1.9.8", "1.9.1"}, binary.Version) // use_lockfile came with 1.10
		config := s3Config(server, server.Endpoint, bucket, lockFile)
		return stateStore{
			config: config, renamed: s3Config(server, byHostName(server.Endpoint), bucket, lockFile),
			wrongLogin: config.With("secret_key", "wrong-secret-key"), noLocks: !lockFile, keepsDefault: true,
			content: func(record string) string { return server.Get(t, bucket, record) },
			edits: []setting{
				{"workspace_key_prefix", "other"}, {"key", "env:/blue/app.tfstate"}, {"key", "app"}, {"encrypt", true}, {"acl", "private"},
				{"use_lockfile", !lockFile}, {"region", "eu-west-1"},
			},
			records: func() []string { return server.Keys(t, bucket) }, lose: func() { server.Delete(t, bucket, "app.tfstate") },
		}
	}
	return stateServer{open: open, stop: server.Stop, special: s3Cases(server)}
}

func kubernetesStores(t *testing.T) stateServer {
	server := testservers.StartKubernetes(t)
	open := func(t *testing.T, _ testenv.Binary) stateStore {
		namespace := server.Namespace(t)
		config := backend.Kubernetes(namespace).With("config_path", server.Kubeconfig).With("secret_suffix", "app")
		return stateStore{
			config: config, renamed: config.With("host", server.Host), wrongLogin: config.With("token", "wrong-token"),
			records: func() []string { return slices.Concat(server.Secrets(t, namespace), server.Leases(t, namespace)) },
			content: func(record string) string {
				if strings.HasPrefix(record, "lock-") {
					return ""
				}
				var secret struct{ Data struct{ Tfstate string } }
				require.NoError(t, json.Unmarshal(server.Do(t, http.MethodGet, "/api/v1/namespaces/"+namespace+"/secrets/"+record, ""), &secret))
				return secret.Data.Tfstate
			},
			edits: []setting{
				{"labels", map[string]any{"team": "blue"}}, {"labels", map[string]any{"app.kubernetes.io/managed-by": "us"}},
				{"labels", map[string]any{"tfstateWorkspace": "blue"}}, {"secret_suffix", "other"}, {"config_context", "test"},
			},
			lose: func() {
				server.Do(t, http.MethodDelete, "/api/v1/namespaces/"+namespace+"/secrets/tfstate-default-app", "")
			},
			rotated: func() backend.Config {
				grantBackendRole(t, server, namespace)
				return config.With("token", server.UserToken)
			},
		}
	}
	return stateServer{open: open, stop: server.Stop, special: kubernetesCases(server)}
}

// grantBackendRole gives the server's user just the role that the manual names.
func grantBackendRole(t *testing.T, server *testservers.Kubernetes, namespace string) {
	api := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + namespace
	server.Do(t, http.MethodPost, api+"/roles", `{"metadata": {"name": "state"}, "rules": [
		{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "create", "update", "delete"]},
		{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update", "delete"]}]}`)
	server.Do(t, http.MethodPost, api+"/rolebindings", `{"metadata": {"name": "state"}, "subjects": [{"kind": "User", "name": "user"}],
		"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "state"}}`)
}
