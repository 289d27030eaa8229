package planfile

import (
	"encoding/json"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
)

// DataAttributes returns those of a terraform_data once the write is done. newID is the id that a create has given it.
// It returns nil if the plan does not know an argument, or has one of a later Terraform.
func (w Write) DataAttributes(newID string) json.RawMessage {
	dataType := cty.Object(map[string]cty.Type{
		"id": cty.String, "input": cty.DynamicPseudoType, "output": cty.DynamicPseudoType, "triggers_replace": cty.DynamicPseudoType,
	})
	planned, err := msgpack.Unmarshal(w.Planned, dataType)
	if err != nil || planned.IsNull() || !planned.IsKnown() {
		return nil
	}
	attributes := planned.AsValueMap()
	attributes["output"] = attributes["input"]
	if !attributes["id"].IsKnown() {
		attributes["id"] = cty.StringVal(newID)
	}
	encoded, err := ctyjson.Marshal(cty.ObjectVal(attributes), dataType)
	if err != nil { // A value is not known.
		return nil
	}
	return encoded
}
