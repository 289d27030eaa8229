package gateway

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/text"
)

const (
	// trialsSubdir has a file with the verdict for each package.
	trialsSubdir = "trials-1"
	passed       = "does without TLS\n"
	failed       = "needs TLS\n"

	trialTimeout = 20 * time.Second
)

// DoesWithoutTLS reports whether a provider opens its socket in the private directory that it is
// told to, and serves without TLS there. One that was built with go-plugin before 1.5 uses the
// temporary directory, and one that was built without may listen on TCP, or insist on TLS.
// Only starting it can tell, so that is done once for each package.
func (c Cache) DoesWithoutTLS(ctx context.Context, source Source, socketDir string) bool {
	name := filepath.Join(trialsSubdir, text.Digest(source.Hash, filepath.Base(source.Path)))
	for _, dir := range c {
		verdict, _ := os.ReadFile(filepath.Join(dir, name))
		if string(verdict) == passed || string(verdict) == failed {
			return string(verdict) == passed
		}
	}
	verdict := source.try(ctx, socketDir)
	if verdict == "" || ctx.Err() != nil {
		return false
	}
	for _, dir := range c {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) == nil && atomicfile.Write(path, []byte(verdict), 0o644) == nil {
			break
		}
	}
	return verdict == passed
}

// try returns no verdict for a provider that ends before its handshake, since it may be damaged.
func (s Source) try(ctx context.Context, socketDir string) (verdict string) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	// The first start has TLS, since it is not yet known who can reach the provider.
	p, err := startProvider(ctx, supervise.Start, s.trialCommand(socketDir), io.Discard, "")
	if ctx.Err() != nil && err != nil {
		return failed // so that no later call waits for it again
	} else if err != nil {
		return ""
	}
	p.close()
	if p.network != "unix" || filepath.Dir(p.address) != socketDir {
		return failed
	}
	p, err = startProvider(ctx, supervise.Start, s.trialCommand(socketDir), io.Discard, socketDir)
	if err != nil {
		return failed
	}
	defer p.close()
	if !p.responds(ctx, trialTimeout) {
		return failed
	}
	return passed
}

// trialCommand leaves out the deployment's variables, since the verdict is for all deployments.
func (s Source) trialCommand(socketDir string) *exec.Cmd {
	cmd := exec.Command(s.Path)
	cmd.Dir = s.Dir
	cmd.Env = append([]string{scriptenv.SocketDir + "=" + socketDir}, pluginEnv...)
	for _, name := range []string{"PATH", "HOME", "TMPDIR"} {
		cmd.Env = append(cmd.Env, name+"="+s.Env[name])
	}
	tieToParent(cmd)
	return cmd
}
