package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math"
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
	stdioMethod    = "/plugin.GRPCStdio/StreamStdio"
	brokerMethod   = "/plugin.GRPCBroker/StartStream"

	// maxMessage is so large that only Terraform's and the provider's own limits apply.
	maxMessage = math.MaxInt32
)

// methods are the provider's calls that the gateway knows by name.
type methods struct{ types, identities, stop, configure, plan, apply string }

func methodsOf(protocol int) (methods, error) {
	service := fmt.Sprintf("/tfplugin%d.Provider/", protocol)
	m := methods{identities: service + "GetResourceIdentitySchemas", plan: service + "PlanResourceChange", apply: service + "ApplyResourceChange"}
	switch protocol {
	case 5:
		m.types, m.stop, m.configure = service+"GetSchema", service+"Stop", service+"Configure"
	case 6:
		m.types, m.stop, m.configure = service+"GetProviderSchema", service+"StopProvider", service+"ConfigureProvider"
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

// newCertificate makes an identity that lives only in this process.
func newCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: serverName}, DNSNames: []string{serverName},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		IsCA:        true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
