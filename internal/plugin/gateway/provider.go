package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

const (
	// startTimeout is Terraform's own.
	startTimeout = time.Minute
	// shutdownTimeout ends before the two seconds after which Terraform would
	// kill the gateway, and so lose the provider.
	shutdownTimeout = 1500 * time.Millisecond
)

// provider is a running provider.
type provider struct {
	cmd      *exec.Cmd
	stdout   *os.File
	exited   chan struct{}
	conn     *grpc.ClientConn
	protocol int
	methods  methods
}

// starter starts a program, and returns what is to be done once it has exited.
type starter func(*exec.Cmd) (afterExit func(), err error)

// startPlainly is for a gateway, all of whose descendants end with Terraform's run.
func startPlainly(cmd *exec.Cmd) (func(), error) { return func() {}, cmd.Start() }

// startProvider runs cmd and connects to it. What the provider prints after its
// handshake goes to stdout.
func startProvider(ctx context.Context, start starter, cmd *exec.Cmd, stdout io.Writer) (*provider, error) {
	identity, err := newCertificate()
	if err != nil {
		return nil, err
	}
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: identity.Certificate[0]})
	cmd.Env = append(cmd.Environ(), clientCertEnv+"="+string(public))
	p := &provider{cmd: cmd, exited: make(chan struct{})}
	if err := p.spawn(start); err != nil {
		return nil, err
	}
	handshake := make(chan string, 1)
	go func() {
		reader := bufio.NewReader(p.stdout)
		line, _ := reader.ReadString('\n') // connect refuses an incomplete line
		handshake <- line
		_, _ = io.Copy(stdout, reader)
	}()
	select {
	case line := <-handshake:
		err = p.connect(line, identity)
	case <-time.After(startTimeout):
		err = fmt.Errorf("the provider did not start within %s", startTimeout)
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *provider) spawn(start starter) error {
	read, write, err := os.Pipe()
	if err != nil {
		return err
	}
	defer write.Close()
	p.stdout, p.cmd.Stdout = read, write
	tieToParent(p.cmd)
	started := make(chan error)
	go func() {
		// Linux kills the provider when the thread that started it ends, so that
		// thread is kept for as long as the provider runs.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		afterExit, err := start(p.cmd)
		if started <- err; err == nil {
			_ = p.cmd.Wait() // the result is in ProcessState
			afterExit()
			close(p.exited)
		}
	}()
	if err = <-started; err != nil {
		_ = read.Close()
	}
	return err
}

// connect takes a line of the form 1|protocol|network|address|grpc|certificate.
func (p *provider) connect(handshake string, identity tls.Certificate) error {
	if handshake == "" {
		return errors.New("the provider ended before its handshake")
	}
	parts := strings.Split(strings.TrimSpace(handshake), "|")
	if len(parts) < 6 || parts[0] != handshakeVersion || parts[4] != "grpc" {
		return errors.New("the provider's handshake is of an unknown kind")
	}
	p.protocol, _ = strconv.Atoi(parts[1]) // methodsOf refuses the 0 that an error gives
	var err error
	if p.methods, err = methodsOf(p.protocol); err != nil {
		return err
	}
	der, _ := base64.RawStdEncoding.DecodeString(parts[5]) // a damaged certificate fails to parse below
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("reading the provider's certificate: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{identity}, RootCAs: x509.NewCertPool(), ServerName: serverName, MinVersion: tls.VersionTLS12}
	config.RootCAs.AddCert(certificate)
	p.conn, err = grpc.NewClient("passthrough:///"+serverName,
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithIdleTimeout(0), grpc.WithDisableRetry(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, parts[2], parts[3])
		}),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(verbatim{}), grpc.MaxCallRecvMsgSize(maxMessage), grpc.MaxCallSendMsgSize(maxMessage)))
	return err
}

// ask makes a call that has no arguments.
func (p *provider) ask(ctx context.Context, method string) (reply frame, err error) {
	err = p.conn.Invoke(ctx, method, new(frame), &reply)
	return reply, err
}

func (p *provider) schema(ctx context.Context) (schema Schema, err error) {
	schema.Protocol = p.protocol
	if schema.Types, err = p.ask(ctx, p.methods.types); err != nil {
		return Schema{}, err
	}
	schema.Identities, err = p.ask(ctx, p.methods.identities)
	if schema.HasIdentities = err == nil; err != nil && status.Code(err) != codes.Unimplemented {
		return Schema{}, err
	}
	return schema, schema.check()
}

// close asks the provider to end, kills it if it does not, and waits for it.
func (p *provider) close() {
	if p.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		_, _ = p.ask(ctx, shutdownMethod) // it hangs up instead of replying
		_ = p.conn.Close()
		select {
		case <-p.exited:
		case <-ctx.Done():
		}
	}
	_ = p.cmd.Process.Kill()
	<-p.exited
	_ = p.stdout.Close()
}
