package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// entry is an object in a state.
type entry struct {
	address           string
	object            *object
	label, generation int
	tainted, deposed  bool
}

// state is Terraform's. It never changes once it has been made.
type state struct {
	lineage string
	serial  uint64
	owner   string
	entries []entry
	// output is the value of the module's one output, or 0 if there is none.
	output int
}

func (s *state) tracks(o *object) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return e.object == o })
}

func (s *state) hasAddress(address string) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return e.address == address })
}

// current returns the index of the entry at an address that is not deposed, or -1.
func (s *state) current(address string) int {
	return slices.IndexFunc(s.entries, func(e entry) bool { return e.address == address && !e.deposed })
}

func (s *state) sameContent(other *state) bool {
	return s.owner == other.owner && s.output == other.output && slices.Equal(s.entries, other.entries)
}

func (s *state) empty() bool { return s.sameContent(&state{}) }

// sameVersion reports whether Terraform would take one for the other.
func (s *state) sameVersion(other *state) bool {
	return s.empty() && other.empty() || s.lineage == other.lineage && s.serial == other.serial
}

// isLive reports whether the deployment would take the state for its own.
func (s *state) isLive() bool { return s.owner == "" || s.owner == ownerValue }

// isMoved reports whether a move has put its note in the owner's place.
func (s *state) isMoved() bool { return strings.HasPrefix(s.owner, "moved to ") }

// with returns a changed copy.
func (s *state) with(change func(*state)) *state {
	next := *s
	next.entries = slices.Clone(s.entries)
	change(&next)
	slices.SortStableFunc(next.entries, func(a, b entry) int { return strings.Compare(a.address, b.address) })
	return &next
}

// known is what the ledger sees of the entry.
func (e entry) known() statefile.Object {
	o := labelled[e.label].object
	o.Address = e.address
	o.Deposed = e.deposed
	o.HasID = e.object.identity != noID
	if e.tainted {
		o.Fingerprint, o.Twin = o.Twin, o.Fingerprint
	}
	if !o.HasID {
		o.ID = ""
	}
	return o
}

// snapshot is what the ledger sees of the state, if it is read from that backend.
func (s *state) snapshot(backend string) ledger.Snapshot {
	snapshot := ledger.Snapshot{Backend: backend, Lineage: s.lineage, Serial: s.serial, Owner: s.owner, Shown: hide, Content: s.content}
	snapshot.Attributes = func(statefile.Object) string { return "" } // The label stands for all of them.
	for _, e := range s.entries {
		snapshot.Objects = append(snapshot.Objects, e.known())
	}
	if s.output != 0 {
		snapshot.Outputs = map[string]json.RawMessage{"o": strconv.AppendInt(nil, int64(s.output), 10)}
	}
	return snapshot
}

func (s *state) content() string {
	text := fmt.Sprintf("%s %d", s.owner, s.output)
	for _, e := range s.entries {
		text += fmt.Sprintf(" [%s %d %d %t %t]", e.address, e.label, e.generation, e.tainted, e.deposed)
	}
	return text
}

func (s *state) String() string {
	return fmt.Sprintf("%s, serial %d: %s", s.lineage, s.serial, s.content())
}
