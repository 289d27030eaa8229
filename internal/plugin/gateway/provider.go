package gateway

import (
	"bufio"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
)

// startTimeout is Terraform's own.
const startTimeout = time.Minute

// provider is one that this process has started.
type provider struct {
	*connection
	access access
	cmd    *exec.Cmd
	stdout *os.File
	exited chan struct{}
}

// starter starts a program, and returns what is to be done once it has exited.
type starter func(*exec.Cmd) (afterExit func(), err error)

// startPlainly is for a gateway, all of whose descendants end with Terraform's run.
func startPlainly(cmd *exec.Cmd) (func(), error) { return func() {}, cmd.Start() }

// startProvider runs cmd and connects to it. What the provider prints after its
// handshake goes to stdout. It has TLS unless socketDir is a private directory.
func startProvider(ctx context.Context, start starter, cmd *exec.Cmd, stdout io.Writer, socketDir string) (p *provider, err error) {
	p = &provider{cmd: cmd, exited: make(chan struct{})}
	if tempdir.MakePrivate(socketDir) == nil {
		cmd.Env = slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return strings.HasPrefix(entry, clientCertEnv+"=") })
		cmd.Env = append(cmd.Env, scriptenv.SocketDir+"="+socketDir)
	} else {
		if p.access.Identity, err = newIdentity(); err != nil {
			return nil, err
		}
		public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.access.Identity.Certificate})
		cmd.Env = append(cmd.Environ(), clientCertEnv+"="+string(public))
	}
	if err := p.spawn(start); err != nil {
		return nil, err
	}
	handshake, reader := make(chan string, 1), bufio.NewReader(p.stdout)
	go func() {
		line, _ := reader.ReadString('\n') // connect refuses an incomplete line
		handshake <- line
		_, _ = io.Copy(stdout, reader)
	}()
	select {
	case p.access.Handshake = <-handshake:
		p.connection, err = p.access.connect()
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

// start is startProvider for one whose schema Terraform has had from the cache.
func (s Schema) start(ctx context.Context, start starter, cmd *exec.Cmd, stdout io.Writer, socketDir string) (*provider, error) {
	p, err := startProvider(ctx, start, cmd, stdout, socketDir)
	switch {
	case err != nil:
		return nil, err
	case p.protocol != s.Protocol:
		err = fmt.Errorf("it speaks protocol %d, and its cached schema is for %d", p.protocol, s.Protocol)
	case s.mustBeAsked():
		_, err = p.schema(ctx)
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
	started := make(chan error)
	go func() {
		// After tieToParent, Linux kills the provider when the thread that started it
		// ends. So that thread is kept for as long as the provider runs.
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

// close asks the provider to end, kills it if it does not, and waits for it.
func (p *provider) close() {
	if p.connection != nil {
		p.shutDown(p.exited)
	}
	_ = p.cmd.Process.Kill()
	<-p.exited
	_ = p.stdout.Close()
}
