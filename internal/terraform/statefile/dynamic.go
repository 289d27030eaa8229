package statefile

import (
	"bytes"
	"encoding/json"
	"regexp"
)

// wrapperStart finds the one kind of object whose keys Terraform does not sort: a value of
// dynamic type is stored as {"value": …, "type": …}.
var wrapperStart = regexp.MustCompile(`\{\s*"value"\s*:`)

// PlainAttributes returns the attributes as "show -json" has them, with each value of
// dynamic type out of its wrapper.
func (i Instance) PlainAttributes() json.RawMessage { return unwrap(i.Attributes) }

func unwrap(raw json.RawMessage) json.RawMessage {
	at := wrapperStart.FindIndex(raw)
	if at == nil {
		return raw
	}
	var list []json.RawMessage
	var object map[string]json.RawMessage
	switch {
	case bytes.HasPrefix(raw, []byte("[")) && json.Unmarshal(raw, &list) == nil:
		for i := range list {
			list[i] = unwrap(list[i])
		}
		raw, _ = json.Marshal(list) // it came from JSON
	case json.Unmarshal(raw, &object) != nil: // a string
	case at[0] == 0 && len(object) == 2 && object["type"] != nil:
		return object["value"]
	default:
		for name := range object {
			object[name] = unwrap(object[name])
		}
		raw, _ = json.Marshal(object)
	}
	return raw
}
