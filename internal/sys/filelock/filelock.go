// Package filelock locks a path across processes and goroutines, for as long
// as a context allows. The system frees a lock when its holder dies.
package filelock

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
)

const pollInterval = 15 * time.Millisecond

// Lock waits for the exclusive lock on path, creating the file with mode perm.
// The holder may delete the file.
func Lock(ctx context.Context, path string, perm fs.FileMode) (unlock func(), err error) {
	for {
		lock := flock.New(path, flock.SetPermissions(perm))
		if _, err = lock.TryLockContext(ctx, pollInterval); err != nil || stillAt(lock, path) {
			return held(ctx, lock, err)
		}
		_ = lock.Unlock()
	}
}

// LockDir is like Lock for a directory, and puts no file into it. Windows cannot lock one,
// so there the lock is a temporary file, which only one user's processes share.
func LockDir(ctx context.Context, dir string) (unlock func(), err error) {
	if runtime.GOOS == "windows" {
		return Lock(ctx, filepath.Join(os.TempDir(), "tfsafe-"+text.Digest(strings.ToLower(dir))+".lock"), 0o600)
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_, err = lock.TryLockContext(ctx, pollInterval)
	return held(ctx, lock, err)
}

// stillAt is false if the last holder deleted the file after we had opened it.
func stillAt(lock *flock.Flock, path string) bool {
	locked, err := lock.Stat()
	if err != nil {
		return true
	}
	current, err := os.Stat(path)
	return err == nil && os.SameFile(locked, current)
}

// RLock waits for a shared lock on path, creating the file with mode perm.
func RLock(ctx context.Context, path string, perm fs.FileMode) (unlock func(), err error) {
	lock := flock.New(path, flock.SetPermissions(perm))
	_, err = lock.TryRLockContext(ctx, pollInterval)
	return held(ctx, lock, err)
}

// TryLock takes the exclusive lock on path if it is free, and else returns a
// nil function.
func TryLock(path string, perm fs.FileMode) (unlock func(), err error) {
	lock := flock.New(path, flock.SetPermissions(perm))
	ok, err := lock.TryLock()
	if err == nil && !ok {
		return nil, nil
	}
	return held(context.Background(), lock, err)
}

func held(ctx context.Context, lock *flock.Flock, err error) (func(), error) {
	switch {
	case err == nil:
		return func() { _ = lock.Unlock() }, nil // the lock goes with the descriptor in any case
	case ctx.Err() != nil:
		return nil, fault.Canceled.Errorf("waiting for the lock %s: %w", lock.Path(), ctx.Err())
	default:
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
}
