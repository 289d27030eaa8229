package statefile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	tainted           = "tainted"
	fingerprintLength = 4
)

// Object is one thing outside the state that the state tracks.
type Object struct {
	Address string
	// Deposed is set for an object that has been replaced and is yet to be deleted.
	Deposed bool
	// HasID is set if the object has an id attribute. Otherwise its fingerprint covers
	// all attributes, and so also changes while the object stays the same.
	HasID bool
	// Fingerprint goes into receipts, so it is too short to confirm a guessed value.
	// It covers whether the object is tainted, and Twin is what it would be otherwise.
	Fingerprint, Twin string
	// Digest is of the same as Fingerprint, tainted or not, and long enough to tell any two objects apart.
	// Like ID, which is the id attribute as JSON or else empty, it may give away a secret.
	Digest, ID string
}

// Is reports whether the object has that fingerprint, tainted or not.
func (o Object) Is(fingerprint string) bool {
	return fingerprint == o.Fingerprint || fingerprint == o.Twin
}

// WithID returns an object of which only the id attribute is known.
func WithID(id string) Object {
	return Instance{Attributes: encode(map[string]string{"id": id})}.Object("")
}

// Objects returns those of the managed resources, sorted by address.
func (s *State) Objects() []Object {
	var objects []Object
	for _, r := range s.Resources {
		// This is Terraform's own order, which a state that tfsafe has added to gets only once it is stored.
		for _, instance := range slices.SortedStableFunc(slices.Values(r.Instances), func(a, b Instance) int { return strings.Compare(a.Deposed, b.Deposed) }) {
			if r.Managed() {
				objects = append(objects, instance.Object(r.Address(instance)))
			}
		}
	}
	slices.SortStableFunc(objects, func(a, b Object) int { return strings.Compare(a.Address, b.Address) })
	return objects
}

// Tainted reports whether the object's creation failed or was cut short.
func (i Instance) Tainted() bool { return i.Status == tainted }

// Object returns what the rules know of the instance, if it has that address.
func (i Instance) Object(address string) Object {
	var attributes struct{ ID json.RawMessage }
	_ = json.Unmarshal(i.Attributes, &attributes) // Very old providers have none.
	o := Object{Address: address, Deposed: i.Deposed != ""}
	o.HasID = !slices.Contains([]string{"", "null", `""`}, string(attributes.ID))
	if o.HasID {
		o.ID = string(compact(attributes.ID))
	}
	identity := []byte(o.ID)
	if !o.HasID {
		identity = compact(i.Attributes)
	}
	o.Digest = digest("", identity)
	o.Fingerprint = o.Digest[:fingerprintLength]
	o.Twin = digest(tainted, identity)[:fingerprintLength]
	if i.Tainted() {
		o.Fingerprint, o.Twin = o.Twin, o.Fingerprint
	}
	return o
}

// AttributesDigest tells apart objects that have one id, as in two regions.
func (i Instance) AttributesDigest() string { return digest("", compact(i.Attributes)) }

// AttributesFingerprint is as short as an object's fingerprint.
func (i Instance) AttributesFingerprint() string { return i.AttributesDigest()[:fingerprintLength] }

func digest(status string, identity []byte) string {
	sum := sha256.Sum256(append([]byte(status), identity...))
	return hex.EncodeToString(sum[:16])
}

// Content is a digest of the mark, the outputs and of every instance's attributes. It does not
// depend on the lineage, the serial or the layout. It is as secret as the state.
func (s *State) Content() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%v\n", s.Mark)
	for _, name := range slices.Sorted(maps.Keys(s.Outputs)) {
		fmt.Fprintf(hash, "%q %s\n", name, compact(s.Outputs[name].Value))
	}
	for _, r := range s.Resources {
		for _, i := range r.Instances {
			fmt.Fprintf(hash, "%s %q %q %s\n", r.Address(i), i.Status, i.Deposed, compact(i.Attributes))
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func compact(value json.RawMessage) []byte {
	var compacted bytes.Buffer
	_ = json.Compact(&compacted, value) // Parse has checked it
	return compacted.Bytes()
}
