package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math"
	"path"
	"strings"
	"time"
)

// The go-plugin handshake. The gateway speaks it itself, because that library would
// intercept the provider's output, and would make two more P-521 keys, which is slow.
const (
	cookie           = "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
	clientCertEnv    = "PLUGIN_CLIENT_CERT"
	versionsEnv      = "PLUGIN_PROTOCOL_VERSIONS"
	multiplexEnv     = "PLUGIN_MULTIPLEX_GRPC"
	handshakeVersion = "1"
	serverName       = "localhost"

	shutdownMethod = "/plugin.GRPCController/Shutdown"
	healthMethod   = "/grpc.health.v1.Health/Check"
	stdioMethod    = "/plugin.GRPCStdio/StreamStdio"
	brokerMethod   = "/plugin.GRPCBroker/StartStream"

	// maxMessage is so large that only Terraform's and the provider's own limits apply.
	maxMessage = math.MaxInt32
)

// pluginEnv is what Terraform adds to a plugin's environment, but for its certificate.
var pluginEnv = []string{cookie, versionsEnv + "=5,6", "PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000"}

// methods are the provider's calls that the gateway knows by name.
type methods struct{ types, identities, stop, validateProvider, configure, plan, apply, act string }

// validates reports whether a call only checks some part of the configuration.
func (m methods) validates(method string) bool {
	return method == m.validateProvider || strings.HasPrefix(path.Base(method), "Validate")
}

func methodsOf(protocol int) (methods, error) {
	service := fmt.Sprintf("/tfplugin%d.Provider/", protocol)
	m := methods{identities: service + "GetResourceIdentitySchemas", plan: service + "PlanResourceChange", apply: service + "ApplyResourceChange"}
	m.act = service + "InvokeAction"
	switch protocol {
	case 5:
		m.types, m.stop, m.configure = service+"GetSchema", service+"Stop", service+"Configure"
		m.validateProvider = service + "PrepareProviderConfig"
	case 6:
		m.types, m.stop, m.configure = service+"GetProviderSchema", service+"StopProvider", service+"ConfigureProvider"
		m.validateProvider = service + "ValidateProviderConfig"
	default:
		return methods{}, fmt.Errorf("plugin protocol %d is unknown", protocol)
	}
	return m, nil
}

// frame is a message that is not decoded.
type frame []byte

// verbatim is a gRPC codec for frames.
type verbatim struct{}

func (verbatim) Name() string { return "proto" }

func (verbatim) Marshal(v any) ([]byte, error) {
	f, ok := v.(*frame)
	if !ok {
		return nil, fmt.Errorf("%T is no frame", v)
	}
	return *f, nil
}

func (verbatim) Unmarshal(data []byte, v any) error {
	f, ok := v.(*frame)
	if !ok {
		return fmt.Errorf("%T is no frame", v)
	}
	*f = data
	return nil
}

// identity is a certificate and its key, in DER. It is never written to a file.
type identity struct{ Certificate, Key []byte }

func (i identity) forTLS() (tls.Certificate, error) {
	key, err := x509.ParseECPrivateKey(i.Key)
	return tls.Certificate{Certificate: [][]byte{i.Certificate}, PrivateKey: key}, err
}

func newIdentity() (identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return identity{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: serverName}, DNSNames: []string{serverName},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		IsCA:        true, BasicConstraintsValid: true,
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalECPrivateKey(key)
	return identity{certificate, private}, errors.Join(certificateErr, keyErr)
}
