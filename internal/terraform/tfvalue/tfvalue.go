// Package tfvalue carries users' values into the files that Terraform reads,
// exactly and as text.
package tfvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"unicode/utf8"
)

// Normalize returns value as encoding/json sees it: maps, slices, strings,
// json.Number, booleans and nil. Its errors quote no part of the value.
func Normalize(value any) (any, error) {
	data, err := json.Marshal(value)
	if unsupported, ok := errors.AsType[*json.UnsupportedTypeError](err); ok {
		return nil, fmt.Errorf("a %s has no JSON form", unsupported.Type)
	} else if err != nil {
		return nil, errors.New("it has no JSON form: look for NaN, infinity, a cycle or a failing MarshalJSON")
	}
	// The encoder silently replaces bytes that are not UTF-8.
	if bytes.Contains(data, []byte(`\ufffd`)) && anyPart(reflect.ValueOf(value), 0, isInvalidText) || !utf8.Valid(data) {
		return nil, errors.New("it holds text that is not UTF-8: pass binary data as base64")
	}
	return Decode(data)
}

// Decode parses one JSON document, keeping every digit.
func Decode(data []byte) (any, error) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	if err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		err = errors.New("text follows the JSON document")
	}
	return value, err
}

func isInvalidText(v reflect.Value) bool {
	return v.Kind() == reflect.String && !utf8.ValidString(v.String())
}

// anyPart reports whether a value of Go's, or any part of it that JSON would take, matches.
func anyPart(v reflect.Value, depth int, matches func(reflect.Value) bool) bool {
	const maxDepth = 1000 // a cycle can hide behind a MarshalJSON
	if matches(v) {
		return true
	}
	var parts []reflect.Value
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		parts = append(parts, v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			parts = append(parts, v.Index(i))
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			parts = append(parts, key, item)
		}
	case reflect.Struct:
		for field, item := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				parts = append(parts, item)
			}
		}
	}
	for _, part := range parts {
		if depth < maxDepth && anyPart(part, depth+1, matches) {
			return true
		}
	}
	return false
}

var templateEscaper = strings.NewReplacer("${", "$${", "%{", "%%{")

// Escape copies a normalised value for a place where Terraform reads strings,
// keys too, as templates.
func Escape(value any) any {
	return MapStrings(value, templateEscaper.Replace, templateEscaper.Replace)
}

// MapStrings copies a normalised value, changing its keys and its strings.
func MapStrings(value any, changeKey, change func(string) string) any {
	switch v := value.(type) {
	case string:
		return change(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = MapStrings(item, changeKey, change)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			object[changeKey(key)] = MapStrings(item, changeKey, change)
		}
		return object
	default:
		return value
	}
}

// WriteFile writes value as JSON to a file that only its owner can read.
func WriteFile(path string, value any) error {
	data, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
