package testservers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// Kubernetes is kube-apiserver on etcd, with RBAC and no controllers.
type Kubernetes struct {
	*process
	// Kubeconfig is the path of an administrator's file.
	Kubeconfig string
	// Host is the server's URL, and CA the PEM that vouches for it.
	Host, CA string
	// Token is the administrator's. UserToken is that of "user", who has no role.
	Token, UserToken string

	client *http.Client
}

// StartKubernetes returns a running API server.
func StartKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	etcd := startEtcd(t)
	s := &Kubernetes{Token: "admin-" + rand.Text(), UserToken: "user-" + rand.Text()}
	s.process = start(t, func(dir string) launch {
		port := freePorts(t, 1)[0]
		s.Host = "https://" + loopback + ":" + port
		testenv.WriteFiles(t, dir, map[string]string{
			"accounts.key": signingKey(t),
			"tokens.csv":   s.Token + ",admin,1,system:masters\n" + s.UserToken + ",user,2\n",
		})
		return launch{program: "kube-apiserver", ready: func() error { return s.ready(dir) }, args: []string{
			"--etcd-servers=" + etcd, "--bind-address=" + loopback, "--advertise-address=" + loopback, "--secure-port=" + port,
			"--cert-dir=" + dir, "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
			"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key", "--service-account-issuer=" + s.Host,
			"--service-cluster-ip-range=10.0.0.0/24", "--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount",
		}}
	})
	s.Kubeconfig = filepath.Join(testenv.Dir(t, map[string]string{"config": fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts:
- {name: test, context: {cluster: test, user: admin}}
clusters:
- {name: test, cluster: {server: %q, certificate-authority-data: %s}}
users:
- {name: admin, user: {token: %s}}
`, s.Host, base64.StdEncoding.EncodeToString([]byte(s.CA)), s.Token)}), "config")
	return s
}

func startEtcd(t testing.TB) (url string) {
	start(t, func(string) launch {
		ports := freePorts(t, 2)
		url = "http://" + loopback + ":" + ports[0]
		peer := "http://" + loopback + ":" + ports[1]
		return launch{
			program: "etcd",
			args: []string{
				"--data-dir=data", "--unsafe-no-fsync", "--listen-client-urls=" + url, "--advertise-client-urls=" + url,
				"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
			},
			ready: func() error {
				_, err := call(plainClient(), http.MethodGet, url+"/health", "", nil)
				return err
			},
		}
	})
	return url
}

func signingKey(t testing.TB) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

// ready trusts the certificate that the server makes for itself in dir.
func (s *Kubernetes) ready(dir string) error {
	ca, err := os.ReadFile(filepath.Join(dir, "apiserver.crt"))
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	s.CA, s.client = string(ca), plainClient()
	s.client.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	if _, err = s.call(http.MethodGet, "/readyz", ""); err == nil {
		_, err = s.call(http.MethodGet, "/api/v1/namespaces/default", "")
	}
	return err
}

func (s *Kubernetes) call(method, path, body string) ([]byte, error) {
	return call(s.client, method, s.Host+path, body, http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {"application/json"}})
}

// Do makes a request as the administrator, with a JSON body or none. It must succeed.
func (s *Kubernetes) Do(t testing.TB, method, path, body string) []byte {
	t.Helper()
	reply, err := s.call(method, path, body)
	require.NoError(t, err)
	return reply
}

// TryPatch applies a JSON Patch as the administrator, which may fail.
func (s *Kubernetes) TryPatch(path, patch string) error {
	_, err := call(s.client, http.MethodPatch, s.Host+path, patch, http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {"application/json-patch+json"}})
	return err
}

// Namespace creates a namespace, and returns its name.
func (s *Kubernetes) Namespace(t testing.TB) string {
	t.Helper()
	name := "ns-" + strings.ToLower(rand.Text())
	s.Do(t, http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q}}`, name))
	return name
}

// Secrets lists the names of a namespace's Secrets.
func (s *Kubernetes) Secrets(t testing.TB, namespace string) []string {
	t.Helper()
	return s.names(t, "/api/v1/namespaces/"+namespace+"/secrets")
}

// Leases lists the names of a namespace's Leases.
func (s *Kubernetes) Leases(t testing.TB, namespace string) []string {
	t.Helper()
	return s.names(t, "/apis/coordination.k8s.io/v1/namespaces/"+namespace+"/leases")
}

func (s *Kubernetes) names(t testing.TB, path string) (names []string) {
	var list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	require.NoError(t, json.Unmarshal(s.Do(t, http.MethodGet, path, ""), &list))
	for _, item := range list.Items {
		names = append(names, item.Metadata.Name)
	}
	return names
}
