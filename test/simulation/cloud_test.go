package simulation

import (
	"slices"
	"strconv"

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
	// generation rises with each edit that forces a replacement.
	generation int
	// unrecorded is set if its creates pass no gateway.
	unrecorded bool
	// stateOnly is set if its objects are nowhere but in the state, so that losing one does no harm.
	stateOnly bool
	// fixed is the object of a resource with fixedID.
	fixed *object
}

// configuration is all that a plan is made from, besides the state and the cloud.
type configuration struct {
	resources []resource
	output    int
	// revision rises with each edit.
	revision int
	// imports maps addresses to the objects that are to be imported there.
	imports            map[string]*object
	destroy, noRefresh bool
}

// object is a thing in the cloud.
type object struct {
	exists   bool
	identity identity
	// label stands for its id, or without one, for its attributes.
	label   int
	drifted bool
	// generation is that of its resource when it was made.
	generation int
	// stateOnly is set if deleting one entry of it leaves any other as it is.
	stateOnly bool
	origin    origin
	// stored is set once a backend has held it.
	stored bool
	// repaired is set once a person has removed it from the state, or moved it there.
	repaired bool
	// letGo is set once it may be outside the state: a person has given it up, or an exemption covers it.
	letGo bool
	// halfMade is set if its create failed, and lookAlike if no id tells it from the object that it replaces.
	halfMade, lookAlike bool
}

// origin is the apply that created an object, and the address there, as a receipt shows it.
type origin struct{ run, address string }

func (w *world) newLabel() int {
	w.labelCount++
	return w.labelCount
}

func (w *world) makeObject(r resource, from origin) *object {
	o := r.fixed
	if o == nil {
		o = &object{identity: r.identity, label: w.newLabel()}
		w.objects = append(w.objects, o)
	}
	if !o.exists {
		o.exists = true
		o.origin = from
		o.generation = r.generation
		o.letGo = r.stateOnly
		o.stateOnly = r.stateOnly
	}
	return o
}

// strays returns the objects that exist, that the state does not have, and that nobody has given up.
func (w *world) strays() (strays []*object) {
	now := w.backend().state()
	for _, o := range w.objects {
		if o.exists && !o.letGo && !now.tracks(o) && !slices.Contains(w.acceptedOrigins, o.origin) {
			strays = append(strays, o)
		}
	}
	return strays
}

// labelledID is the id that a label stands for, with its real fingerprints.
type labelledID struct {
	id     string
	object statefile.Object
}

// labelled is indexed by label. No two of its fingerprints are equal, so that no history
// depends on a chance of 1 in 65,536.
var labelled = func() (ids []labelledID) {
	seen := map[string]bool{}
	for i := 0; len(ids) < 300; i++ {
		id := "id-" + strconv.Itoa(i)
		o := statefile.WithID(id)
		if seen[o.Fingerprint] || seen[o.Twin] || o.Fingerprint == o.Twin {
			continue
		}
		seen[o.Fingerprint] = true
		seen[o.Twin] = true
		ids = append(ids, labelledID{id, o})
	}
	return ids
}()
