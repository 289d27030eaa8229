package location_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
)

func TestEachTerraformGetsTheS3SettingsThatItKnows(t *testing.T) {
	config := backend.S3(backend.S3Settings{Bucket: "b", Endpoint: "https://ceph.test"})
	for version, c := range map[string]struct {
		request request
		has     []string
	}{
		"1.5.7": {request{OldS3: true}, []string{"endpoint"}},
		"1.6.0": {request{NoS3SkipAccount: true, NoS3SkipChecksum: true}, []string{"endpoints"}},
		"1.6.2": {request{NoS3SkipChecksum: true}, []string{"endpoints", "skip_requesting_account_id"}},
		"1.6.3": {request{}, []string{"endpoints", "skip_requesting_account_id", "skip_s3_checksum"}},
	} {
		c.request.Type, c.request.Settings, c.request.ID = config.Type, config.Settings, "a"
		l := resolve(t, c.request)
		for _, name := range []string{"endpoint", "endpoints", "skip_requesting_account_id", "skip_s3_checksum"} {
			assert.Equal(t, slices.Contains(c.has, name), l.Settings[name] != nil, "%s on %s", name, version)
		}
		bare := settings{"bucket": "b", "key": "{id}.tfstate", "endpoints": config.Settings["endpoints"]}
		assert.Equal(t, resolve(t, request{Type: "s3", Settings: bare, ID: "a"}).Identity, l.Identity, version)
	}
}

func TestAzureSaysWhatIsMissing(t *testing.T) {
	account := backend.AzureRM(backend.AzureRMSettings{StorageAccount: "s", Container: "c"})
	for name, c := range map[string]struct {
		request request
		missing string
	}{
		"nothing":           {request{Settings: backend.AzureRM(backend.AzureRMSettings{}).Settings}, "storage_account_name and container_name and a way"},
		"no way in":         {request{Settings: account.Settings}, "needs a way into the storage account (resource_group_name"},
		"Entra ID off":      {request{Settings: account.With("use_azuread_auth", false).Settings, Env: env{"ARM_USE_AZUREAD": "true"}}, "a way"},
		"Entra ID":          {request{Settings: account.With("use_azuread_auth", true).Settings}, ""},
		"Entra ID variable": {request{Settings: account.Settings, Env: env{"ARM_USE_AZUREAD": "1"}}, ""},
		"key variable":      {request{Settings: account.Settings, Env: env{"ARM_ACCESS_KEY": "k"}}, ""},
		"token":             {request{Settings: account.With("sas_token", "t").Settings}, ""},
		"group in a block":  {request{Settings: account.Settings, Block: settings{"resource_group_name": "g"}}, ""},
		"computed block":    {request{Computed: true}, ""},
	} {
		c.request.Type = "azurerm"
		_, err := location.Resolve(c.request)
		if c.missing == "" {
			assert.NoError(t, err, name)
			continue
		}
		require.ErrorIs(t, err, fault.Invalid, name)
		assert.ErrorContains(t, err, c.missing, name)
	}
}

func TestNoEndpointIsDroppedForAnOldTerraform(t *testing.T) {
	given := settings{"s3": "http://a", "dynamodb": "http://b", "iam": "http://c", "sts": "http://d", "sso": nil}
	for _, endpoints := range []any{given, []any{given}} {
		l := resolve(t, request{Type: "s3", OldS3: true, Settings: settings{"endpoints": endpoints}})
		assert.Equal(t, settings{"endpoint": "http://a", "dynamodb_endpoint": "http://b", "iam_endpoint": "http://c", "sts_endpoint": "http://d"}, l.Settings)
	}
	for _, refused := range []settings{{"endpoints": settings{"sso": "http://e"}}, {"endpoints": given, "dynamodb_endpoint": "http://other"}} {
		_, err := location.Resolve(request{Type: "s3", OldS3: true, Settings: refused})
		assert.ErrorIs(t, err, fault.Invalid, refused)
	}
}

func TestEachLockHasACommandThatRemovesIt(t *testing.T) {
	for want, r := range map[string]request{
		`gcloud storage rm 'gs://b/p/blue.tflock'`: {Type: "gcs", Settings: settings{"bucket": "b", "prefix": "p/"}},
		`aws s3api delete-object --bucket b --key 'blue/it'\''s.tflock' --endpoint-url 'http://store'`: {Type: "s3", Settings: settings{
			"bucket": "b", "key": "it's", "workspace_key_prefix": "", "use_lockfile": true, "endpoint": "http://user:secret@store",
		}},
		`aws dynamodb delete-item --table-name t --key '{"LockID":{"S":"b/env:/blue/k"}}' --region r --profile 'p'`: {Type: "s3", Settings: settings{
			"bucket": "b", "key": "k", "dynamodb_table": "t", "region": "r", "profile": "p",
		}},
	} {
		assert.Equal(t, "run: "+want, resolve(t, r).LockRemoval("blue"))
	}
}

func TestNoRequestForAnHTTPLockMayEraseTheState(t *testing.T) {
	const state, lock = "https://host/state", "https://host/state/lock"
	for _, c := range []struct {
		given   settings
		refused bool
	}{
		{settings{"lock_address": state, "unlock_address": state}, false},
		{settings{"lock_address": lock, "lock_method": "POST", "unlock_address": lock, "unlock_method": "DELETE"}, false},
		{settings{"lock_address": state, "lock_method": "POST", "update_method": "PUT"}, false},
		{settings{"unlock_address": state, "unlock_method": "DELETE"}, false},
		{settings{"lock_address": state + "?lock", "lock_method": "POST"}, false},
		{settings{"lock_address": "https://host:8443/state", "lock_method": "POST"}, false},
		{settings{"lock_address": "https://HOST:443/state", "lock_method": "POST"}, true},
		{settings{"lock_address": lock, "unlock_address": "https://user:secret@host/state", "unlock_method": "DELETE"}, true},
		{settings{"lock_address": state + "/", "lock_method": "POST"}, true},
		{settings{"lock_address": state, "lock_method": "PUT", "update_method": "PUT"}, true},
		{settings{"lock_address": lock, "unlock_address": state, "unlock_method": "DELETE"}, true},
	} {
		_, err := location.Resolve(request{Type: "http", Block: settings{"address": state}, Settings: c.given})
		assert.Equal(t, c.refused, errors.Is(err, fault.Invalid), c.given)
	}
}
