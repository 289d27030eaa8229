package statestore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// renewBackup precedes an apply. Terraform itself writes the backup only before its first write
// that changes the state, though it empties the file for the others too.
func (s *Store) renewBackup() error {
	if s.At.File == "" {
		return nil
	}
	data, err := bounded.ReadFile(s.At.File, statefile.MaxSize)
	if err != nil || !json.Valid(data) {
		return nil //nolint:nilerr // There is no state, or the apply reports what is wrong with it.
	}
	return fault.BackendUnreachable.Wrap(os.WriteFile(s.backupFile(), data, 0o600))
}

// Torn implements [guard.Store].
func (s *Store) Torn(ctx context.Context) *guard.TornFile {
	if s.At.File == "" {
		return nil
	}
	data, err := bounded.ReadFile(s.At.File, statefile.MaxSize)
	if err != nil || json.Valid(data) {
		return nil
	}
	// A backup that cannot be read or decrypted counts as none.
	content, _ := bounded.ReadFile(s.backupFile(), statefile.MaxSize)
	backup := s.state(nil)
	if json.Valid(content) {
		backup, _ = s.Parse(ctx, content)
	}
	return &guard.TornFile{
		Backup:  backup,
		Restore: func() error { return s.replaceTorn(ctx, content, "its backup") },
		Clear:   func() error { return s.replaceTorn(ctx, nil, "no state, as before the apply") },
	}
}

// replaceTorn writes in place, since Terraform's lock is on the file itself. A kill leaves that torn, for the next call to mend.
func (s *Store) replaceTorn(ctx context.Context, content []byte, what string) (err error) {
	file, err := os.OpenFile(s.At.File, os.O_RDWR, 0)
	if err != nil {
		return fault.BackendUnreachable.Wrap(err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if !tryTerraformsLock(file) {
		return fault.StateLocked.Wrap(&exec.LockError{})
	}
	torn, err := bounded.ReadAll(file, statefile.MaxSize)
	if err != nil || json.Valid(torn) || bytes.Equal(torn, content) {
		return fault.BackendUnreachable.Wrap(err)
	}
	message := "an apply has left " + s.At.File + " empty or half written: replacing it by " + what
	if len(torn) > 0 {
		if err := os.WriteFile(s.At.File+tornSuffix, torn, 0o600); err != nil {
			return fault.BackendUnreachable.Wrap(err)
		}
		message += "; it is kept as " + s.At.File + tornSuffix
	}
	s.Run.Report.Notify(ctx, "%s", message)
	if err := file.Truncate(0); err != nil {
		return fault.BackendUnreachable.Wrap(err)
	}
	_, err = file.WriteAt(content, 0)
	return fault.BackendUnreachable.Wrap(errors.Join(err, file.Sync()))
}
