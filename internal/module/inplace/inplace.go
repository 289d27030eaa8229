// Package inplace lends the caller's own directory to one call, and gives it back as it was.
package inplace

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/dirlink"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// The user's files that Terraform would read or overwrite wait in a directory beside them.
// It is called shelved while the files of those names are a call's, and else shelving.
const (
	shelved    = ".tfsafe-shelved"
	shelving   = ".tfsafe-shelving"
	visitorKey = "visitor.json"
	dataDir    = ".terraform"
)

var usersFiles = []string{dataDir, ".terraform.lock.hcl", secretfile.ErroredState}

// Visitor is a deployment, by its private directory and the root module in there.
type Visitor struct{ Private, Root string }

// Dir is a directory whose turn this call has.
type Dir struct {
	Path    string
	entered bool
	unlock  func()
}

// Borrow waits for the directory, and clears up after a call that has died in it.
func Borrow(ctx context.Context, path string) (*Dir, error) {
	unlock, err := filelock.LockDir(ctx, path)
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: path, unlock: unlock}
	if last := d.visitor(); last.Private != "" {
		err = exec.Wait(ctx, last.Private, nil)
	}
	if err == nil {
		err = d.Leave()
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return d, nil
}

func (d *Dir) path(names ...string) string { return filepath.Join(d.Path, filepath.Join(names...)) }

func (d *Dir) visitor() (v Visitor) {
	data, _ := os.ReadFile(d.path(shelved, visitorKey))
	_ = json.Unmarshal(data, &v) // there is seldom one
	return v
}

// Entered reports whether commands are to run in the directory. d may be nil.
func (d *Dir) Entered() bool { return d != nil && d.entered }

// Enter makes the directory ready for every command but init and get, which stay in the
// private copy: init would move a local state that it found here.
func (d *Dir) Enter(v Visitor) error {
	if err := os.Mkdir(d.path(shelving), 0o700); err != nil {
		return fault.Invalid.Errorf("InPlace needs a directory that can be written to: %w", err)
	}
	for _, name := range usersFiles {
		if err := rename(d.path(name), d.path(shelving, name)); err != nil {
			return err
		}
	}
	data, _ := json.Marshal(v) // strings only
	if err := errors.Join(atomicfile.Write(d.path(shelving, visitorKey), data, 0o600), os.MkdirAll(filepath.Join(v.Root, dataDir), 0o700)); err != nil {
		return err
	}
	if err := os.Rename(d.path(shelving), d.path(shelved)); err != nil {
		return err
	}
	d.entered = true
	return dirlink.Make(filepath.Join(v.Root, dataDir), d.path(dataDir))
}

// Leave undoes as much of Enter as was done.
func (d *Dir) Leave() error {
	d.entered = false
	if _, err := os.Stat(d.path(shelved)); err == nil {
		if err := d.takeAwayOurs(); err != nil {
			return err
		}
		if err := os.Rename(d.path(shelved), d.path(shelving)); err != nil {
			return err
		}
	}
	for _, name := range usersFiles {
		if err := rename(d.path(shelving, name), d.path(name)); err != nil {
			return err
		}
	}
	return os.RemoveAll(d.path(shelving))
}

func (d *Dir) takeAwayOurs() error {
	// A state that the backend refused goes to where its deployment will look for it.
	if state, err := os.ReadFile(d.path(secretfile.ErroredState)); err == nil {
		root := d.visitor().Root
		if err := errors.Join(os.MkdirAll(root, 0o700), atomicfile.Write(filepath.Join(root, secretfile.ErroredState), state, 0o600)); err != nil {
			return fault.StateNotSaved.Errorf("%s is the only current state of a deployment, and cannot be moved to its Dir: %w", d.path(secretfile.ErroredState), err)
		}
	}
	err := secretfile.RemoveGenerated(d.Path)
	for _, name := range append([]string{secretfile.AutoVariables}, usersFiles...) {
		err = errors.Join(err, os.RemoveAll(d.path(name)))
	}
	return err
}

// Return leaves the directory, and lets the next call in. d may be nil.
func (d *Dir) Return() error {
	if d == nil {
		return nil
	}
	defer d.unlock()
	return d.Leave()
}

// rename passes over a file that is not there.
func rename(from, to string) error {
	if err := os.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
