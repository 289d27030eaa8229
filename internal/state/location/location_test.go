package location_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
)

type (
	settings = map[string]any
	env      = map[string]string
	request  = location.Request
)

func resolve(t *testing.T, r request) *location.Location {
	t.Helper()
	l, err := location.Resolve(r)
	require.NoError(t, err)
	return l
}

func TestIdentityFollowsThePlaceAndNotTheLogin(t *testing.T) {
	for _, test := range []struct {
		kind                    string
		base, relogin, relocate settings
	}{
		{"http", settings{"address": "https://u:p@H/s/?private_token=1"}, settings{"address": "https://h/s?private_token=2", "password": "q"}, settings{"address": "https://h/s?name=2"}},
		{"pg", settings{"conn_str": "postgres://u:p@h/db?sslmode=disable"}, settings{"conn_str": "postgres://v:q@h/db"}, settings{"conn_str": "postgres://u:p@h/other"}},
		{"pg", settings{"conn_str": "host=h dbname=db password='a b'"}, settings{"conn_str": "password=c dbname = db host=h"}, settings{"table_name": "other"}},
		{"consul", settings{"path": "a"}, settings{"access_token": "t"}, settings{"datacenter": "b"}},
		{"kubernetes", settings{"secret_suffix": "a"}, settings{"token": "t"}, settings{"namespace": "b"}},
		{"s3", settings{"bucket": "a", "key": "k"}, settings{"secret_key": "s", "profile": "p"}, settings{"endpoints": settings{"s3": "https://e"}}},
		{"azurerm", settings{"storage_account_name": "s", "container_name": "b", "key": "k", "access_key": "a"}, settings{"sas_token": "t"}, settings{"container_name": "c"}},
		{"gcs", settings{"bucket": "a"}, settings{"credentials": "{}"}, settings{"prefix": "p"}},
		{"oss", settings{"bucket": "a"}, settings{"secret_key": "s"}, settings{"key": "k"}},
		{"cos", settings{"bucket": "a"}, settings{"secret_key": "s"}, settings{"key": "k"}},
		{"oci", settings{"bucket": "a"}, settings{"private_key": "s"}, settings{"namespace": "n"}},
		{"remote", settings{"workspaces": settings{"name": "m"}}, settings{"token": "t"}, settings{"organization": "b"}},
		{"cloud", settings{"workspaces": settings{"name": "m"}}, settings{"token": "t", "workspaces": []any{settings{"name": "m"}}}, settings{"workspaces": settings{"name": "n"}}},
		{"future", settings{"place": "a"}, settings{"api_key": "s"}, settings{"shelf": "b"}},
	} {
		identity := func(over settings) string {
			return resolve(t, request{Type: test.kind, Block: test.base, Settings: over}).Identity
		}
		assert.Equal(t, identity(nil), identity(test.relogin), "%s %v", test.kind, test.relogin)
		assert.NotEqual(t, identity(nil), identity(test.relocate), "%s %v", test.kind, test.relocate)
	}
	assert.Equal(t,
		resolve(t, request{Type: "http", Settings: settings{"address": "https://h/s"}}).Identity,
		resolve(t, request{Type: "http", Env: env{"TF_HTTP_ADDRESS": "https://h/s"}}).Identity)
}

func TestWorkspaces(t *testing.T) {
	own := resolve(t, request{Type: "http", ID: "a", Workspace: "eu/1", Settings: settings{"address": "https://h/{id}/{workspace}"}})
	assert.Equal(t, "https://h/"+backend.Name("a")+"/"+backend.Name("eu/1"), own.Settings["address"])
	assert.Equal(t, location.DefaultWorkspace, own.Workspace)
	assert.Equal(t, "Eu_1", resolve(t, request{Type: "future", Workspace: "Eu_1"}).Workspace)

	for want, requests := range map[fault.Reason][]request{
		fault.NoWorkspaces: {
			{Type: "http", Workspace: "w", Settings: settings{"address": "https://h"}},
			{Type: "http", Workspace: "w", Settings: settings{"address": "https://h", "lock_address": "https://h/{workspace}"}},
			{Type: "remote", Workspace: "w", Block: settings{"workspaces": settings{"name": "only"}}},
			{Type: "cloud", Workspace: "w", Block: settings{"workspaces": settings{"name": "only"}}},
		},
		fault.Invalid: {
			{Type: "local", Workspace: ".."}, {Type: "s3", Workspace: "a/b"}, {Type: "pg", Workspace: "-lock"}, {Type: "kubernetes", Workspace: "Eu_1"},
			{Type: "local", Computed: true},
		},
	} {
		for _, r := range requests {
			_, err := location.Resolve(r)
			assert.Equal(t, want, fault.Of(err), "%+v", r)
		}
	}
}

func TestNamingACloudWorkspaceTwiceIsTheSamePlace(t *testing.T) {
	block := settings{"workspaces": settings{"name": "prod"}}
	twice := resolve(t, request{Type: "cloud", Block: block, Workspace: "prod"})
	assert.Equal(t, twice.Identity, resolve(t, request{Type: "cloud", Block: block}).Identity)
	assert.Equal(t, twice.Identity, resolve(t, request{Type: "cloud", Workspace: "prod"}).Identity)
}

func TestInferredLocking(t *testing.T) {
	for want, requests := range map[backend.Support][]request{
		backend.Yes: {
			{Type: "pg"}, {Type: "consul"}, {Type: "gcs"}, {Type: "cloud", Workspace: "w"},
			{Type: "http", Env: env{"TF_HTTP_LOCK_ADDRESS": "https://h"}},
			{Type: "s3", Settings: settings{"use_lockfile": true}}, {Type: "s3", Settings: settings{"dynamodb_table": "t"}},
		},
		backend.No: {{Type: "http"}, {Type: "s3"}, {Type: "oss"}, {Type: "consul", Settings: settings{"lock": false}}},
		backend.Unknown: {
			{Type: "future"}, {Type: "http", Computed: true},
			{Type: "s3", Settings: settings{"use_lockfile": "true"}, Env: env{"AWS_ENDPOINT_URL_S3": "https://e"}},
		},
	} {
		for _, r := range requests {
			locking := resolve(t, r).Capabilities().Locking
			assert.Equal(t, want, locking.Support, "%+v", r)
			assert.False(t, locking.Seen)
		}
	}
}

func TestCredentialsStaySettingsAndAreSecrets(t *testing.T) {
	keys := settings{"bucket": "b", "access_key": "the-access-key", "secret_key": "the-secret-key"}
	s3 := resolve(t, request{Type: "s3", Settings: keys})
	assert.Equal(t, keys, s3.Settings)
	assert.Contains(t, s3.Secrets, "the-secret-key")

	cloud := resolve(t, request{Type: "cloud", Workspace: "prod", Settings: settings{"organization": "o", "token": "the-token"}, Env: env{"TF_CLOUD_HOSTNAME": "tfe.test"}})
	assert.NotContains(t, cloud.Settings, "token")
	assert.Equal(t, map[string]string{"tfe.test": "the-token"}, cloud.Tokens)
	assert.Contains(t, cloud.Secrets, "the-token")

	http := resolve(t, request{Type: "http", Settings: settings{
		"address": "https://u:the-password@h", "headers": settings{"Authorization": "Bearer the-token", "X-Stage": "production"},
	}})
	assert.Subset(t, http.Secrets, []string{"the-password", "the-token"})
	assert.NotContains(t, http.Secrets, "production")
}

func TestLocalStateStaysOutOfTheModule(t *testing.T) {
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "a.tfstate")
	for want, r := range map[string]request{
		filepath.Join(dir, "terraform.tfstate"):                 {},
		filepath.Join(dir, "own.tfstate"):                       {Block: settings{"path": "../own.tfstate"}},
		elsewhere:                                               {Settings: settings{"path": elsewhere}},
		filepath.Join(elsewhere+".d", "w", "terraform.tfstate"): {Settings: settings{"path": elsewhere}, Workspace: "w"},
	} {
		r.Type, r.StateDir = "local", dir
		assert.Equal(t, want, resolve(t, r).File)
	}
}

func TestAPodUsesItsAccountUnlessToldOtherwise(t *testing.T) {
	pod := env{"KUBERNETES_SERVICE_HOST": "cluster.example"}
	assert.Equal(t, true, resolve(t, request{Type: "kubernetes", Env: pod}).Settings["in_cluster_config"])
	assert.Nil(t, resolve(t, request{Type: "kubernetes", Env: pod, Settings: settings{"config_path": "c"}}).Settings["in_cluster_config"])
}
