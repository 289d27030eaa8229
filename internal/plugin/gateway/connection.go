package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
)

// shutdownTimeout ends before the two seconds after which Terraform would
// kill the gateway, and so lose the provider.
const shutdownTimeout = 1500 * time.Millisecond

// access is all that it takes to reach a running provider.
type access struct {
	// Handshake is its first line: 1|protocol|network|address|grpc|certificate.
	Handshake string
	// Identity is the only one that it admits. It is empty if the provider has no TLS.
	Identity identity
}

// connection is to a provider.
type connection struct {
	conn             *grpc.ClientConn
	protocol         int
	methods          methods
	network, address string
}

func (a access) connect() (*connection, error) {
	if a.Handshake == "" {
		return nil, errors.New("the provider ended before its handshake")
	}
	parts := strings.Split(strings.TrimSpace(a.Handshake), "|")
	if len(parts) < 6 || parts[0] != handshakeVersion || parts[4] != "grpc" {
		return nil, errors.New("the provider's handshake is of an unknown kind")
	}
	c := &connection{network: parts[2], address: parts[3]}
	c.protocol, _ = strconv.Atoi(parts[1]) // methodsOf refuses the 0 that an error gives
	var err error
	if c.methods, err = methodsOf(c.protocol); err != nil {
		return nil, err
	}
	security, err := a.security(c, parts[5])
	if err != nil {
		return nil, err
	}
	c.conn, err = grpc.NewClient("passthrough:///"+serverName,
		grpc.WithTransportCredentials(security), grpc.WithIdleTimeout(0), grpc.WithDisableRetry(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, c.network, c.address)
		}),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(verbatim{}), grpc.MaxCallRecvMsgSize(maxMessage), grpc.MaxCallSendMsgSize(maxMessage)))
	if err != nil {
		return nil, err
	}
	return c, nil
}

// security refuses a connection that would have neither TLS nor a private directory.
func (a access) security(c *connection, certificate string) (credentials.TransportCredentials, error) {
	if len(a.Identity.Certificate) == 0 {
		if c.network != "unix" || certificate != "" {
			return nil, errors.New("the provider does not serve on a Unix socket without TLS")
		}
		if err := tempdir.CheckPrivate(filepath.Dir(c.address)); err != nil {
			return nil, fmt.Errorf("the provider's socket needs TLS: %w", err)
		}
		return insecure.NewCredentials(), nil
	}
	der, _ := base64.RawStdEncoding.DecodeString(certificate) // a damaged certificate fails to parse below
	theirs, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("reading the provider's certificate: %w", err)
	}
	ours, err := a.Identity.forTLS()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{ours}, RootCAs: x509.NewCertPool(), ServerName: serverName, MinVersion: tls.VersionTLS12}
	config.RootCAs.AddCert(theirs)
	return credentials.NewTLS(config), nil
}

// invoke makes a call that has one request and one reply.
func (c *connection) invoke(ctx context.Context, method string, request frame) (reply frame, err error) {
	err = c.conn.Invoke(ctx, method, &request, &reply)
	return reply, err
}

func (c *connection) schema(ctx context.Context) (schema Schema, err error) {
	schema.Protocol = c.protocol
	if schema.Types, err = c.invoke(ctx, c.methods.types, nil); err != nil {
		return Schema{}, err
	}
	schema.Identities, err = c.invoke(ctx, c.methods.identities, nil)
	if schema.HasIdentities = err == nil; !completed(err) {
		return Schema{}, err
	}
	return schema, schema.check()
}

// completed reports whether a call has had an answer, if only that there is no such call.
func completed(err error) bool { return err == nil || status.Code(err) == codes.Unimplemented }

// responds reports whether the provider answers a trivial call within that time.
func (c *connection) responds(ctx context.Context, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	_, err := c.invoke(ctx, healthMethod, nil)
	return completed(err)
}

// shutDown asks the provider to end, and gives it a moment to do so.
func (c *connection) shutDown(exited <-chan struct{}) {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	_, _ = c.invoke(ctx, shutdownMethod, nil) // it hangs up instead of replying
	_ = c.conn.Close()
	select {
	case <-exited:
	case <-ctx.Done():
	}
	if info, err := os.Lstat(c.address); err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(c.address) // which one that was killed has left
	}
}
