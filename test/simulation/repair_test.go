package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// repair is what a person asks of RemoveFromState or MoveInState. to is empty for the former.
type repair struct{ from, to string }

// withoutKey returns the address of an instance's resource. A key may hold a secret, which no argument may.
func withoutKey(address string) string {
	resource, _, _ := strings.Cut(address, "[")
	return resource
}

// chooseRepair returns the zero value if the state has nothing to repair.
func (w *world) chooseRepair(s step) repair {
	now := w.backend().state()
	if len(now.entries) == 0 {
		return repair{}
	}
	chosen := now.entries[s.pick%len(now.entries)]
	if s.action == removeFromState {
		return repair{from: withoutKey(chosen.address)}
	}
	if chosen.object.identity == fixedID {
		// Its resource would create the very object that is deleted at the new address.
		return repair{}
	}
	for _, r := range w.resources {
		sameType := r.identity == chosen.object.identity && r.stateOnly == chosen.object.stateOnly
		sameKey := strings.Contains(r.address, "[") == strings.Contains(chosen.address, "[")
		if sameType && sameKey && !now.hasAddress(r.address) {
			return repair{withoutKey(chosen.address), withoutKey(r.address)}
		}
	}
	return repair{withoutKey(chosen.address), "thing." + w.newName("parked")}
}

// resources returns as much of a document as the engine reads to plan a repair.
func (s *state) resources() (resources []statefile.Resource) {
	for _, e := range s.entries {
		name, key, keyed := strings.Cut(strings.TrimPrefix(e.address, "thing."), "[")
		var instance statefile.Instance
		if keyed {
			instance.IndexKey = json.RawMessage(strings.TrimSuffix(key, "]"))
		}
		resources = append(resources, statefile.Resource{Mode: "managed", Type: "thing", Name: name, Instances: []statefile.Instance{instance}})
	}
	return resources
}

// Forget follows "terraform state rm".
func (s *store) Forget(_ context.Context, addresses ...string) error {
	return s.runRepair(addresses[0], func(next *state) error {
		next.entries = slices.DeleteFunc(next.entries, func(e entry) bool { return withoutKey(e.address) == addresses[0] })
		return nil
	})
}

// Rename follows "terraform state mv".
func (s *store) Rename(_ context.Context, from, to string) error {
	return s.runRepair(from, func(next *state) error {
		for i, e := range next.entries {
			switch withoutKey(e.address) {
			case to:
				return errors.New("the target address is taken")
			case from:
				next.entries[i].address = to + strings.TrimPrefix(e.address, from)
			}
		}
		return nil
	})
}

// runRepair changes whichever state the backend holds by now, under its lock. It keeps no journal.
func (s *store) runRepair(from string, change func(*state) error) error {
	if s.reach(atStart) == refuse {
		return errRefused
	}
	old := s.backend.state()
	switch {
	case s.backend.holder != nil:
		return fault.StateLocked
	case s.backend.torn:
		return statefile.ErrDamaged
	case !slices.ContainsFunc(old.entries, func(e entry) bool { return withoutKey(e.address) == from }):
		return errors.New("no matching objects found")
	}
	var err error
	next := old.with(func(next *state) { err = change(next) })
	if err != nil {
		return err
	}
	s.requireApproved()
	s.requireCheckedBase(old, s.documents[s.run.saved.From.Document])
	s.backend.holder = s.call
	s.applying = true
	s.run.finalState = next
	err = s.write(atRepair, func() error {
		for _, e := range old.entries {
			if !next.tracks(e.object) {
				e.object.letGo = true
			}
			if withoutKey(e.address) == from {
				e.object.repaired = true
			}
		}
		s.backend.put(s.successor(old, next))
		s.noteWrite(nil)
		s.exemptWriteAfterRollback()
		s.exemptBlindWrite()
		return nil
	})
	s.run.versionsAtEnd = len(s.backend.versions)
	s.applying = false
	s.backend.holder = nil
	return err
}
