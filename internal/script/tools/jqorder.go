package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/itchyny/gojq"
)

// keyOrder holds the order of keys in the objects that were read. jq keeps
// that order, and gojq, whose objects are Go maps, would sort them.
type keyOrder map[unsafe.Pointer][]string

func (o keyOrder) keys(object map[string]any) []string {
	if keys, ok := o[reflect.ValueOf(object).UnsafePointer()]; ok {
		return keys
	}
	return slices.Sorted(maps.Keys(object))
}

// decodeAll returns the values before an error along with it.
func (o keyOrder) decodeAll(data []byte) (values []any, err error) {
	stream := json.NewDecoder(bytes.NewReader(data))
	for {
		var raw json.RawMessage // checks syntax and depth for decode
		if err := stream.Decode(&raw); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return values, fmt.Errorf("invalid JSON: %w", err)
		}
		tokens := json.NewDecoder(bytes.NewReader(raw))
		tokens.UseNumber()
		values = append(values, o.decode(tokens))
	}
}

func (o keyOrder) decode(tokens *json.Decoder) any {
	token, _ := tokens.Token()
	switch token {
	case json.Delim('['):
		list := []any{}
		for tokens.More() {
			list = append(list, o.decode(tokens))
		}
		_, _ = tokens.Token()
		return list
	case json.Delim('{'):
		object, keys := map[string]any{}, []string(nil)
		for tokens.More() {
			key, _ := o.decode(tokens).(string)
			if _, seen := object[key]; !seen {
				keys = append(keys, key)
			}
			object[key] = o.decode(tokens)
		}
		_, _ = tokens.Token()
		o[reflect.ValueOf(object).UnsafePointer()] = keys
		return object
	}
	return token
}

func (o keyOrder) encode(value any, indent string) string {
	var compact, pretty bytes.Buffer
	o.write(&compact, value)
	if indent == "" || json.Indent(&pretty, compact.Bytes(), "", indent) != nil {
		return compact.String()
	}
	return pretty.String()
}

func (o keyOrder) write(out *bytes.Buffer, value any) {
	switch value := value.(type) {
	case []any:
		out.WriteByte('[')
		for i, element := range value {
			out.WriteString(strings.Repeat(",", min(i, 1)))
			o.write(out, element)
		}
		out.WriteByte(']')
	case map[string]any:
		out.WriteByte('{')
		for i, key := range o.keys(value) {
			out.WriteString(strings.Repeat(",", min(i, 1)))
			o.write(out, key)
			out.WriteByte(':')
			o.write(out, value[key])
		}
		out.WriteByte('}')
	default:
		text, _ := gojq.Marshal(value) // it fails for no value that gojq makes
		out.Write(text)
	}
}

// orderedFunctions replace the built-in ones that show an object's order.
const orderedFunctions = `
def keys_unsorted: if type == "object" then _keys_in_order else keys end;
def _each_in_order: if type == "object" then .[_keys_in_order[]] else .[] end;
def to_entries: [keys_unsorted[] as $key | {$key, value: .[$key]}];
def map(f): [_each_in_order | f];
def tojson: _json_in_order;
def tostring: if type == "string" then . else tojson end;
.`

// honour changes query to walk objects in order, given the options returned.
func (o keyOrder) honour(query *gojq.Query) ([]gojq.CompilerOption, error) {
	prelude, err := gojq.Parse(orderedFunctions)
	if err != nil {
		return nil, err
	}
	orderIterations(reflect.ValueOf(query))
	query.FuncDefs = append(prelude.FuncDefs, query.FuncDefs...)
	return []gojq.CompilerOption{
		gojq.WithFunction("_json_in_order", 0, 0, func(value any, _ []any) any { return o.encode(value, "") }),
		gojq.WithFunction("_keys_in_order", 0, 0, func(value any, _ []any) any {
			object, _ := value.(map[string]any)
			keys := []any{}
			for _, key := range o.keys(object) {
				keys = append(keys, key)
			}
			return keys
		}),
	}, nil
}

// orderIterations turns each "TERM[]" into "(TERM | _each_in_order)". gojq has
// no walker for its syntax tree.
func orderIterations(node reflect.Value) {
	switch node.Kind() {
	case reflect.Slice:
		for i := range node.Len() {
			orderIterations(node.Index(i))
		}
	case reflect.Struct:
		for i := range node.NumField() {
			orderIterations(node.Field(i))
		}
	case reflect.Pointer:
		orderIterations(node.Elem())
		if term, ok := node.Interface().(*gojq.Term); ok && term != nil {
			orderTerm(term)
		}
	default:
	}
}

func orderTerm(term *gojq.Term) {
	for {
		i := slices.IndexFunc(term.SuffixList, func(s *gojq.Suffix) bool { return s.Iter })
		if i < 0 {
			return
		}
		before, after := *term, term.SuffixList[i+1:]
		before.SuffixList = term.SuffixList[:i]
		each := &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: "_each_in_order"}}
		if len(after) > 0 && after[0].Optional {
			each.SuffixList, after = after[:1], after[1:]
		}
		pipe := &gojq.Query{Left: &gojq.Query{Term: &before}, Op: gojq.OpPipe, Right: &gojq.Query{Term: each}}
		*term = gojq.Term{Type: gojq.TermTypeQuery, Query: pipe, SuffixList: after}
	}
}
