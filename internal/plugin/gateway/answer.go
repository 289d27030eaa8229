package gateway

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

// Fields of a change's reply, and of the schemas that give its values their types.
const (
	appliedState    protowire.Number = 1
	appliedPrivate  protowire.Number = 2
	appliedIdentity protowire.Number = 5
	identityData    protowire.Number = 1
	valueMsgpack    protowire.Number = 1
	valueJSON       protowire.Number = 2

	typesResources     protowire.Number = 2
	schemaVersion      protowire.Number = 1
	schemaBlock        protowire.Number = 2
	blockAttributes    protowire.Number = 2
	blockBlocks        protowire.Number = 3
	identityAttributes protowire.Number = 2
	attributeName      protowire.Number = 1
	attributeType      protowire.Number = 2
	attributeSensitive protowire.Number = 7
	attributeNested    protowire.Number = 10
	nestedAttributes   protowire.Number = 1
	nestedBlock        protowire.Number = 2
	nestedMode         protowire.Number = 3

	modeList, modeSet, modeMap = 2, 3, 4
)

// answer turns the reply to a change into what Terraform would save of it. It fails if the reply leaves that in doubt.
func (s Schema) answer(resourceType string, reply wire.Message, deletes bool) (recording.Answer, error) {
	answer := recording.Answer{Failed: reportsError(reply, appliedDiagnostics)}
	hasObject := !isNull(reply.Get(appliedState))
	switch {
	case deletes && hasObject:
		return answer, errors.New("a delete has left the object")
	case !deletes && !hasObject && !answer.Failed:
		return answer, errors.New("a change has succeeded without an object, which may exist all the same")
	case !hasObject:
		return answer, nil
	}
	schema := wire.Message(s.Types).Lookup(typesResources, resourceType)
	block := schema.Get(schemaBlock)
	attributes, err := toJSON(reply.Get(appliedState), blockType(block))
	answer.Object = &statefile.Returned{SchemaVersion: schema.Get(schemaVersion).Number(), Attributes: attributes, Private: reply.Get(appliedPrivate)}
	answer.SecretID = slices.ContainsFunc(block.All(blockAttributes), func(attribute wire.Message) bool {
		return string(attribute.Get(attributeName)) == "id" && attribute.Get(attributeSensitive).Number() == 1
	})
	if identity := reply.Get(appliedIdentity).Get(identityData); !isNull(identity) {
		schema := wire.Message(s.Identities).Lookup(identitiesByType, resourceType)
		answer.Object.IdentityVersion = schema.Get(schemaVersion).Number()
		answer.Object.Identity, _ = toJSON(identity, cty.Object(attributeTypes(schema.All(identityAttributes)))) // the next read gives it too
	}
	return answer, err
}

// typeOf searches the whole schema, so a caller that needs the type twice keeps it.
func (s Schema) typeOf(resourceType string) cty.Type {
	return blockType(wire.Message(s.Types).Lookup(typesResources, resourceType).Get(schemaBlock))
}

// unknownAmong returns the attributes with a secret that the plan did not know, and so may not have marked.
func (s Schema) unknownAmong(resourceType string, secrets Secrets) []string {
	if len(secrets.In) == 0 {
		return nil
	}
	planned, err := msgpack.Unmarshal(secrets.Planned, s.typeOf(resourceType))
	if err != nil || planned.IsNull() {
		return secrets.In
	}
	return slices.DeleteFunc(secrets.In, func(name string) bool { return planned.GetAttr(name).IsWhollyKnown() })
}

func isNull(value wire.Message) bool {
	const msgpackNil = "\xc0"
	encoded := string(value.Get(valueMsgpack)) + string(value.Get(valueJSON))
	return encoded == "" || encoded == msgpackNil || encoded == "null"
}

func decode(encoded wire.Message, t cty.Type) (cty.Value, error) {
	if data := encoded.Get(valueMsgpack); len(data) > 0 {
		return msgpack.Unmarshal(data, t)
	}
	return ctyjson.Unmarshal(encoded.Get(valueJSON), t)
}

// toJSON makes null of what a failed create has left unknown.
func toJSON(encoded wire.Message, t cty.Type) (json.RawMessage, error) {
	value, err := decode(encoded, t)
	if err != nil {
		return nil, err
	}
	return ctyjson.Marshal(cty.UnknownAsNull(value), t)
}

func blockType(block wire.Message) cty.Type {
	types := attributeTypes(block.All(blockAttributes))
	for _, nested := range block.All(blockBlocks) {
		t := collectionOf(blockType(nested.Get(nestedBlock)), nested.Get(nestedMode))
		if t.HasDynamicTypes() && (t.IsListType() || t.IsMapType()) { // whose blocks can then differ in type
			t = cty.DynamicPseudoType
		}
		types[string(nested.Get(attributeName))] = t
	}
	return cty.Object(types)
}

func attributeTypes(attributes []wire.Message) map[string]cty.Type {
	types := map[string]cty.Type{}
	for _, attribute := range attributes {
		t, err := ctyjson.UnmarshalType(attribute.Get(attributeType))
		if nested := attribute.Get(attributeNested); err != nil { // only protocol 6 has attributes without a type
			t = collectionOf(cty.Object(attributeTypes(nested.All(nestedAttributes))), nested.Get(nestedMode))
		}
		types[string(attribute.Get(attributeName))] = t.WithoutOptionalAttributesDeep()
	}
	return types
}

func collectionOf(element cty.Type, mode wire.Message) cty.Type {
	switch mode.Number() {
	case modeList:
		return cty.List(element)
	case modeSet:
		return cty.Set(element)
	case modeMap:
		return cty.Map(element)
	default:
		return element
	}
}
