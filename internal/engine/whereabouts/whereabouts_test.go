package whereabouts

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/redact"
)

type (
	env      = map[string]string
	settings = map[string]any
)

// call is all that one provider gets.
type call struct {
	settings                settings
	inherited, given, files env
}

func (c call) digest(t *testing.T, provider string) string {
	clean := func(text string) string { return redact.New([]string{"hidden-a", "hidden-b"}).Text(text) }
	s := Surroundings{Env: env{}, Given: c.given, CredentialFiles: map[string][]byte{}, Clean: clean}
	maps.Copy(s.Env, c.inherited)
	maps.Copy(s.Env, c.given)
	for name, content := range c.files {
		s.CredentialFiles[name] = []byte(content)
		s.Env[name] = filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(s.Env[name], []byte(content), 0o600))
	}
	return s.Digest("example.com/a/"+provider, c.settings)
}

func kubeconfig(current, token string) env {
	return env{"KUBE_CONFIG_PATH": fmt.Sprintf(`{current-context: %s, users: [{name: u, user: {token: %s}}],
  contexts: [{name: a, context: {cluster: a, user: u}}, {name: b, context: {cluster: b, user: u}}],
  clusters: [{name: a, cluster: {server: "https://a.test"}}, {name: b, cluster: {server: "https://b.test"}}]}`, current, token)}
}

func assumed(arn string) call {
	return call{settings: settings{"assume_role": settings{"role_arn": arn, "session_name": arn}}}
}

func keyFile(project, key string) call {
	return call{files: env{"GOOGLE_APPLICATION_CREDENTIALS": fmt.Sprintf(`{"project_id": %q, "private_key": %q}`, project, key)}}
}

type pair struct {
	provider      string
	before, after call
}

func TestAnotherPlaceHasAnotherDigest(t *testing.T) {
	for name, p := range map[string]pair{
		"a setting":              {"aws", call{settings: settings{"region": "a"}}, call{settings: settings{"region": "b"}}},
		"a setting that is lost": {"aws", call{settings: settings{"region": "a"}}, call{}},
		"an inherited region":    {"aws", call{inherited: env{"AWS_DEFAULT_REGION": "a"}}, call{inherited: env{"AWS_DEFAULT_REGION": "b"}}},
		"a region from a Secret": {"aws", call{given: env{"AWS_REGION": "hidden-a"}}, call{given: env{"AWS_REGION": "hidden-b"}}},
		"a subscription":         {"azurerm", call{inherited: env{"ARM_SUBSCRIPTION_ID": "a"}}, call{inherited: env{"ARM_SUBSCRIPTION_ID": "b"}}},
		"any given variable":     {"my-cloud", call{given: env{"MY_CLOUD_STAGE": "a"}}, call{given: env{"MY_CLOUD_STAGE": "b"}}},
		"another account's role": {"aws", assumed("arn:aws:iam::1:role/a"), assumed("arn:aws:iam::2:role/a")},
		"a key file's project":   {"google", keyFile("a", "k"), keyFile("b", "k")},
		"the current context":    {"kubernetes", call{files: kubeconfig("a", "t")}, call{files: kubeconfig("b", "t")}},
		"helm's context": {"helm", call{files: kubeconfig("a", "t")},
			call{files: kubeconfig("a", "t"), settings: settings{"kubernetes": []any{settings{"config_context": "b"}}}}},
	} {
		assert.NotEqual(t, p.before.digest(t, p.provider), p.after.digest(t, p.provider), name)
	}
}

func TestALoginOrAMachineChangesNoDigest(t *testing.T) {
	login := func(text string) call {
		return call{
			settings: settings{
				"access_key": text, "secret_key": text, "username": text, "client_id": text, "token_file": text,
				"default_tags": settings{"tags": settings{"build": text}}, "url": "https://u:" + text + "@host.test",
			},
			given:     env{"AWS_ACCESS_KEY_ID": text, "AWS_SESSION_TOKEN": text, "AWS_WEB_IDENTITY_TOKEN_FILE": text, "BUILD": text},
			inherited: env{"AWS_EXECUTION_ENV": text, "HOME": text},
		}
	}
	for name, p := range map[string]pair{
		"a secret":                     {"aws", call{settings: settings{"dsn": "hidden-a"}}, call{settings: settings{"dsn": "hidden-b"}}},
		"a login":                      {"aws", login("first"), login("second")},
		"another provider's variable":  {"aws", call{given: env{"ARM_SUBSCRIPTION_ID": "a"}}, call{}},
		"a variable that is outranked": {"aws", call{settings: settings{"region": "a"}, inherited: env{"AWS_REGION": "b"}}, call{given: env{"AWS_REGION": "a"}}},
		"a role of the same account":   {"aws", assumed("arn:aws:iam::1:role/a"), assumed("arn:aws:iam::1:role/b")},
		"a key file's key":             {"google", keyFile("a", "k"), keyFile("a", "l")},
		"a kubeconfig's token":         {"kubernetes", call{files: kubeconfig("a", "t")}, call{files: kubeconfig("a", "u")}},
		"another way to the cluster":   {"kubernetes", call{files: kubeconfig("a", "t")}, call{settings: settings{"host": "https://a.test", "token": "t"}}},
	} {
		assert.Equal(t, p.before.digest(t, p.provider), p.after.digest(t, p.provider), name)
	}
}

func TestASecretFileThatASettingNamesCountsByItsPlaces(t *testing.T) {
	digest := func(setting, project, key string) string {
		content := fmt.Appendf(nil, `{"project_id": %q, "private_key": %q}`, project, key)
		s := Surroundings{SecretFiles: map[string][]byte{"gcp.json": content}, Clean: func(text string) string { return text }}
		return s.Digest("example.com/a/google", settings{"credentials": setting})
	}
	assert.Equal(t, digest("./gcp.json", "a", "one"), digest("./gcp.json", "a", "two"))
	assert.NotEqual(t, digest("./gcp.json", "a", "one"), digest("./gcp.json", "b", "one"))
	assert.Equal(t, digest("other.json", "a", "one"), digest("other.json", "b", "one"))
}
