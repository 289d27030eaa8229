// Package rundir owns a deployment's private directory: its layout, the lock by which
// calls for one ID take turns, and the removal of the files that hold secrets.
package rundir

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/module/inplace"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// Dir is the directory of one deployment, locked.
type Dir struct {
	path, id string
	copy     *workcopy.Copy
	// borrowed is the caller's directory, for a call that runs in place.
	borrowed *inplace.Dir
	unlock   func()
	purged   bool
	// site lacks the machine's name.
	site ledger.Site
	// applyBoot is the boot of the system in which the last apply was started.
	applyBoot string
	hide      func(string) string
}

// Acquire waits for the ID's directory under runs, and for any Terraform that a
// process which has died left at work in it. In that case it first calls waiting.
// hide takes the secrets out of text that is about to be stored.
func Acquire(ctx context.Context, runs, id string, hide func(string) string, waiting func()) (*Dir, error) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(runs), 0o755), os.MkdirAll(runs, 0o700)); err != nil {
		return nil, err
	}
	d := &Dir{path: filepath.Join(runs, backend.Name(id)), id: id, hide: hide}
	var err error
	if d.unlock, err = filelock.Lock(ctx, d.lockFile(), 0o600); err != nil {
		return nil, err
	}
	if err = os.MkdirAll(d.path, 0o700); err == nil {
		err = exec.Wait(ctx, d.path, waiting)
	}
	if err == nil {
		d.site, err = siteOf(d.Path(identityFile))
	}
	if err != nil {
		d.unlock()
		return nil, err
	}
	d.copy = workcopy.Open(d.path)
	d.removeSecrets()
	if err := d.clearUpSecretFiles(ctx); err != nil {
		d.unlock()
		return nil, err
	}
	return d, nil
}

// Close removes the files that hold secrets, and lets the next call in. An error is
// about the caller's files, and undoes nothing that the call has done.
func (d *Dir) Close() error {
	d.removeSecrets()
	err := errors.Join(d.RemoveSecretFiles(), d.LeaveCallersDirectory())
	if !d.purged {
		err = errors.Join(err, d.copy.AcceptRewrites())
	}
	if d.purged {
		// The next call can start once this file is gone. Windows keeps one that is open.
		_ = os.Remove(d.lockFile())
	}
	d.unlock()
	return err
}

// RunIn waits for the caller's directory, and has commands run there until Close.
func (d *Dir) RunIn(ctx context.Context, dir string, waiting func()) (err error) {
	if d.borrowed != nil && d.borrowed.Path == dir {
		return nil
	}
	if err := d.LeaveCallersDirectory(); err != nil {
		return err
	}
	d.borrowed, err = inplace.Enter(ctx, dir, inplace.Visitor{Private: d.path, Root: d.path}, waiting)
	return err
}

// LeaveCallersDirectory has commands run in the private copy.
func (d *Dir) LeaveCallersDirectory() error {
	err := d.borrowed.Leave()
	d.borrowed = nil
	return err
}

// InPlace reports whether commands run in the caller's directory.
func (d *Dir) InPlace() bool { return d.borrowed != nil }

// BeginUpgrade precedes the download of newer modules, which no later call finds unless Keep is called.
func (d *Dir) BeginUpgrade() error {
	if err := d.copy.BeginTrial(); err != nil || !d.InPlace() {
		return err
	}
	return d.borrowed.BeginUpgrade()
}

// Keep is [workcopy.Copy.Keep], and also makes an upgrade last in the caller's directory.
func (d *Dir) Keep() (tooLarge []string, err error) {
	tooLarge, err = d.copy.Keep()
	if err != nil || !d.InPlace() {
		return tooLarge, err
	}
	return tooLarge, d.borrowed.KeepUpgrade()
}

// Root is the root module's directory, where commands run.
func (d *Dir) Root() string {
	if d.InPlace() {
		return d.borrowed.Path
	}
	return d.copy.Root()
}

// HideTests keeps the private copy's test files from init and get until restore is called. The
// caller's own files are never moved.
func (d *Dir) HideTests() (restore func()) {
	if d.InPlace() {
		return func() {}
	}
	return d.copy.HideTests()
}

// Purge removes the whole directory.
func (d *Dir) Purge() error {
	err := os.RemoveAll(d.path)
	d.purged = err == nil
	return err
}

func (d *Dir) removeSecrets() {
	secretfile.RemoveTransient(d.path, d.copy.Root())
	_ = secretfile.RemoveGenerated(filepath.Join(d.copy.Root(), d.copy.Module())) // the next call tries again
}

func (d *Dir) lockFile() string { return d.path + ".lock" }

// Path returns the directory itself, or with names, a path in it.
func (d *Dir) Path(names ...string) string { return filepath.Join(d.path, filepath.Join(names...)) }

// Copy is the module's working tree.
func (d *Dir) Copy() *workcopy.Copy { return d.copy }

// LocalStates holds the local states that the caller gave no place.
func (d *Dir) LocalStates() string { return LocalStatesOf(filepath.Dir(d.path), d.id) }

// LocalStatesOf is like [Dir.LocalStates], for a deployment whose turn the caller does not have.
func LocalStatesOf(runs, id string) string { return filepath.Join(runs, backend.Name(id), "state") }

// ScratchStates stands in for a workspace that does not exist. It never holds a state.
func (d *Dir) ScratchStates() string { return d.Path("scratch") }

// Recordings holds the notes and answers of the applies that are not settled.
func (d *Dir) Recordings() recording.Dir { return recording.Dir(d.Path(secretfile.Recordings)) }

// Gateways holds the provider gateways of one call.
func (d *Dir) Gateways() string { return d.Path("gateways") }

// ExternalProvider holds tfsafe's own provider for external programs.
func (d *Dir) ExternalProvider() string { return d.Path("external") }

// EmptyModule holds a module that declares nothing.
func (d *Dir) EmptyModule() string { return d.Path("empty-module") }

// NoProviders is an empty provider mirror.
func (d *Dir) NoProviders() string { return d.Path("no-providers") }

// SchemaCache is shared by all deployments, for when Config.Dir's own is read-only.
func (d *Dir) SchemaCache() string { return filepath.Join(filepath.Dir(d.path), ".cache") }
