package api_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/types"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/outputs"
)

func TestJSONKeys(t *testing.T) {
	var lines []string
	for name, object := range exported(t) {
		if _, isType := object.(*types.TypeName); isType {
			for key := range keysOf(object.Type()) {
				lines = append(lines, name+"."+key)
			}
		}
	}
	set, err := outputs.Parse([]byte(`{"shown": {"type": "number", "value": 1, "sensitive": false}, "hidden": {"sensitive": true}}`))
	require.NoError(t, err)
	encoded, err := json.Marshal(set)
	require.NoError(t, err)
	var entries map[string]map[string]any
	require.NoError(t, json.Unmarshal(encoded, &entries))
	for name, entry := range entries {
		for key := range entry {
			lines = append(lines, fmt.Sprintf("outputs.Set.%s.%s", name, key))
		}
	}
	compare(t, "json.txt", lines)
}

// keysOf returns the keys that encoding/json gives a struct, each with its value's
// type. A type that encodes itself has none.
func keysOf(t types.Type) map[string]types.Type {
	keys := map[string]types.Type{}
	fields, ok := t.Underlying().(*types.Struct)
	if !ok || types.NewMethodSet(types.NewPointer(t)).Lookup(nil, "MarshalJSON") != nil {
		return nil
	}
	for i := range fields.NumFields() {
		field := fields.Field(i)
		name, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ",")
		_, isFunc := field.Type().Underlying().(*types.Signature)
		switch embedded := keysOf(field.Type()); {
		case name == "-" || isFunc:
		case name == "" && field.Embedded() && len(embedded) > 0:
			for key, value := range embedded {
				keys[key] = value
			}
		case field.Exported():
			keys[cmp.Or(name, field.Name())] = field.Type()
		}
	}
	return keys
}

// pathsIn returns a path and all that lie below it in the JSON of a type.
func pathsIn(path string, t types.Type) []string {
	switch container := t.Underlying().(type) {
	case *types.Pointer:
		return pathsIn(path, container.Elem())
	case *types.Slice:
		return pathsIn(path+"[]", container.Elem())
	}
	paths := []string{path}
	for key, value := range keysOf(t) {
		paths = append(paths, pathsIn(path+"."+key, value)...)
	}
	return paths
}
