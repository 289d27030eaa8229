package statestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

const backupSuffix, tornSuffix = ".backup", ".torn"

// backupFile is where a local state's last version is kept. It is empty for any other.
func (s *Store) backupFile() string {
	if s.At.File == "" {
		return ""
	}
	return s.At.File + backupSuffix
}

// localDriver works on the state's file, which is much faster than starting Terraform.
type localDriver struct{ genericDriver }

// beforeInit refuses a state that is past the limit, which init would read whole.
func (d localDriver) beforeInit(context.Context) error {
	if info, err := os.Stat(d.At.File); err == nil && info.Size() > statefile.MaxSize {
		_, err := bounded.ReadFile(d.At.File, statefile.MaxSize) // which refuses it unread
		return err
	}
	return nil
}

func (d localDriver) read(ctx context.Context) (*statefile.State, error) {
	if state, err := readFile(d.At.File); !errors.Is(err, statefile.ErrNotPlain) {
		return state, err
	}
	return d.genericDriver.read(ctx)
}

// readFile tries several times, because Terraform writes a state in place.
func readFile(path string) (state *statefile.State, err error) {
	for range 5 {
		var data []byte
		data, err = bounded.ReadFile(path, statefile.MaxSize)
		if unreadable, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, fs.ErrNotExist) {
			return nil, whyUnreadable(unreadable)
		} else if err != nil && !ok {
			return nil, err
		}
		if state, err = statefile.Parse(data); !errors.Is(err, statefile.ErrDamaged) {
			return state, err
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

// whyUnreadable knows that on Windows, Terraform's lock keeps others from reading the file.
func whyUnreadable(err *fs.PathError) error {
	const sharingViolation, lockViolation = syscall.Errno(32), syscall.Errno(33)
	if runtime.GOOS == "windows" && (errors.Is(err, sharingViolation) || errors.Is(err, lockViolation)) {
		return fault.StateLocked.Errorf("%w: %w", &exec.LockError{}, err)
	}
	return fault.BackendUnreachable.Wrap(err)
}

func (d localDriver) hasWorkspace(context.Context) (bool, error) {
	return exists(filepath.Dir(d.At.File)), nil
}

func (d localDriver) lockable() bool { return exists(d.At.File) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (d localDriver) createWorkspace(context.Context) error { return d.beforeWrite() }

// beforeWrite makes the state and its backup before Terraform can make them readable to all.
func (d localDriver) beforeWrite() error {
	if err := os.MkdirAll(filepath.Dir(d.At.File), 0o700); err != nil {
		return fault.BackendUnreachable.Wrap(err)
	}
	for _, path := range []string{d.At.File, d.At.File + backupSuffix} {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err == nil {
			_ = file.Close()
		} else if !errors.Is(err, os.ErrExist) {
			return fault.BackendUnreachable.Wrap(err)
		}
	}
	return nil
}

// beforePush takes a torn file out of the way, since Terraform replaces no state that
// it cannot read.
func (d localDriver) beforePush(ctx context.Context, _, _ guard.State) error {
	if _, err := readFile(d.At.File); !errors.Is(err, statefile.ErrDamaged) {
		return nil //nolint:nilerr // the push reports any other trouble
	}
	d.Run.Report.Notify(ctx, "replacing %s, whose last write was cut short; it is kept as %s", d.At.File, d.At.File+tornSuffix)
	return fault.BackendUnreachable.Wrap(os.Rename(d.At.File, d.At.File+tornSuffix))
}

func (d localDriver) delete(ctx context.Context) error {
	if exists, err := d.deletable(ctx); !exists || err != nil {
		return err
	}
	for _, path := range []string{d.At.File + location.BesideSuffix, d.At.File + tornSuffix, d.At.File + backupSuffix, d.At.File} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fault.BackendUnreachable.Wrap(err)
		}
	}
	if dir := filepath.Dir(d.At.File); d.At.Workspace != location.DefaultWorkspace && os.Remove(dir) == nil {
		d.workspaceSeen = false
		_ = os.Remove(filepath.Dir(dir)) // unless it has other workspaces
	}
	return nil
}

// RequireNoObjectsUnder fails if a state file under dir, other than except, may track
// objects. Such files are left by another workspace or an earlier backend.
func RequireNoObjectsUnder(dir, except string) error {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path == except ||
			strings.HasSuffix(path, backupSuffix) || strings.HasSuffix(path, tornSuffix) || strings.HasSuffix(path, ".lock.info") {
			return err
		}
		if state, err := readFile(path); err != nil || state.HasObjects() {
			return fault.Invalid.Errorf("%s is a state that may still track objects: destroy them, or take that file away", path)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
