// Package testservers starts real state backends for tests. Each listens on free
// loopback ports, reports to nobody, and is stopped when its test ends.
package testservers

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 3 * time.Minute
	// startAttempts allows for another process taking a port that was found free.
	startAttempts = 3
)

// process is a running server.
type process struct {
	cmd    *exec.Cmd
	quit   os.Signal
	exited chan struct{}
}

// Stop ends the server and waits for it, as the end of the test does.
func (p *process) Stop() {
	_ = p.cmd.Process.Signal(p.quit) // fails only if it has ended
	<-p.exited
}

// launch is one attempt to start a server.
type launch struct {
	// program is among the servers, unless it has a path.
	program, path string
	args, env     []string
	ready         func() error
	// quit is the signal that ends it with its children. The default is a kill.
	quit os.Signal
	// notRoot is for a program that refuses to run as root.
	notRoot bool
}

func (l launch) command(t testing.TB, dir string) *exec.Cmd {
	if l.path == "" {
		l.path = testenv.Server(t, l.program)
	}
	cmd := exec.Command(l.path, l.args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "CHECKPOINT_DISABLE=1"}
	cmd.Env = append(cmd.Env, l.env...)
	confine(cmd, l.quit, l.notRoot)
	return cmd
}

// start runs what prepare describes, in a new directory, until it is ready.
func start(t testing.TB, prepare func(dir string) launch) *process {
	t.Helper()
	testenv.Unix(t)
	for attempt := 1; ; attempt++ {
		dir := t.TempDir()
		l := prepare(dir)
		if l.quit == nil {
			l.quit = os.Kill
		}
		log, err := os.Create(filepath.Join(dir, "server.log"))
		require.NoError(t, err)
		p := &process{cmd: l.command(t, dir), quit: l.quit, exited: make(chan struct{})}
		p.cmd.Stdout, p.cmd.Stderr = log, log
		require.NoError(t, p.cmd.Start())
		require.NoError(t, log.Close())
		go func() {
			_ = p.cmd.Wait()
			close(p.exited)
		}()
		t.Cleanup(p.Stop)

		if err = p.await(l.ready); err == nil {
			return p
		}
		p.Stop()
		if output, _ := os.ReadFile(log.Name()); attempt == startAttempts {
			t.Fatalf("starting %s: %v\n%s", l.program, err, output[max(0, len(output)-4000):])
		}
	}
}

func (p *process) await(ready func() error) error {
	for deadline := time.Now().Add(startTimeout); ; {
		err := ready()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-p.exited:
			return fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// freePorts returns n different ports.
func freePorts(t testing.TB, n int) (ports []string) {
	for range n {
		listener, err := net.Listen("tcp", loopback+":0")
		require.NoError(t, err)
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

func plainClient() *http.Client {
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
}

// call makes a request. Any status but 2xx is an error.
func call(client *http.Client, method, url, body string, header http.Header) ([]byte, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, reply)
	}
	return reply, err
}
