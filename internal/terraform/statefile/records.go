package statefile

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
)

// SameRecords reports whether two states say the same of every object, down to what only its
// provider reads, and have the same data sources. It leaves out what those have read, since that
// can differ each time and no plan takes it from the state.
func (s *State) SameRecords(other *State) bool { return maps.Equal(s.records(), other.records()) }

// ExactContent is a digest of the outputs and the resources, as they are stored. The rest of a
// state says nothing to a plan, and Terraform may pull it in another order each time.
func (s *State) ExactContent() [sha256.Size]byte {
	var document struct{ Outputs, Resources json.RawMessage }
	_ = json.Unmarshal(s.Raw, &document) // Parse has checked it.
	return sha256.Sum256(slices.Concat(document.Outputs, document.Resources))
}

// records maps each instance to its provider and all its fields.
func (s *State) records() map[string]string {
	var fields struct {
		Resources []struct{ Instances []members }
	}
	_ = json.Unmarshal(s.Raw, &fields) // Parse has checked it.
	records := map[string]string{}
	for i, r := range s.allResources() {
		for j, instance := range r.Instances {
			record := r.Provider
			if r.Managed() {
				stored := fields.Resources[i].Instances[j]
				// Some versions store these in any order. A plan shows a change of them as an update.
				delete(stored, "sensitive_attributes")
				record += string(encode(stored))
			}
			if address := r.Address(instance); !IsOwn(address) {
				records[address+" "+instance.Deposed] = record
			}
		}
	}
	return records
}

// allResources returns the resources in the order of the document, with tfsafe's own.
func (s *State) allResources() []Resource {
	var document struct{ Resources []Resource }
	_ = json.Unmarshal(s.Raw, &document) // Parse has checked it.
	return document.Resources
}
