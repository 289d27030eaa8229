package outputs

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// isBuiltIn reports whether a type is decoded by a rule or a method of its
// own, and not by its kind.
func isBuiltIn(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return t == reflect.TypeFor[time.Duration]() || t == reflect.TypeFor[json.Number]() ||
		pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]())
}

func isBigNumber(t reflect.Type) bool {
	return t == reflect.TypeFor[big.Int]() || t == reflect.TypeFor[big.Rat]() || t == reflect.TypeFor[big.Float]()
}

func decodeBuiltIn(it item, dst reflect.Value) error {
	want, kind := dst.Type().String(), it.data.kind()
	if !it.whole() {
		return it.missing(want)
	}
	dst.SetZero() // it may share memory with the caller's
	var err error
	switch target := dst.Addr().Interface().(type) {
	case *Set:
		return it.mismatch(want, "")
	case *big.Int, *big.Rat, *big.Float, *json.Number:
		if kind != kindNumber {
			return it.mismatch(want, "")
		}
		return decodeNumber(it, dst)
	case *time.Duration:
		if *target, err = parseDuration(it.data.text()); err != nil {
			return it.mismatch(want, `it must be a string with a unit, like "90s" or "PT1H30M"`)
		}
	case json.Unmarshaler:
		err = target.UnmarshalJSON(slices.Clone(it.data))
	default:
		if kind != kindString {
			return it.mismatch(want, "")
		}
		err = unmarshalString(target, it.data.text())
	}
	if err != nil {
		// The cause is dropped, since most unmarshalers quote their input.
		return it.mismatch(want, "that type does not accept it")
	}
	return nil
}

func unmarshalString(target any, text string) error {
	if target, ok := target.(encoding.TextUnmarshaler); ok {
		return target.UnmarshalText([]byte(text))
	}
	return target.(encoding.BinaryUnmarshaler).UnmarshalBinary([]byte(text))
}

// decodeNull offers null to an unmarshaler that can record it. One
// that ignores it, as time.Time does by convention, has not accepted it.
func decodeNull(dst reflect.Value) bool {
	fresh := reflect.New(dst.Type())
	target, ok := fresh.Interface().(json.Unmarshaler)
	if ok = ok && target.UnmarshalJSON([]byte("null")) == nil && !fresh.Elem().IsZero(); ok {
		dst.Set(fresh.Elem())
	}
	return ok
}

var isoDuration = regexp.MustCompile(`^PT([\d.]+[HMS])+$`)

// parseDuration also reads ISO 8601's hours, minutes and seconds, as Azure
// writes them.
func parseDuration(text string) (time.Duration, error) {
	if isoDuration.MatchString(text) {
		text = strings.ToLower(strings.TrimPrefix(text, "PT"))
	}
	return time.ParseDuration(text)
}

func decodeScalar(it item, dst reflect.Value) error {
	if !it.whole() {
		return it.missing(dst.Type().String())
	}
	switch kind := it.data.kind(); {
	case kind == kindString && isAny(dst):
		dst.Set(reflect.ValueOf(it.data.text()))
	case kind == kindBool && isAny(dst):
		dst.Set(reflect.ValueOf(it.data.isTrue()))
	case kind == kindNumber && isAny(dst):
		dst.Set(reflect.ValueOf(json.Number(it.data)))
	case kind == kindString && dst.Kind() == reflect.String:
		dst.SetString(it.data.text())
	case kind == kindBool && dst.Kind() == reflect.Bool:
		dst.SetBool(it.data.isTrue())
	case kind == kindNumber && isNumeric(dst):
		return decodeNumber(it, dst)
	case kind == kindString && dst.Kind() == reflect.Slice && dst.Type().Elem().Kind() == reflect.Uint8:
		data, err := base64.StdEncoding.DecodeString(it.data.text())
		if err != nil {
			return it.mismatch(dst.Type().String(), "it is not base64; read it as a string")
		}
		dst.SetBytes(data)
	default:
		return it.mismatch(dst.Type().String(), "")
	}
	return nil
}

func isNumeric(dst reflect.Value) bool { return dst.CanInt() || dst.CanUint() || dst.CanFloat() }

// unquoted returns the number or boolean that a string holds, if the target
// wants one.
func (it item) unquoted(target reflect.Type) item {
	target = pointee(target)
	wanted := isBigNumber(target) || target == reflect.TypeFor[json.Number]() ||
		!isBuiltIn(target) && (target.Kind() == reflect.Bool || isNumeric(reflect.Zero(target)))
	if inner, _ := newNode([]byte(it.data.text())); wanted && (inner.kind() == kindNumber || inner.kind() == kindBool) {
		it.data = inner
	}
	return it
}
