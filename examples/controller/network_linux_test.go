package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// network is one pod's way to the API server. It can be cut, and notes the requests.
type network struct {
	server *httptest.Server
	// kubeconfig has only the permissions in rbac.yaml.
	kubeconfig string
	isCut      atomic.Bool

	mu       sync.Mutex
	requests []request
}

type request struct{ lists, byTerraform bool }

func (c *cluster) newNetwork(t testing.TB) *network {
	target, err := url.Parse(c.Host)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CA))
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.FlushInterval = -1

	n := &network{kubeconfig: filepath.Join(t.TempDir(), "config")}
	n.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.isCut.Load() {
			panic(http.ErrAbortHandler)
		}
		n.note(r)
		proxy.ServeHTTP(w, r)
	}))
	n.server.Config.ErrorLog = proxy.ErrorLog
	n.server.StartTLS()
	t.Cleanup(n.server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: n.server.Certificate().Raw})
	require.NoError(t, writeKubeconfig(n.kubeconfig, &rest.Config{Host: n.server.URL, BearerToken: c.UserToken, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}))
	return n
}

func (n *network) cut() {
	n.isCut.Store(true)
	n.server.CloseClientConnections()
}

func (n *network) mend() { n.isCut.Store(false) }

// note leaves out the watches and the election, which go on whether or not there is a reconcile.
func (n *network) note(r *http.Request) {
	if r.URL.Query().Has("watch") || strings.Contains(r.URL.Path, "/leases/tfsafe-controller") {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.requests = append(n.requests, request{r.URL.Query().Has("labelSelector"), strings.Contains(r.UserAgent(), "Terraform")})
}

// cost counts requests. Lists are among them, and are those that cost the API server more in a larger fleet.
type cost struct{ requests, lists int }

// takeCosts returns those since it was last called.
func (n *network) takeCosts() (own, terraforms cost) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, request := range n.requests {
		total := &own
		if request.byTerraform {
			total = &terraforms
		}
		total.requests++
		if request.lists {
			total.lists++
		}
	}
	n.requests = nil
	return own, terraforms
}
