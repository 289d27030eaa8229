package gateway

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
)

// drainTimeout is how long the last replies get to reach Terraform.
const drainTimeout = 250 * time.Millisecond

// Serve plays the gateway, until Terraform shuts it down or the provider ends.
func Serve(encoded json.RawMessage) error {
	runtime.GOMAXPROCS(1) // passing messages between threads costs more than a second one gains
	var s Settings
	if err := json.Unmarshal(encoded, &s); err != nil {
		return err
	}
	protocol := strconv.Itoa(s.Schema.Protocol)
	if !slices.Contains(strings.Split(os.Getenv(versionsEnv), ","), protocol) || os.Getenv(multiplexEnv) != "" {
		return fmt.Errorf("the gateway was not started by a Terraform that speaks plain plugin protocol %s", protocol)
	}
	// Like any plugin it leaves an interrupt to Terraform, and it outlives that one's
	// pipes. Ignoring the signals outright would pass that on to the provider's children.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	r, err := newRelay(ctx, s)
	if err != nil {
		return err
	}
	door, err := chooseEntrance()
	if err != nil {
		return err
	}
	listener, err := listen(door.dir)
	if err != nil {
		return err
	}
	defer listener.Close()

	server := grpc.NewServer(grpc.Creds(door.security), grpc.ForceServerCodec(verbatim{}),
		grpc.UnknownServiceHandler(r.handle), grpc.MaxRecvMsgSize(maxMessage), grpc.MaxSendMsgSize(maxMessage))
	go func() { r.end(server.Serve(listener)) }()
	address := listener.Addr()
	fmt.Println(strings.Join([]string{handshakeVersion, protocol, address.Network(), address.String(), "grpc", door.certificate}, "|"))

	err = r.wait()
	defer time.AfterFunc(drainTimeout, server.Stop).Stop()
	server.GracefulStop()
	return err
}

// entrance is where Terraform reaches the gateway, and what keeps others out.
type entrance struct {
	dir      string
	security credentials.TransportCredentials
	// certificate is in the handshake's form, and empty without TLS.
	certificate string
}

// chooseEntrance does without TLS only if Terraform does, and the socket will be in a private directory.
func chooseEntrance() (entrance, error) {
	if os.Getenv(clientCertEnv) == "" {
		dir := os.Getenv(scriptenv.SocketDir)
		if err := tempdir.MakePrivate(dir); err != nil {
			return entrance{}, fmt.Errorf("the gateway got neither a certificate nor a private directory from Terraform: %w", err)
		}
		return entrance{dir: dir, security: insecure.NewCredentials()}, nil
	}
	config, err := serverTLS()
	if err != nil {
		return entrance{}, err
	}
	certificate := base64.RawStdEncoding.EncodeToString(config.Certificates[0].Certificate[0])
	return entrance{dir: os.TempDir(), security: credentials.NewTLS(config), certificate: certificate}, nil
}

// serverTLS admits only the Terraform that started this process.
func serverTLS() (*tls.Config, error) {
	terraform := x509.NewCertPool()
	if !terraform.AppendCertsFromPEM([]byte(os.Getenv(clientCertEnv))) {
		return nil, errors.New("the gateway got no certificate from Terraform")
	}
	own, err := newIdentity()
	if err != nil {
		return nil, err
	}
	certificate, err := own.forTLS()
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientCAs: terraform,
		ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12,
	}, err
}

// listen picks a name no longer than a provider's, as a socket's path is limited.
func listen(tempDir string) (net.Listener, error) {
	if runtime.GOOS == "windows" {
		return net.Listen("tcp", "127.0.0.1:0")
	}
	return net.Listen("unix", filepath.Join(tempDir, "plugin"+rand.Text()[:9]))
}
