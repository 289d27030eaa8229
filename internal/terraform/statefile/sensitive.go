package statefile

import (
	"bytes"
	"encoding/json"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfsafe/tfsafe/internal/redact"
)

// Sensitive returns the values of the attributes that the state marks, and of the
// sensitive outputs that counts accepts.
func (s *State) Sensitive(counts func(output string) bool) (values []string) {
	for name, output := range s.Outputs {
		if output.Sensitive && counts(name) {
			values = append(values, redact.Leaves(decode(output.Value))...)
		}
	}
	for _, resource := range s.Resources {
		for _, instance := range resource.Instances {
			values = append(values, instance.sensitive()...)
		}
	}
	return values
}

// SensitivePaths returns the paths of the attributes that the state marks.
func (i Instance) SensitivePaths() (paths []Path) {
	_ = json.Unmarshal(i.SensitiveAttributes, &paths) // Old states have none.
	return paths
}

func (i Instance) sensitive() (values []string) {
	paths := i.SensitivePaths()
	if len(paths) == 0 {
		return nil
	}
	attributes := decode(i.Attributes)
	for _, path := range paths {
		value := attributes
		for _, step := range path {
			value = untyped(child(value, untyped(decode(step.Value))))
		}
		values = append(values, redact.Leaves(value)...)
	}
	return values
}

func decode(data json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // Parse has checked it
	return value
}

// child returns all of a value that has no such part, so that a mark is never lost.
func child(value, step any) any {
	switch parent := value.(type) {
	case map[string]any:
		if key, ok := step.(string); ok {
			return parent[key]
		}
	case []any:
		number, _ := step.(json.Number)
		if index, err := number.Int64(); err == nil && 0 <= index && index < int64(len(parent)) {
			return parent[index]
		}
	}
	return value
}

// untyped unwraps a value of a dynamic type, which a state keeps along with that type.
func untyped(value any) any {
	if wrapper, ok := value.(map[string]any); ok && len(wrapper) == 2 && wrapper["value"] != nil {
		encoded, _ := json.Marshal(wrapper["type"]) // it came from JSON
		if _, err := ctyjson.UnmarshalType(encoded); err == nil {
			return wrapper["value"]
		}
	}
	return value
}
