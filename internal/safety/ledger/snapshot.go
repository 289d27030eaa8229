package ledger

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Snapshot is what the rules read of a state. The zero value is no state.
type Snapshot struct {
	// Backend identifies where the state was read, and File is its path if it is a local file.
	Backend, File string
	Lineage       string
	Serial        uint64
	// Owner is that of the state's mark: see OwnerValue and MovedNote.
	Owner string
	// Objects are sorted by address.
	Objects []statefile.Object
	// Outputs holds the root module's outputs.
	Outputs map[string]json.RawMessage
	// HasData is set if the state holds the result of a data source.
	HasData bool
	// Torn is set for a file that has been cut short, and which otherwise counts as no state.
	Torn bool
	// Shown hides the secrets in an address. It can be nil.
	Shown func(address string) string
	// Content returns a text that is equal for states that differ only in lineage and
	// serial. It is costly, and needed only while there is a rescued state.
	Content func() string
	// Attributes returns the fingerprint of all that one of the objects holds. It is needed only in a recovery.
	Attributes func(statefile.Object) string
}

// SnapshotOf reads a state.
func SnapshotOf(state *statefile.State) Snapshot {
	s := Snapshot{
		Lineage: state.Lineage,
		Serial:  state.Serial,
		Owner:   state.Mark.Owner,
		Objects: state.Objects(),
		Outputs: map[string]json.RawMessage{},
		Content: state.Content,
		HasData: slices.ContainsFunc(state.Resources, func(r statefile.Resource) bool { return !r.Managed() && len(r.Instances) > 0 }),
	}
	instances := sync.OnceValue(state.InstancesByAddress)
	s.Attributes = func(object statefile.Object) string {
		at := instances()[object.Address]
		i := slices.IndexFunc(at, func(instance statefile.Instance) bool { return instance.Object(object.Address) == object })
		return at[i].AttributesFingerprint()
	}
	for name, output := range state.Outputs {
		s.Outputs[name] = output.Value
	}
	return s
}

func (s Snapshot) shown(address string) string {
	if s.Shown == nil {
		return address
	}
	return s.Shown(address)
}

// HoldsOnlyOwner reports whether the state holds nothing but its owner.
func (s Snapshot) HoldsOnlyOwner() bool {
	return len(s.Objects) == 0 && len(s.Outputs) == 0 && !s.HasData
}

// Empty reports whether the state holds nothing at all.
func (s Snapshot) Empty() bool { return s.HoldsOnlyOwner() && s.Owner == "" }

// Same reports whether two reads have returned the same state. All empty states count as one.
func (s Snapshot) Same(other Snapshot) bool {
	if s.Empty() && other.Empty() {
		return true
	}
	return s.Lineage == other.Lineage && s.Serial == other.Serial && s.SameObjects(other)
}

// Precedes reports whether s is an earlier version of the other state, or was read before that existed.
func (s Snapshot) Precedes(other Snapshot) bool {
	if s.Lineage == other.Lineage {
		return s.Serial < other.Serial
	}
	return s.Empty() && !other.Empty()
}

// SameObjects reports whether both track the same objects at the same addresses.
func (s Snapshot) SameObjects(other Snapshot) bool { return slices.Equal(s.Objects, other.Objects) }

func (s Snapshot) objectsDigest() string {
	parts := make([]string, 0, 2*len(s.Objects))
	for _, object := range s.Objects {
		parts = append(parts, object.Address, object.Fingerprint)
	}
	return text.Digest(parts...)
}

// at returns the objects at an address: the current one, and any that are deposed.
func (s Snapshot) at(address string) []statefile.Object {
	start, _ := slices.BinarySearchFunc(s.Objects, address, func(o statefile.Object, address string) int {
		return strings.Compare(o.Address, address)
	})
	end := start
	for end < len(s.Objects) && s.Objects[end].Address == address {
		end++
	}
	return s.Objects[start:end]
}

// current maps each address to the object that is not deposed.
func (s Snapshot) current() map[string]statefile.Object {
	objects := make(map[string]statefile.Object, len(s.Objects))
	for _, object := range s.Objects {
		if !object.Deposed {
			objects[object.Address] = object
		}
	}
	return objects
}

// types returns the resource types of the objects.
func (s Snapshot) types() map[string]bool {
	types := map[string]bool{}
	for _, object := range s.Objects {
		types[typeOf(object.Address)] = true
	}
	return types
}

// typeOf returns the resource type in an address, or "" if that cannot be read.
func typeOf(at string) string {
	parts, _ := address.Split(at)
	return parts.Type
}

// OwnerValue is how a state names the deployment id. It is ASCII, as Terraform
// normalises other text, and holds no template and no space.
func OwnerValue(id string) string { return strings.ReplaceAll(url.PathEscape(id), "%2F", "/") }

// Owner returns the OwnerValue of this deployment.
func (l Ledger) Owner() string { return OwnerValue(l.deploymentID) }

// isAnothers reports whether a state names an owner other than this deployment.
func (l Ledger) isAnothers(s Snapshot) bool { return s.Owner != "" && s.Owner != l.Owner() }

const movedPrefix = "moved to "

// MovedNote returns the text that takes the owner's place in a state that is moved to another backend.
func (l Ledger) MovedNote(to string) string {
	return fmt.Sprintf("%s%s by %s", movedPrefix, to, l.Owner())
}

func (s Snapshot) moved() bool { return strings.HasPrefix(s.Owner, movedPrefix) }
