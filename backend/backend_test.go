package backend_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/backend"
)

// States are stored under these names. The digests are from Python's hashlib.
func TestNameIsFrozen(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "x4oymiquy7qobjgx3",
		"default":                     "default-xg6uo5qoodfuh2ezp",
		"team-a/db":                   "team-a-db-x7nuwwsdclcmq724m",
		"App.tfstate-1":               "app-tfstate-1-xv2j7hpyzyrjl4gff",
		"状態":                          "xodrzqwjhty66cjwl",
		"abcdefghijklmnopqrstuvw xyz": "abcdefghijklmnopqrstuvw-xpujdntcfi4a6sgca",
	} {
		assert.Equal(t, want, backend.Name(text))
	}
}

func TestNamesAreLegalEverywhereAndDistinct(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("aA1-._/ é\x00")
	texts := map[string]string{}
	for range 5000 {
		text := make([]rune, random.IntN(80))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		name := backend.Name(string(text))
		require.Regexp(t, `^([a-z0-9]+-)*x[a-z2-7]{16}$`, name)
		require.LessOrEqual(t, len(name), 42)
		if other, taken := texts[name]; taken {
			require.Equal(t, other, string(text))
		}
		texts[name] = string(text)
	}
}

func TestConstructors(t *testing.T) {
	type settings = map[string]any
	const gitLab = "https://git.example.com/api/v4/projects/group%2Fproject/terraform/state/a%2Fb%3F-{workspace}"
	for _, test := range []struct {
		got  backend.Config
		kind string
		want settings
	}{
		{backend.Local(""), "local", settings{}},
		{backend.HTTP(backend.HTTPSettings{Address: "a", LockAddress: "l"}), "http", settings{"address": "a", "lock_address": "l", "unlock_address": "l"}},
		{
			backend.GitLab(backend.GitLabSettings{URL: "https://git.example.com/", Project: "group/project", Name: "a/b?-{workspace}", Token: "t"}),
			"http", settings{
				"address": gitLab, "lock_address": gitLab + "/lock", "unlock_address": gitLab + "/lock",
				"lock_method": "POST", "unlock_method": "DELETE", "username": "gitlab-ci-token", "password": "t",
			},
		},
		{backend.Kubernetes("ns"), "kubernetes", settings{"namespace": "ns", "secret_suffix": "{id}"}},
		{backend.S3(backend.S3Settings{Bucket: "b", LockFile: true}), "s3", settings{"bucket": "b", "key": "{id}.tfstate", "use_lockfile": true}},
		{backend.Postgres("host=db", ""), "pg", settings{"conn_str": "host=db", "schema_name": "{id}"}},
		{backend.Consul(backend.ConsulSettings{Address: "https://c:8501"}), "consul", settings{"address": "c:8501", "scheme": "https", "path": "tfsafe/{id}"}},
		{backend.Consul(backend.ConsulSettings{Address: "c:8500", Path: "p"}), "consul", settings{"address": "c:8500", "path": "p"}},
		{
			backend.AzureRM(backend.AzureRMSettings{StorageAccount: "s", Container: "c", SASToken: "t"}),
			"azurerm", settings{"storage_account_name": "s", "container_name": "c", "key": "{id}.tfstate", "sas_token": "t"},
		},
		{backend.GCS(backend.GCSSettings{Bucket: "b"}), "gcs", settings{"bucket": "b", "prefix": "{id}"}},
	} {
		assert.Equal(t, test.kind, test.got.Type)
		assert.Equal(t, test.want, test.got.Settings)
	}
}

func TestWithLeavesTheOriginal(t *testing.T) {
	original := backend.Local("a")
	assert.Equal(t, "b", original.With("path", "b").Settings["path"])
	assert.Equal(t, "a", original.Settings["path"])
}

func TestPrintingShowsNoValue(t *testing.T) {
	config := backend.Postgres("password=hunter2", "")
	var printed strings.Builder
	fmt.Fprintf(&printed, "%v %+v %#v %s %v", config, config, config, &config, struct{ Backend backend.Config }{config})
	slog.New(slog.NewJSONHandler(&printed, nil)).Info("deploying", "backend", config)
	assert.Equal(t, 6, strings.Count(printed.String(), "conn_str"))
	assert.NotContains(t, printed.String(), "hunter2")
}
