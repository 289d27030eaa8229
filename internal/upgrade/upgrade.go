// Package upgrade holds all that tfsafe knows of what earlier releases stored. The code that
// opens stored data passes it through here, and then deals with the current form alone.
//
// The package imports nothing of tfsafe's, so that any package can use it.
// Releases are named by their commits: fce76ab was the first, and 042ba5d the second. What
// each of them stored is a fixture in test/e2e/testdata.
package upgrade

import (
	"encoding/json"
	"strings"
)

// Both releases kept their facts in outputs of the state. The next apply drops them, and stores the mark.
const (
	OwnerOutput = "tfsafe_owner"
	PlaceOutput = "tfsafe_module"
	// PublicOutput lists the outputs of a child module that are not sensitive.
	PublicOutput = "tfsafe_public_outputs"
)

// IsOwnOutput reports whether an output has one of those names.
func IsOwnOutput(name string) bool {
	return name == OwnerOutput || name == PlaceOutput || name == PublicOutput
}

// Place returns the place in the value of PlaceOutput, where a digest could follow it.
func Place(output string) string {
	place, _, _ := strings.Cut(output, " ")
	return place
}

// ImpliedPlace is the place of a module whose state has an owner but records no place, unless
// the receipt names one. Release fce76ab ran every module there, and wrote only the owner.
const ImpliedPlace = "_/_/_/_/_/_"

// BackendRecordInClear is where fce76ab left init's copy of the backend's settings, with their
// secrets. The path is relative to the deployment's directory.
const BackendRecordInClear = "work/" + ImpliedPlace + "/.terraform/terraform.tfstate"

// ShortKeyDigestSize is how many bytes of its digest a hidden instance key has in the addresses
// of a receipt from fce76ab. Such an address cannot be converted, since its key is unknown.
const ShortKeyDigestSize = 3

// Receipt converts the JSON inside a receipt. What it cannot read it returns unchanged, so that
// the caller reports the damage.
//
// Release fce76ab had room for one unsettled run, in the keys "r", "c" and "u". Release 042ba5d
// wrote those keys in receipts of both formats, and added the list "x" only if they did not say it all.
func Receipt(stored []byte) []byte {
	var old struct {
		Run string `json:"r"`
		// Creates maps each address to the fingerprint of the object that was there before.
		Creates map[string]string `json:"c"`
		Unsaved bool              `json:"u"`
	}
	if err := json.Unmarshal(stored, &old); err != nil || old.Run == "" {
		return stored
	}
	creates := map[string]any{}
	for address, before := range old.Creates {
		creates[address] = map[string]string{"b": before}
	}
	run := map[string]any{"r": old.Run, "c": creates, "u": old.Unsaved}
	return withDefault(stored, "x", []any{run})
}

// Record converts the content of record.json, whose receipt has that serial. What it cannot
// read it returns unchanged.
//
// Release fce76ab did not note the serial that an apply started from. But its receipt stayed at
// that serial until the apply was settled.
func Record(stored []byte, serial uint64) []byte {
	return withDefault(stored, "base", serial)
}

// withDefault adds a key to a JSON object that lacks it.
func withDefault(object []byte, key string, value any) []byte {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil || fields == nil || fields[key] != nil {
		return object
	}
	fields[key], _ = json.Marshal(value) // The values here are texts, numbers and flags, so this cannot fail.
	converted, _ := json.Marshal(fields)
	return converted
}
