package gateway

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/terraform/wire"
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
	diagnosticDetail      protowire.Number = 3
)

const severityError = 1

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

func trim(message wire.Message, maps []protowire.Number, names map[string]bool) ([]byte, error) {
	kept, err := message.Filter(func(f wire.Field) bool { return !slices.Contains(maps, f.Number) || names[f.Value.Key()] })
	return kept, malformed(err)
}

// hasTypes reports whether any type is left after Trim.
func (s Schema) hasTypes() bool {
	return slices.ContainsFunc(typesByName, func(field protowire.Number) bool { return len(wire.Message(s.Types).All(field)) > 0 })
}

// mustBeAsked reports whether the provider relies on getting the schema call
// before any other, as all do that do not declare otherwise.
func (s Schema) mustBeAsked() bool {
	return wire.Message(s.Types).Get(typesCapabilities).Get(capabilityNoSchema).Number() == 0
}

// check refuses replies that are malformed or report an error.
func (s Schema) check() error {
	return errors.Join(checkReply(s.Types, typesDiagnostics), checkReply(s.Identities, identitiesDiagnostics))
}

func checkReply(message wire.Message, diagnostics protowire.Number) error {
	var reported error
	err := message.Each(func(f wire.Field) {
		if f.Number == diagnostics && f.Value.Get(diagnosticSeverity).Number() == severityError {
			reported = fmt.Errorf("the provider reports: %s", f.Value.Get(diagnosticSummary))
		}
	})
	return errors.Join(malformed(err), reported)
}

func malformed(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("the schema is malformed: %w", cause)
}
