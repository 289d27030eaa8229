package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// identity is how a type of resource names its objects.
type identity int

const (
	// The usual identity gives each object an id of its own, which a change by hand alters.
	_ identity = iota
	// noID has no id attribute.
	noID
	// fixedID has the same id for each object of a resource, so there is only ever one.
	fixedID
)

// resource is a block of the configuration.
type resource struct {
	address, movedFrom  string
	identity            identity
	createBeforeDestroy bool
	generation          int
	// unrecorded passes no gateway, and stateOnly has objects whose loss does no harm.
	unrecorded, stateOnly bool
	// fixed is the object of a resource with fixedID.
	fixed *object
}

// object is a thing in the cloud.
type object struct {
	exists   bool
	identity identity
	// label stands for its id, or without one, for its attributes.
	label   int
	drifted bool
	// stateOnly is set if deleting one entry of it leaves any other as it is.
	stateOnly bool
	// origin is the apply that created it, and the address there, as a receipt shows it.
	origin origin
	// stored is set once a backend has held it, and accepted once a person has let it go.
	stored, accepted bool
	// unprovable is set if no state could show that it is missing. Terraform does not say
	// whether a create that failed has made an object, nor whether a new object without
	// an id differs from the one that had been deleted by hand.
	unprovable bool
}

type origin struct{ run, address string }

// entry is an object in a state.
type entry struct {
	address           string
	object            *object
	label, generation int
	tainted, deposed  bool
}

// state never changes once it has been made.
type state struct {
	lineage string
	serial  uint64
	owner   string
	entries []entry
	output  int
}

func (s *state) tracks(o *object) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return e.object == o })
}

func (s *state) sameContent(other *state) bool {
	return s.owner == other.owner && s.output == other.output && slices.Equal(s.entries, other.entries)
}

func (s *state) empty() bool { return s.sameContent(&state{}) }

func (s *state) with(change func(*state)) *state {
	next := *s
	next.entries = slices.Clone(s.entries)
	change(&next)
	slices.SortStableFunc(next.entries, func(a, b entry) int { return strings.Compare(a.address, b.address) })
	return &next
}

func (s *state) current(address string) int {
	return slices.IndexFunc(s.entries, func(e entry) bool { return e.address == address && !e.deposed })
}

// labelled holds an id for each label, with its real fingerprints. No two of those are
// equal, so that no history depends on a chance of 1 in 65,536.
var labelled = func() (ids []labelledID) {
	seen := map[string]bool{}
	for i := 0; len(ids) < 300; i++ {
		id := "id-" + strconv.Itoa(i)
		if o := statefile.WithID(id); !seen[o.Fingerprint] && !seen[o.Twin] && o.Fingerprint != o.Twin {
			seen[o.Fingerprint], seen[o.Twin], ids = true, true, append(ids, labelledID{id, o})
		}
	}
	return ids
}()

type labelledID struct {
	id     string
	object statefile.Object
}

// asRead is the state as a store would return it.
func (s *state) asRead(backend string) guard.State {
	snapshot := ledger.Snapshot{Backend: backend, Lineage: s.lineage, Serial: s.serial, Owner: s.owner, Content: s.content}
	for _, e := range s.entries {
		o := labelled[e.label].object
		if o.Address, o.Deposed, o.HasID = e.address, e.deposed, e.object.identity != noID; e.tainted {
			o.Fingerprint, o.Twin = o.Twin, o.Fingerprint
		}
		if !o.HasID {
			o.ID = ""
		}
		snapshot.Objects = append(snapshot.Objects, o)
	}
	if s.output != 0 {
		snapshot.Outputs = map[string]json.RawMessage{"o": strconv.AppendInt(nil, int64(s.output), 10)}
	}
	return guard.State{Snapshot: snapshot, Document: &statefile.State{}}
}

func (s *state) content() string {
	text := fmt.Sprintf("%s %d", s.owner, s.output)
	for _, e := range s.entries {
		text += fmt.Sprintf(" [%s %d %d %t %t]", e.address, e.label, e.generation, e.tainted, e.deposed)
	}
	return text
}

// backend is one address at which a state can be.
type backend struct {
	name string
	// versions ends with the current state, or if that is torn, with the last whole one.
	versions []*state
	torn     bool
	// holder is the call whose Terraform took the lock. It may be dead.
	holder *call
	// backup is the state from before somebody tampered with it.
	backup *state
}

func (b *backend) state() *state { return b.versions[len(b.versions)-1] }

func (b *backend) store(s *state) {
	b.versions, b.torn = append(b.versions, s), false
	for _, e := range s.entries {
		e.object.stored = true
	}
}

func (b *backend) previous() *state { return b.versions[max(0, len(b.versions)-2)] }
