package statefile

import (
	"encoding/json"
	"maps"
)

// Blank returns a snapshot that holds nothing.
func Blank(lineage string, serial uint64) *State {
	raw, _ := json.Marshal(map[string]any{"version": 4, "lineage": lineage, "serial": serial}) // a string and numbers
	return &State{Lineage: lineage, Serial: serial, Raw: raw}
}

// SameObjects reports whether both track the same objects at the same addresses.
func (s *State) SameObjects(other *State) bool {
	return maps.Equal(s.Fingerprints(), other.Fingerprints())
}
