package kubestate

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

type settings = map[string]any

// cluster serves handle over TLS, and returns its certificate and key as PEM.
func cluster(t *testing.T, handle http.HandlerFunc) (host, certificate, key string) {
	server := httptest.NewUnstartedServer(handle)
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func connect(t *testing.T, dir string, given settings, env map[string]string) (*Client, error) {
	at, err := location.Resolve(location.Request{Type: "kubernetes", Block: settings{"secret_suffix": "app"}, Settings: given, Env: env})
	require.NoError(t, err)
	return New(t.Context(), Config{Location: at, Env: env, Dir: dir, serviceAccountDir: dir})
}

func TestEachWayToLogIn(t *testing.T) {
	host, ca, key := cluster(t, func(w http.ResponseWriter, request *http.Request) {
		login := request.Header.Get("Authorization")
		if len(request.TLS.PeerCertificates) > 0 {
			login = "certificate"
		}
		fmt.Fprintf(w, `{"spec": {"holderIdentity": %q}}`, login)
	})
	address, _ := url.Parse(host)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	dir := testenv.Dir(t, map[string]string{
		"token": "pod\n", "ca.crt": ca, "kube/ca.pem": ca, "kube/key.pem": key, "kube/token": "file\n",
		"first.json": `{"current-context": "certificate", "users": [{"name": "token", "user": {"token": "first"}}]}`,
		"kube/login": "#!/bin/sh\n" + `case $KUBERNETES_EXEC_INFO in *ExecCredential*) echo "{\"status\": {\"token\": \"$1-$SECOND\"}}"; esac`,
		"broken":     "users: [token: a-secret",
		"kube/config": "\ufeff" + strings.ReplaceAll(fmt.Sprintf(`current-context: token
contexts:
- {name: token, context: {cluster: main, user: token}}
- {name: certificate, context: {cluster: main, user: certificate}}
clusters:
- {name: main, cluster: {server: %q, certificate-authority: ca.pem}}
users:
- {name: token, user: {token: inline}}
- {name: file, user: {tokenFile: token}}
- {name: certificate, user: {client-certificate-data: %s, client-key: key.pem}}
- {name: plugin, user: {exec: {command: ./login, args: [first], env: [{name: SECOND, value: second}]}}}
- {name: lost-plugin, user: {exec: {command: no-such-login}}}
- {name: provider, user: {auth-provider: {name: oidc}}}
`, host, encode(ca)), "\n", "\r\n"),
	})
	pod := map[string]string{"KUBERNETES_SERVICE_HOST": address.Hostname(), "KUBERNETES_SERVICE_PORT": address.Port()}
	for _, test := range []struct {
		want  string
		given settings
		env   map[string]string
	}{
		{"Bearer pod", nil, pod},
		{"Bearer inline", settings{"config_path": "kube/config"}, pod},
		{"Bearer inline", nil, map[string]string{"KUBE_CONFIG_PATH": "~/kube/config", "HOME": dir}},
		{"Bearer file", settings{"config_path": "kube/config", "config_context_auth_info": "file"}, nil},
		{"Bearer given", settings{"config_path": "kube/config", "token": "given"}, nil},
		{"Bearer given", settings{"host": host, "token": "given", "cluster_ca_certificate": ca}, nil},
		{"certificate", settings{"host": address.Host, "insecure": true, "client_certificate": ca, "client_key": key}, nil},
		{"certificate", settings{"config_paths": []any{"missing", "first.json", "kube/config"}}, nil},
		{"Bearer first", settings{"config_paths": []any{"first.json", "kube/config"}, "config_context": "token"}, nil},
	} {
		client, err := connect(t, dir, test.given, test.env)
		require.NoError(t, err, test.given)
		lock, err := client.lock(t.Context(), "default")
		require.NoError(t, err, test.given)
		assert.Equal(t, test.want, lock.ID, test.given)
	}

	for _, given := range []settings{
		nil, {"in_cluster_config": true}, {"config_path": "missing"}, {"config_path": "broken"}, {"config_path": "kube/config", "config_context": "typo"},
	} {
		_, err := connect(t, dir, given, nil)
		require.ErrorIs(t, err, fault.Invalid, given)
		assert.NotContains(t, err.Error(), "a-secret")
	}
	for _, user := range []string{"lost-plugin", "provider"} {
		_, err := connect(t, dir, settings{"config_path": "kube/config", "config_context_auth_info": user}, nil)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		if user == "lost-plugin" {
			assert.ErrorContains(t, err, "run it yourself")
			assert.NotContains(t, err.Error(), errors.ErrUnsupported.Error())
		}
	}
	t.Run("plugins", func(t *testing.T) {
		testenv.Unix(t)
		for want, given := range map[string]settings{
			"Bearer first-second": {"config_path": "kube/config", "config_context_auth_info": "plugin"},
			"Bearer given":        {"config_path": "kube/config", "config_context_auth_info": "plugin", "token": "given"},
			"Bearer a-b":          {"host": host, "insecure": true, "exec": settings{"command": "login", "args": []any{"a"}, "env": settings{"SECOND": "b"}}},
		} {
			client, err := connect(t, dir, given, map[string]string{"PATH": dir + "/kube"})
			require.NoError(t, err)
			lock, err := client.lock(t.Context(), "default")
			require.NoError(t, err)
			assert.Equal(t, want, lock.ID)
		}
	})

	untrusting, err := connect(t, dir, settings{"host": host}, nil)
	require.NoError(t, err)
	_, err = untrusting.lock(t.Context(), "default")
	assert.ErrorIs(t, err, fault.BackendUnreachable)
}

func TestAServerWithoutTLSGetsNoLoginFromTheKubeconfig(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(w, `{"spec": {"holderIdentity": %q}}`, request.Header.Get("Authorization"))
	}))
	t.Cleanup(server.Close)
	for _, host := range []string{server.URL, strings.TrimPrefix(server.URL, "http://")} {
		dir := testenv.Dir(t, map[string]string{"config": fmt.Sprintf(`current-context: proxy
contexts:
- {name: proxy, context: {cluster: proxy}}
clusters:
- {name: proxy, cluster: {server: %q, insecure-skip-tls-verify: true}}
users:
- {name: token, user: {token: inline}}
- {name: plugin, user: {exec: {command: no-such-login}}}
- {name: provider, user: {auth-provider: {name: oidc}}}
`, host)})
		for _, test := range []struct{ user, token, want string }{
			{user: "token"}, {user: "plugin"}, {user: "provider"}, {user: "token", token: "given", want: "Bearer given"},
		} {
			client, err := connect(t, dir, settings{"config_path": "config", "config_context_auth_info": test.user, "token": test.token}, nil)
			require.NoError(t, err, test)
			lock, err := client.lock(t.Context(), "default")
			require.NoError(t, err, test)
			assert.Equal(t, test.want, lock.ID, test)
		}
	}
}

func TestNoAdviceHidesAStateFromThoseWhoUseItsLabels(t *testing.T) {
	stored := func(outputs string) string {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		fmt.Fprintf(writer, `{"version": 4, "lineage": "l", "serial": 1, "outputs": {%s}}`, outputs)
		require.NoError(t, writer.Close())
		return base64.StdEncoding.EncodeToString(compressed.Bytes())
	}
	states := map[string]string{"tfstate-used-app": stored(`"a": {"value": "b", "type": "string"}`), "tfstate-empty-app": stored("")}
	host, ca, _ := cluster(t, func(w http.ResponseWriter, request *http.Request) {
		switch name := path.Base(request.URL.Path); {
		case name == "secrets":
			fmt.Fprint(w, `{}`)
		case states[name] != "":
			fmt.Fprintf(w, `{"data": {"tfstate": %q}, "metadata": {"name": %q, "labels": {"env": "prod"}}}`, states[name], name)
		default:
			http.Error(w, `{"reason": "NotFound"}`, http.StatusNotFound)
		}
	})
	obstacle := func(workspace string, labels settings) string {
		client, err := connect(t, "", settings{"host": host, "cluster_ca_certificate": ca, "labels": labels}, nil)
		require.NoError(t, err)
		survey, err := client.Survey(t.Context(), workspace)
		require.NoError(t, err)
		require.ErrorIs(t, survey.Obstacle, fault.Invalid)
		return survey.Obstacle.Error()
	}
	assert.Regexp(t, "kubectl .* app=shop", obstacle("used", settings{"env": "prod", "app": "shop"}))
	assert.Regexp(t, "kubectl .* env=staging", obstacle("empty", settings{"env": "staging"}))

	conflict := obstacle("used", settings{"env": "staging", "app": "shop"})
	assert.Contains(t, conflict, "Leave env out")
	assert.NotContains(t, conflict, "kubectl")
}

func TestDeleteGoesFromTheLastPartAndStopsAtAChange(t *testing.T) {
	deleted := make(chan string, 10)
	host, ca, _ := cluster(t, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		assert.JSONEq(t, `{"preconditions": {"resourceVersion": "7"}}`, string(body))
		if deleted <- path.Base(request.URL.Path); len(deleted) == 3 {
			http.Error(w, `{"reason": "Conflict"}`, http.StatusConflict)
		}
	})
	client, err := connect(t, "", settings{"host": host, "cluster_ca_certificate": ca}, nil)
	require.NoError(t, err)
	record := Record{Lock: Lock{lease: metadata{Name: "lock-s", ResourceVersion: "7"}}}
	for _, name := range []string{"s", "s-part-10", "s-part-9"} {
		record.secrets = append(record.secrets, metadata{Name: name, ResourceVersion: "7"})
	}
	assert.ErrorIs(t, client.Delete(t.Context(), record), fault.StateLocked)
	require.Len(t, deleted, 3)
	assert.Equal(t, []string{"lock-s", "s-part-10", "s-part-9"}, []string{<-deleted, <-deleted, <-deleted})
}

func TestAnotherServersNotFoundIsNoFreeLock(t *testing.T) {
	host, ca, _ := cluster(t, http.NotFound)
	client, err := connect(t, "", settings{"host": host, "cluster_ca_certificate": ca}, nil)
	require.NoError(t, err)
	_, err = client.Record(t.Context(), "default")
	assert.ErrorIs(t, err, fault.BackendUnreachable)
}
