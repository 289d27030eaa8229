package exec

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// CheckLock takes the state's lock and frees it, without waiting and without
// writing a state. If somebody holds the lock, the error is a [*LockError].
func (w *Workdir) CheckLock(ctx context.Context) error {
	// A log of its own lets it run beside the plan of LocksExclude.
	log := supervise.Log(w.private(secretfile.LockCheckLog))
	defer log.Remove()
	_, err := w.run(ctx, command{
		name: "lock check", log: log, otherwise: fault.BackendUnreachable,
		args: w.args([]string{"untaint"}, "-allow-missing", "terraform_data.tfsafe_lock_check"),
	})
	if err != nil {
		return err
	}
	// The command succeeds even if it cannot unlock.
	stderr, err := os.ReadFile(log.Stderr())
	if failed := newError("lock check", string(stderr)); failed.means(wording.LockNotReleased) {
		return w.withReason(failed, fault.BackendUnreachable)
	}
	return err
}

// ForceUnlock frees the state's lock. The http backend frees it whatever its ID
// is, so call [Workdir.CheckLock] first.
func (w *Workdir) ForceUnlock(ctx context.Context, id string) error {
	_, err := w.run(ctx, command{
		name: "force-unlock", args: w.args([]string{"force-unlock"}, "-force", "--", id), otherwise: fault.BackendUnreachable,
	})
	return err
}

// lockHolderConfig makes a plan wait, with the lock held, for an answer from a URL.
// Without the variable it does nothing, in case a host that dies leaves it behind.
const lockHolderConfig = `
variable "tfsafe_lock_check" { default = "" }

data "terraform_remote_state" "tfsafe_lock_check" {
  count   = var.tfsafe_lock_check == "" ? 0 : 1
  backend = "http"
  config  = { address = var.tfsafe_lock_check, retry_max = 0 }
}
`

// LocksExclude has one command hold the state's lock, and reports whether a second
// is then refused it. It needs what a plan needs, but refreshes no resource and
// writes no state.
func (w *Workdir) LocksExclude(ctx context.Context) (bool, error) {
	file := filepath.Join(w.config.Dir, secretfile.GeneratedLockCheck)
	if err := os.WriteFile(file, []byte(lockHolderConfig), 0o600); err != nil {
		return false, err
	}
	defer os.Remove(file)

	second := errors.New("the plan that was to hold the lock ended early")
	url, stop, err := onRequest(func() { second = w.CheckLock(ctx) })
	if err != nil {
		return false, fmt.Errorf("listening on loopback for the lock check: %w", err)
	}
	_, first := w.run(ctx, command{
		name: "plan", stream: &stream{quoteSource: w.config.QuoteSource}, env: map[string]string{"TF_VAR_tfsafe_lock_check": url},
		args: append([]string{"plan", "-json", w.lockTimeout(), "-target=data.terraform_remote_state.tfsafe_lock_check"}, w.varFile()...),
	})
	stop()

	lock, locked := errors.AsType[*LockError](second)
	switch {
	case second == nil: // it may have freed the first one's lock, and made that fail
		return false, nil
	case first != nil:
		return false, first
	case locked && !lock.Left:
		return true, nil
	default:
		return false, second
	}
}

// onRequest serves an empty state on loopback, and calls f before the first answer.
// Once stop has returned, f is not running and never will.
func onRequest(f func()) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	var once sync.Once
	path, mux := "/"+rand.Text(), http.NewServeMux()
	mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		once.Do(f)
		_, _ = io.WriteString(w, `{"version": 4, "serial": 1, "lineage": "lock-check"}`)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	return "http://" + listener.Addr().String() + path, func() {
		once.Do(func() {})
		_ = server.Close()
		serving.Wait()
	}, nil
}
