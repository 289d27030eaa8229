package rundir

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// Journal implements guard.Disk.
func (d *Dir) Journal() (journal.Journal, error) {
	account, err := journal.Files(d.path).Read(d.applyBoot != "" && d.applyBoot == d.site.Boot)
	if err != nil {
		return account, err
	}
	account.StackTrace = d.hide(account.StackTrace)
	if err := d.rescue(account.PrintedState); err != nil {
		return account, fault.StateNotSaved.Errorf("the only current state is in %s, and cannot be copied to a file of its own; "+
			"keep that directory and free some disk: %w", d.path, err)
	}
	return account, nil
}

// rescue moves a state that the backend refused out of Terraform's reach, as it
// would ignore the file at the next apply and overwrite it at the next failure.
func (d *Dir) rescue(printed []byte) error {
	rescued := d.Path(secretfile.RescuedState)
	// After a call in place has died, whichever call is next in that directory brings the file here.
	for _, dir := range []string{d.Root(), d.copy.Root(), d.path} {
		errored := filepath.Join(dir, secretfile.ErroredState)
		if len(printed) > 0 {
			_ = os.Remove(errored) // Terraform prints a state only if it could not finish that file
		} else if info, err := os.Stat(errored); err == nil && info.Mode().IsRegular() {
			return move(errored, rescued)
		}
	}
	if len(printed) == 0 {
		return nil
	}
	return atomicfile.Write(rescued, printed, 0o600)
}

// move needs no room on the disk unless the file is on another.
func move(from, to string) error {
	if os.Chmod(from, 0o600) == nil && os.Rename(from, to) == nil {
		atomicfile.SyncDir(filepath.Dir(to))
		return nil
	}
	state, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(to, state, 0o600); err != nil {
		return err
	}
	return os.Remove(from)
}

// RemoveJournal implements guard.Disk.
func (d *Dir) RemoveJournal() { journal.Files(d.path).Remove() }

// Rescued implements guard.Disk.
func (d *Dir) Rescued() string {
	path := d.Path(secretfile.RescuedState)
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return ""
	}
	return path
}

// ReadRescued implements guard.Disk.
func (d *Dir) ReadRescued() ([]byte, error) { return os.ReadFile(d.Path(secretfile.RescuedState)) }

// RemoveRescued implements guard.Disk.
func (d *Dir) RemoveRescued() error { return os.Remove(d.Path(secretfile.RescuedState)) }

// AbandonRescued implements guard.Disk.
func (d *Dir) AbandonRescued() (string, error) {
	path := d.Path(secretfile.AbandonedPrefix + strings.ToLower(rand.Text()[:12]) + ".tfstate")
	return path, os.Rename(d.Path(secretfile.RescuedState), path)
}
