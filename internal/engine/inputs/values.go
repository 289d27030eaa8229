package inputs

import (
	"crypto/rand"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
	"github.com/tfsafe/tfsafe/outputs"
)

// minHiddenPart is the length from which a part of a sensitive list or object is hidden. Shorter ones are
// mostly counts and flags, which would be found in every message.
const minHiddenPart = 3

var (
	valueType = reflect.TypeFor[outputs.Value]()
	setType   = reflect.TypeFor[outputs.Set]()
)

// normalize brings values into the form of decoded JSON, with each output among them as its exact value.
func normalize(what string, values map[string]any, secrets *Secrets) (map[string]any, error) {
	normal := make(map[string]any, len(values))
	for name, value := range values {
		var err error
		if normal[name], err = normalizeOne(value, secrets); err != nil {
			return nil, fault.Invalid.Errorf("%s %q: %w", what, name, err)
		}
	}
	return normal, nil
}

func normalizeOne(value any, secrets *Secrets) (any, error) {
	normal, err := tfvalue.Normalize(value)
	if err != nil || !holdsPrintedOutput(normal) {
		return normal, err
	}
	e := exchange{taken: map[string]any{}, secrets: secrets}
	if normal, err = tfvalue.Normalize(e.takeOut(reflect.ValueOf(value)).Interface()); err != nil {
		return nil, err
	}
	return e.putBack(normal)
}

// WithExactOutputs returns a value with each output inside it as its exact value, and any other as it is.
func WithExactOutputs(value any, secrets *Secrets) (any, error) {
	_, isOutput := value.(outputs.Value)
	normal, _ := tfvalue.Normalize(value) // One that cannot be encoded is for the caller to report.
	if isOutput || !holdsPrintedOutput(normal) {
		return value, nil
	}
	return normalizeOne(value, secrets)
}

func holdsPrintedOutput(normal any) bool {
	switch v := normal.(type) {
	case []any:
		return slices.ContainsFunc(v, holdsPrintedOutput)
	case map[string]any:
		for _, item := range v {
			if holdsPrintedOutput(item) {
				return true
			}
		}
	}
	return asPrintedOutput(normal, true) != nil
}

// exchange gets outputs past encoding/json, which prints them without their secrets. It copies a value
// with a token in each output, has that encoded with all the rules of tags and embedding, and then
// puts the outputs' values where the tokens have landed.
type exchange struct {
	// taken maps each token to an outputs.Value or an outputs.Set.
	taken map[string]any
	// missed is set if an output may be where no copy can reach it.
	missed  bool
	secrets *Secrets
}

// takeOut follows only what encoding/json has followed, so it meets no cycle.
func (e *exchange) takeOut(v reflect.Value) reflect.Value {
	t := v.Type()
	switch {
	case v.IsZero(): // which a tag may leave out
		e.missed = e.missed || t == valueType
		return v
	case t == valueType || t == setType:
		return e.tokenFor(v.Interface())
	case t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface && encodesItself(t):
		e.missed = e.missed || canHoldOutput(t, map[reflect.Type]bool{})
		return v
	}
	copied := reflect.New(t).Elem()
	copied.Set(v)
	switch t.Kind() {
	case reflect.Pointer:
		copied.Set(reflect.New(t.Elem()))
		copied.Elem().Set(e.takeOut(v.Elem()))
	case reflect.Interface:
		copied.Set(e.takeOut(v.Elem()))
	case reflect.Slice, reflect.Array:
		if t.Kind() == reflect.Slice {
			copied.Set(reflect.MakeSlice(t, v.Len(), v.Len()))
		}
		for i := range v.Len() {
			copied.Index(i).Set(e.takeOut(v.Index(i)))
		}
	case reflect.Map:
		copied.Set(reflect.MakeMap(t))
		for key, item := range v.Seq2() {
			copied.SetMapIndex(key, e.takeOut(item))
		}
	case reflect.Struct:
		e.takeOutOfFields(copied)
	}
	return copied
}

func (e *exchange) takeOutOfFields(copied reflect.Value) {
	for field, item := range copied.Fields() {
		switch {
		case field.Tag.Get("json") == "-":
		case field.IsExported():
			item.Set(e.takeOut(item))
		case field.Anonymous && item.Kind() == reflect.Struct:
			e.takeOutOfFields(item)
		case field.Anonymous:
			e.missed = true
		}
	}
}

// tokenFor returns an output of the same type. A Value has the token as its value, and a Set as its one name.
func (e *exchange) tokenFor(output any) reflect.Value {
	token := rand.Text()
	e.taken[token] = output
	set, _ := outputs.Of(map[string]any{token: token}) // It is plain text.
	if _, isSet := output.(outputs.Set); isSet {
		return reflect.ValueOf(set)
	}
	value, _ := set.Lookup(token)
	return reflect.ValueOf(value)
}

// encodesItself is false for a struct that embeds an output, from which it has its method.
func encodesItself(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Anonymous && (field.Type == valueType || field.Type == setType) {
				return false
			}
		}
	}
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func canHoldOutput(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return canHoldOutput(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if canHoldOutput(field.Type, seen) {
				return true
			}
		}
	}
	return t == valueType || t == setType
}

func (e *exchange) putBack(normal any) (_ any, err error) {
	switch v := normal.(type) {
	case []any:
		for i, item := range v {
			if v[i], err = e.putBack(item); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		token, _ := v["value"].(string)
		if value, isValue := e.taken[token].(outputs.Value); isValue {
			return e.exactValue(value)
		}
		if e.missed && asPrintedOutput(v, true) != nil {
			return nil, errors.New("it holds an outputs.Value that is empty, or that its type's own MarshalJSON prints without the value: " +
				"give a value that Lookup has returned, in a map, a slice or an exported field")
		}
		for key, item := range v {
			if set, isSet := e.taken[key].(outputs.Set); isSet {
				return e.exactValues(set)
			}
			if v[key], err = e.putBack(item); err != nil {
				return nil, err
			}
		}
	}
	return normal, nil
}

func (e *exchange) exactValue(output outputs.Value) (any, error) {
	if output.JSON() == nil {
		return nil, fmt.Errorf("it holds an output that is %s: check the output's name, and take it from the Result of a Deploy or a Show that has succeeded", output.Presence())
	}
	value, err := tfvalue.Decode(output.JSON())
	if output.Sensitive() {
		e.secrets.addOutput(value)
	}
	return value, err
}

func (e *exchange) exactValues(set outputs.Set) (_ any, err error) {
	object := map[string]any{}
	for name, output := range set.All() {
		if object[name], err = e.exactValue(output); err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	return object, nil
}

// addOutput adds the value of a sensitive output. Terraform does not know that it is one, so even a short one is hidden.
func (s *Secrets) addOutput(value any) {
	leaves := redact.Leaves(value)
	if len(leaves) > 1 {
		leaves = slices.DeleteFunc(leaves, func(leaf string) bool { return len(leaf) < minHiddenPart })
	}
	s.Add(slices.Concat(leaves, redact.InJSON(leaves...))...)
}
