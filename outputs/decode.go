package outputs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Get returns the value at a path as a T, by the rules of [Set.Decode]. If T is
// a pointer, the lack of a value gives nil and no error.
func Get[T any](set Set, path string) (T, error) {
	var result T
	value, err := set.Lookup(path)
	if err == nil {
		err = value.Decode(&result)
	}
	return result, err
}

// Decode fills the struct or map that target points to. Fields are named by
// their json tags, or else by their own names in any case. Outputs that no
// field names are ignored.
//
// A field needs a value unless it is a pointer, a [Value], or tagged omitempty
// or omitzero; such a field is left as it was. Null fits only what can be nil.
// The tag option "string" also reads a number or boolean from a string.
//
// Besides Go's own kinds, a target may be a big.Int, big.Rat, big.Float,
// json.Number, time.Duration, or any JSON, text or binary unmarshaler. Numbers
// inside an "any" are json.Number. Nothing is rounded or cut to fit.
//
// The error lists every problem, each an [ErrMissing] or [ErrMismatch] with the
// path and both types. After an error, target is unchanged.
func (s Set) Decode(target any) error {
	return decodeInto(target, func(d *decoder, dst reflect.Value) {
		for dst.Kind() == reflect.Pointer {
			dst = renew(dst)
		}
		how := exactly
		if s.foldCase {
			how = anyCase
		}
		switch {
		case dst.Type() == reflect.TypeFor[Set]():
			dst.Set(reflect.ValueOf(s))
		case isBuiltIn(dst.Type()):
			d.value(s.asObject(), dst)
		case !d.object(item{}, s.fields(), how, dst):
			d.report(fault.Invalid.Errorf("a set cannot be decoded into %s; use a struct or a map", dst.Type()))
		}
	})
}

// asObject gives an unmarshaler the outputs that have a value.
func (s Set) asObject() item {
	data := []byte("{")
	for name, value := range s.All() {
		if it := value.item(); it.whole() {
			data = fmt.Appendf(data, "%s:%s,", []byte(quote(name)), []byte(it.data))
		}
	}
	return newItem(append(bytes.TrimSuffix(data, []byte(",")), '}'), nil, false)
}

// Decode stores the value in what target points to, by the rules of
// [Set.Decode].
func (v Value) Decode(target any) error {
	return decodeInto(target, func(d *decoder, dst reflect.Value) { d.field(v.item(), dst, tagOptions{}) })
}

func decodeInto(target any, fill func(*decoder, reflect.Value)) error {
	pointer := reflect.ValueOf(target)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fault.Invalid.Errorf("cannot decode into %T; pass a pointer that is not nil", target)
	}
	draft := reflect.New(pointer.Type().Elem()).Elem()
	draft.Set(pointer.Elem())
	var d decoder
	fill(&d, draft)
	if d.unlisted > 0 {
		d.problems = append(d.problems, fmt.Errorf("and %d more problems", d.unlisted))
	}
	if len(d.problems) == 0 {
		pointer.Elem().Set(draft)
	}
	return errors.Join(d.problems...)
}

// renew points pointer at a copy of its target, and returns that, so that a
// decoding that fails has written to nothing of the caller's.
func renew(pointer reflect.Value) reflect.Value {
	fresh := reflect.New(pointer.Type().Elem())
	if !pointer.IsNil() {
		fresh.Elem().Set(pointer.Elem())
	}
	pointer.Set(fresh)
	return fresh.Elem()
}

// maxProblems keeps a long list of the wrong type from making a huge message.
const maxProblems = 100

type decoder struct {
	problems []error
	unlisted int
}

func (d *decoder) report(err error) {
	switch {
	case err == nil:
	case len(d.problems) < maxProblems:
		d.problems = append(d.problems, err)
	default:
		d.unlisted++
	}
}

// field decodes where the caller may have allowed for the lack of a value.
func (d *decoder) field(it item, dst reflect.Value, options tagOptions) {
	lacking := it.data == nil && it.presence != Malformed
	switch {
	case dst.Type() == reflect.TypeFor[Value]():
		d.value(it, dst)
	case lacking && (options.optional || dst.Kind() == reflect.Pointer):
	case lacking:
		d.report(fmt.Errorf("%w; use a pointer to allow for that", it.missing(dst.Type().String())))
	case it.presence == Null && options.optional && !canBeNil(dst):
		decodeNull(dst)
	case options.quoted:
		d.value(it.unquoted(dst.Type()), dst)
	default:
		d.value(it, dst)
	}
}

func (d *decoder) value(it item, dst reflect.Value) {
	switch {
	case dst.Type() == reflect.TypeFor[Value]():
		dst.Set(reflect.ValueOf(it.value()))
	case it.presence == Null && dst.Type() == reflect.TypeFor[json.RawMessage]():
		dst.SetBytes([]byte("null"))
	case it.presence == Null && canBeNil(dst):
		dst.SetZero()
	case it.presence == Null && decodeNull(dst):
	case it.opaque():
		d.report(it.missing(dst.Type().String()))
	case dst.Kind() == reflect.Pointer:
		d.value(it, renew(dst))
	case dst.Type() == reflect.TypeFor[Set]() && it.data.kind() == kindObject:
		dst.Set(reflect.ValueOf(newSet(it.fields(), it.foldCase)))
	case isBuiltIn(dst.Type()):
		d.report(decodeBuiltIn(it, dst))
	case it.data.kind() == kindObject:
		if !d.object(it, it.fields(), it.keyMatching(), dst) {
			d.report(it.mismatch(dst.Type().String(), ""))
		}
	case it.data.kind() == kindArray:
		d.array(it, dst)
	default:
		d.report(decodeScalar(it, dst))
	}
}

func canBeNil(dst reflect.Value) bool {
	kind := dst.Kind()
	return kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Interface
}

func isAny(dst reflect.Value) bool { return dst.Kind() == reflect.Interface && dst.NumMethod() == 0 }

// object reports whether dst is of a kind that holds an object.
func (d *decoder) object(parent item, all fields, how matching, dst reflect.Value) bool {
	switch {
	case isAny(dst):
		generic := reflect.New(reflect.TypeFor[map[string]any]()).Elem()
		d.entries(parent, all, generic)
		dst.Set(generic)
	case dst.Kind() == reflect.Map:
		d.entries(parent, all, dst)
	case dst.Kind() == reflect.Struct:
		d.structFields(parent, all, how, dst)
	default:
		return false
	}
	return true
}

func (d *decoder) entries(parent item, all fields, dst reflect.Value) {
	dst.Set(reflect.MakeMapWithSize(dst.Type(), len(all)))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		it := all[name]
		it.path = joinPath(parent.path, name)
		if parent.sensitive {
			it.path = parent.path + "[(sensitive key)]"
		}
		key, element := reflect.New(dst.Type().Key()).Elem(), reflect.New(dst.Type().Elem()).Elem()
		if !decodeKey(name, key) || dst.MapIndex(key).IsValid() {
			d.report(fault.OutputMismatch.Errorf("output %s has a key that is not a distinct %s", it.path, key.Type()))
			continue
		}
		d.value(it, element)
		dst.SetMapIndex(key, element)
	}
}

func decodeKey(name string, key reflect.Value) bool {
	var d decoder
	if key.Kind() == reflect.Pointer || key.Kind() == reflect.Interface {
		return false
	}
	d.value(newItem(quote(name), nil, false).unquoted(key.Type()), key)
	return d.problems == nil
}

func (d *decoder) array(it item, dst reflect.Value) {
	elements := it.elements()
	list := dst
	switch {
	case isAny(dst):
		list = reflect.ValueOf(make([]any, len(elements)))
		dst.Set(list)
	case dst.Kind() == reflect.Slice:
		dst.Set(reflect.MakeSlice(dst.Type(), len(elements), len(elements)))
	case dst.Kind() != reflect.Array:
		d.report(it.mismatch(dst.Type().String(), ""))
		return
	case dst.Len() != len(elements):
		d.report(it.mismatch(dst.Type().String(), "the lengths differ"))
		return
	}
	for i, element := range elements {
		d.value(element, list.Index(i))
	}
}
