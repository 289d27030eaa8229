package simulation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// backend is one address at which a state can be.
type backend struct {
	name string
	// versions ends with the current state, or if that is torn, with the last whole one.
	versions []*state
	torn     bool
	// fileBackup is the state that the last apply began on, as Terraform keeps it beside a local file.
	fileBackup *state
	// holder is the call whose Terraform took the lock. It may be dead.
	holder *call
	// backup is the state from before somebody tampered with it.
	backup *state
	// readAt is when a call last read it, and filledAt when a move last stored a live state in it.
	readAt, filledAt moment
	// closedInVain is set if a move has closed it on an outdated view of the destination.
	closedInVain bool
	// place is nil unless the receipt is kept beside the state.
	place *place
}

func (b *backend) state() *state { return b.versions[len(b.versions)-1] }

func (b *backend) previous() *state { return b.versions[max(0, len(b.versions)-2)] }

func (b *backend) snapshot() ledger.Snapshot { return b.state().snapshot(b.name) }

func (b *backend) put(s *state) {
	b.versions = append(b.versions, s)
	b.torn = false
	for _, e := range s.entries {
		e.object.stored = true
	}
}

// store is a backend as one call reaches it. It implements engine.Store.
type store struct {
	*call
	backend *backend
	// frozen is what every read returns from now on, if it is set.
	frozen *state
	// firstSeen and lastSeen are what the backend really held at the first read and at the latest.
	firstSeen, lastSeen *state
	lastAnswer          *state
}

// reading is one answer to a read.
type reading struct {
	backend *backend
	// answer differs from actual, which the backend then held, if the read was stale.
	answer, actual *state
	at             moment
}

func (s *store) show(shown *state) guard.State {
	document := &statefile.State{}
	if s.repair.from != "" {
		document.Resources = shown.resources()
	}
	s.documents[document] = shown
	return guard.State{Snapshot: shown.snapshot(s.backend.name), Document: document}
}

func (s *store) Read(context.Context) (guard.State, error) {
	s.backend.readAt = s.now()
	kind := s.reach(atRead)
	if kind == refuse {
		return guard.State{}, errRefused
	}
	if s.backend.torn {
		// Only a local file tears, and that has no replica to give a stale answer.
		nothing := &state{}
		s.noteReading(nothing, nothing)
		return s.show(&state{}), statefile.ErrDamaged
	}
	if kind == staysStale && s.frozen == nil {
		s.frozen = s.backend.previous()
	}
	answer := s.backend.state()
	switch {
	case s.frozen != nil:
		answer = s.frozen
	case kind == stale:
		answer = s.backend.previous()
	}
	s.noteReading(answer, s.backend.state())
	return s.show(answer), nil
}

func (s *store) noteReading(answer, actual *state) {
	s.readings = append(s.readings, reading{s.backend, answer, actual, s.now()})
	s.firstSeen = cmp.Or(s.firstSeen, actual)
	s.lastSeen = actual
	s.lastAnswer = answer
	if answer != actual && s.endsStaleThrice() {
		s.staleThriceAt = s.now()
	}
}

func (s *store) Torn(context.Context) *guard.TornFile {
	b := s.backend
	if !b.torn {
		return nil
	}
	replaceBy := func(next *state) func() error {
		return func() error {
			if b.holder != nil && b.holder.applying {
				return fault.StateLocked
			}
			if b.torn {
				s.report(mendedTornFile)
				b.put(next)
			}
			return nil
		}
	}
	return &guard.TornFile{Backup: s.show(b.fileBackup), Restore: replaceBy(b.fileBackup), Clear: replaceBy(&state{})}
}

// Latest is only passed on to the caller, after an apply that has failed.
func (*store) Latest() *statefile.State { return nil }

// Delete is for a workspace that a plan has made, which no plan here does.
func (*store) Delete(context.Context) error { return errors.ErrUnsupported }

func (s *store) ReadFile(context.Context, string) (guard.State, error) {
	if s.machine.rescuedCut {
		return s.show(&state{}), statefile.ErrDamaged
	}
	return s.show(s.machine.rescued), nil
}

// file returns what stands for a state's text, which Parse reads.
func (w *world) file(s *state) []byte {
	w.files = append(w.files, s)
	return strconv.AppendInt(nil, int64(len(w.files)-1), 10)
}

func (s *store) Parse(_ context.Context, data []byte) (guard.State, error) {
	i, err := strconv.Atoi(string(data))
	return s.show(s.files[i]), err
}

func (s *store) Unwrap(context.Context, []byte) (redact.Key, error) { return "", errors.ErrUnsupported }

// With finds an addition's entry by the index that stands in its schema version.
func (s *store) With(from guard.State, edits statefile.Edits) (guard.State, error) {
	return s.show(s.documents[from.Document].with(func(next *state) {
		for _, removal := range edits.Removals {
			i := slices.IndexFunc(next.entries, func(e entry) bool { return e.known() == removal })
			s.requireDeleted(next.entries[i])
			next.entries = slices.Delete(next.entries, i, i+1)
		}
		for _, a := range edits.Additions {
			old := next.current(a.Address)
			if old >= 0 && a.KeepsOld {
				next.entries[old].deposed = true
			} else if old >= 0 {
				next.entries = slices.Delete(next.entries, old, old+1)
			}
			e := s.answered[a.SchemaVersion]
			s.requireNotForgotten(e.object.origin.run)
			if e.tainted != a.Tainted || e.address != a.Address {
				s.violate("%s was recovered as %s, tainted: %t", e.address, a.Address, a.Tainted)
			}
			next.entries = append(next.entries, e)
		}
	})), nil
}

// Push follows "terraform state push".
func (s *store) Push(_ context.Context, next, _ guard.State) error {
	content := &state{}
	if next.Document != nil {
		content = s.documents[next.Document]
	}
	pushed := content.with(func(pushed *state) {
		pushed.lineage = next.Lineage
		pushed.serial = next.Serial
		pushed.owner = next.Owner
	})
	return s.write(atPush, func() error {
		if s.backend.holder != nil {
			return fault.StateLocked
		}
		if !s.backend.torn && !mayOverwrite(s.backend.state(), pushed) {
			return errors.New("cannot overwrite that state")
		}
		s.exemptBlindWrite()
		if s.step.action == move && (pushed.isMoved() || s == s.destination) {
			s.noteMoveStep(pushed)
			s.requireSafeMoveStep(func() { s.backend.put(pushed) })
			s.noteWrite(nil)
			return nil
		}
		s.exemptLatePush(pushed)
		s.backend.put(pushed)
		s.noteWrite(s.machine)
		return nil
	})
}

// noteMoveStep is for each of a move's own writes, before it is done.
func (s *store) noteMoveStep(pushed *state) {
	switch {
	case pushed.isLive():
		s.backend.filledAt = s.now()
	case s.backend.state().isLive():
		s.backend.closedInVain = s.destination.lastAnswer != s.destination.backend.state()
	}
}

// mayOverwrite is the test that Terraform makes before a push.
func mayOverwrite(old, pushed *state) bool {
	if old.empty() {
		return true
	}
	return old.lineage == pushed.lineage && (old.serial < pushed.serial || old.serial == pushed.serial && old.sameContent(pushed))
}

func (s *store) Holder(context.Context) error {
	if s.reach(atLockCheck) == refuse {
		return errRefused
	}
	if s.backend.holder != nil {
		return fault.StateLocked
	}
	return nil
}

func (s *store) Free(_ context.Context, id string) error {
	return s.write(atUnlock, func() error {
		holder := s.backend.holder
		if holder == nil || holder.run == nil || holder.run.id != id {
			return nil
		}
		if holder.applying {
			s.violate("the lock of a live apply was freed")
		}
		s.backend.holder = nil
		return nil
	})
}
