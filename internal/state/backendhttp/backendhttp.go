// Package backendhttp makes the few requests to a backend that Terraform has no
// command for, with the settings and the environment that Terraform would use.
package backendhttp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

const timeout = time.Minute

// Transport says how to reach a server. Certificates and keys are PEM.
type Transport struct {
	CA, Certificate, Key string
	Insecure             bool
	ServerName           string
	// Proxy, if set, wins over those in Env.
	Proxy string
	Env   map[string]string
}

// Client returns a client that keeps no connection open. It follows no redirect,
// as that can turn a DELETE into a GET.
func (t Transport) Client() (*http.Client, error) {
	config := &tls.Config{InsecureSkipVerify: t.Insecure, ServerName: t.ServerName}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, fault.Invalid.Errorf("the backend's CA certificate is not in PEM form")
		}
	} else if bundle, err := bounded.ReadFile(t.Env["SSL_CERT_FILE"], 16<<20); err == nil {
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		config.RootCAs.AppendCertsFromPEM(bundle)
	}
	if t.Certificate != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Certificate), []byte(t.Key))
		if err != nil {
			return nil, fault.Invalid.Errorf("the backend's client certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	proxies := httpproxy.Config{HTTPProxy: t.Proxy, HTTPSProxy: t.Proxy}
	if t.Proxy == "" {
		proxies = httpproxy.Config{
			HTTPProxy: cmp.Or(t.Env["HTTP_PROXY"], t.Env["http_proxy"]), HTTPSProxy: cmp.Or(t.Env["HTTPS_PROXY"], t.Env["https_proxy"]),
			NoProxy: cmp.Or(t.Env["NO_PROXY"], t.Env["no_proxy"]),
		}
	}
	proxyFor := proxies.ProxyFunc()
	return &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			TLSClientConfig: config, DisableKeepAlives: true,
			Proxy: func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) },
		},
	}, nil
}

// Unreachable describes a failed request without its URL, which can hold a token.
func Unreachable(what string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fault.BackendUnreachable.Errorf("%s: %w", what, err)
}
