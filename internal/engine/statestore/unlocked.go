package statestore

import (
	"path/filepath"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// RequireLock is the error for changing a state that is known to have no lock, unless the caller allows that.
func (s *Store) RequireLock() error {
	locking := s.locking()
	if locking.Support != backend.No || s.Run.Inputs.Given.AllowUnlocked {
		return nil
	}
	return fault.Invalid.Errorf("the %s backend has no lock, since %s, so two runs at once would both succeed and lose track of objects: %s, "+
		"or set AllowUnlocked (--allow-unlocked) if no other run can overlap", s.At.Type, locking.Why, s.At.WayToLock())
}

// locking also knows the settings that OpenTofu makes from variables, once init has recorded them.
func (s *Store) locking() backend.Capability {
	if s.computed {
		record, recordErr := statefile.ReadBackend(filepath.Join(s.Run.DataDir(), secretfile.BackendRecord))
		at, err := location.Resolve(location.Request{Type: s.At.Type, Block: record.Config, Env: s.Run.Inputs.Env})
		if recordErr == nil && err == nil && record.Type == s.At.Type {
			return at.Capabilities().Locking
		}
	}
	return s.At.Capabilities().Locking
}
