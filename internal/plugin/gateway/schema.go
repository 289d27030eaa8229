package gateway

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Schema is a provider's replies to the two schema calls, still encoded.
type Schema struct {
	Protocol int    `json:"protocol"`
	Types    []byte `json:"types"`
	// Identities counts only if HasIdentities: older providers lack the call.
	Identities    []byte `json:"identities"`
	HasIdentities bool   `json:"has_identities"`
}

// Field numbers, which protocols 5 and 6 share.
const (
	typesDiagnostics      protowire.Number = 4
	typesCapabilities     protowire.Number = 6
	capabilityNoSchema    protowire.Number = 2
	identitiesByType      protowire.Number = 1
	identitiesDiagnostics protowire.Number = 2
	diagnosticSeverity    protowire.Number = 1
	diagnosticSummary     protowire.Number = 2
	mapKey                protowire.Number = 1
)

// typesByName are the maps of resources, data sources, ephemeral resources, list
// resources and actions. Functions, state stores and unknown fields stay whole.
var typesByName = []protowire.Number{2, 3, 8, 9, 11}

// Size is how many bytes Terraform would have to digest.
func (s Schema) Size() int { return len(s.Types) + len(s.Identities) }

// Trim returns the schema without the types that are not named.
func (s Schema) Trim(names map[string]bool) (Schema, error) {
	types, typesErr := trim(s.Types, typesByName, names)
	identities, identitiesErr := trim(s.Identities, []protowire.Number{identitiesByType}, names)
	s.Types, s.Identities = types, identities
	return s, errors.Join(typesErr, identitiesErr)
}

func trim(message []byte, maps []protowire.Number, names map[string]bool) (kept []byte, err error) {
	err = eachField(message, func(f field) {
		if !slices.Contains(maps, f.number) || names[string(find(f.value, mapKey))] {
			kept = append(kept, f.whole...)
		}
	})
	return kept, err
}

// mustBeAsked reports whether the provider relies on getting the schema call
// before any other, as all do that do not declare otherwise.
func (s Schema) mustBeAsked() bool {
	return !isOne(find(find(s.Types, typesCapabilities), capabilityNoSchema))
}

// check refuses replies that are malformed or report an error.
func (s Schema) check() error {
	return errors.Join(checkReply(s.Types, typesDiagnostics), checkReply(s.Identities, identitiesDiagnostics))
}

func checkReply(message []byte, diagnostics protowire.Number) error {
	var reported error
	err := eachField(message, func(f field) {
		if f.number == diagnostics && isOne(find(f.value, diagnosticSeverity)) {
			reported = fmt.Errorf("the provider reports: %s", find(f.value, diagnosticSummary))
		}
	})
	return errors.Join(err, reported)
}

// field is one field of an encoded message. Its value has no tag or length.
type field struct {
	number       protowire.Number
	whole, value []byte
}

func eachField(message []byte, visit func(field)) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return fmt.Errorf("the schema is malformed: %w", protowire.ParseError(size))
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		value := message[tagSize:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		visit(field{number, message[:size], value})
		message = message[size:]
	}
	return nil
}

// find returns a field's value, or nil.
func find(message []byte, number protowire.Number) (value []byte) {
	_ = eachField(message, func(f field) { // what is malformed is not found
		if f.number == number {
			value = f.value
		}
	})
	return value
}

// isOne reports whether a value is true, or an enumeration's first.
func isOne(value []byte) bool {
	number, _ := protowire.ConsumeVarint(value)
	return number == 1
}
