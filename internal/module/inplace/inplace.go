// Package inplace lends the caller's own directory to one call at a time. It leaves the caller's
// files as they were, and takes tfsafe's own away again.
package inplace

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// DataDir is there for the length of a call. It is relative to the caller's directory.
const DataDir = ".terraform/tfsafe"

// visitorFile names the deployment whose call is under way, so that the next call can clear up after
// it. It has no extension, so that no pattern for data files matches it.
const visitorFile = DataDir + "/visitor"

const quietWait = time.Second

// Visitor is a deployment, by its private directory. Root is where it looks for a state that its backend has refused.
type Visitor struct{ Private, Root string }

// Dir is a directory whose turn this call has.
type Dir struct {
	Path   string
	unlock func()
}

// Writable reports whether a call could run in the directory.
func Writable(dir string) bool {
	probe, err := os.MkdirTemp(dir, ".tfsafe-")
	return err == nil && os.Remove(probe) == nil
}

// Enter waits for the directory, clears up after a call that has died in it, and notes the visitor.
// It calls waiting if another call keeps the directory for long.
func Enter(ctx context.Context, path string, v Visitor, waiting func()) (*Dir, error) {
	briefly, cancel := context.WithTimeout(ctx, quietWait)
	defer cancel()
	unlock, err := filelock.LockDir(briefly, path)
	if err != nil && briefly.Err() != nil && ctx.Err() == nil {
		waiting()
		unlock, err = filelock.LockDir(ctx, path)
	}
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: path, unlock: unlock}
	if err := d.enter(ctx, v); err != nil {
		unlock()
		return nil, err
	}
	return d, nil
}

func (d *Dir) enter(ctx context.Context, v Visitor) error {
	if last := d.visitor(); last.Private != "" {
		if err := exec.Wait(ctx, last.Private, nil); err != nil {
			return err
		}
	}
	if err := d.clearUp(secretfile.Laid.RemoveUnchanged); err != nil {
		return err
	}
	if _, err := os.Stat(d.path(secretfile.ErroredState)); err == nil {
		return fault.Invalid.Errorf("%s is a state that Terraform could not store, and an apply here could overwrite it: "+
			"store it with terraform state push, or move it away", d.path(secretfile.ErroredState))
	}
	if err := os.MkdirAll(d.path(DataDir), 0o755); err != nil {
		return fault.Invalid.Errorf("InPlace needs a directory that can be written to: %w", err)
	}
	data, _ := json.Marshal(v) // strings only
	return errors.Join(os.WriteFile(d.path(DataDir+"/.gitignore"), []byte("*\n"), 0o644), atomicfile.Write(d.path(visitorFile), data, 0o644))
}

func (d *Dir) path(name string) string { return filepath.Join(d.Path, filepath.FromSlash(name)) }

// visitor returns the zero value if no call is under way, and none has died.
func (d *Dir) visitor() (v Visitor) {
	for _, name := range []string{visitorFile, upgrade.ShelvedVisitor} {
		data, _ := os.ReadFile(d.path(name))
		_ = json.Unmarshal(data, &v) // there is seldom one
	}
	return v
}

// Leave takes tfsafe's files away, and lets the next call in. d may be nil.
func (d *Dir) Leave() error {
	if d == nil {
		return nil
	}
	defer d.unlock()
	return d.clearUp(secretfile.Laid.Remove)
}

func (d *Dir) clearUp(removeSecretFiles func(secretfile.Laid) error) error {
	if err := errors.Join(removeSecretFiles(secretfile.LaidInPlace(d.Path)), d.takeErroredState(), d.undoUpgrade()); err != nil {
		return err
	}
	err := errors.Join(
		secretfile.RemoveGenerated(d.Path), os.RemoveAll(d.path(secretfile.AutoVariables)),
		upgrade.Unshelve(d.Path), os.RemoveAll(d.path(DataDir)))
	if info, statErr := os.Lstat(d.path(".terraform")); statErr == nil && info.IsDir() {
		_ = os.Remove(d.path(".terraform")) // unless it holds anything
	}
	return err
}

// takeErroredState moves a state that the backend refused to where its deployment will look for it.
func (d *Dir) takeErroredState() error {
	root := d.visitor().Root
	errored := d.path(secretfile.ErroredState)
	state, err := os.ReadFile(errored)
	if root == "" || err != nil {
		return nil //nolint:nilerr // there is none, or it is not a visitor's
	}
	if err := errors.Join(os.MkdirAll(root, 0o700), atomicfile.Write(filepath.Join(root, secretfile.ErroredState), state, 0o600)); err != nil {
		return fault.StateNotSaved.Errorf("%s is the only current state of a deployment, and cannot be moved to its Dir: %w", errored, err)
	}
	return os.Remove(errored)
}
