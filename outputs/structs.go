package outputs

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

type tagOptions struct {
	optional bool
	quoted   bool
}

type structField struct {
	name   string
	tagged bool
	index  []int
	tagOptions
}

func (d *decoder) structFields(parent item, all fields, how matching, dst reflect.Value) {
	for _, field := range fieldsOf(dst.Type()) {
		fieldMatching := how
		if !field.tagged {
			fieldMatching = max(how, exactOrFold)
		}
		it, err := all.find(field.name, fieldMatching, parent.path)
		if err != nil {
			d.report(err)
			continue
		}
		if target, ok := reach(dst, field.index); ok {
			d.field(it, target, field.tagOptions)
		} else {
			d.report(fault.Invalid.Errorf("cannot decode %s into %s, which embeds a pointer to an unexported struct; embed the struct itself", it.subject(), dst.Type()))
		}
	}
}

// reach is FieldByIndex, making embedded pointers on the way.
func reach(dst reflect.Value, index []int) (reflect.Value, bool) {
	for _, i := range index {
		if dst.Kind() == reflect.Pointer {
			if !dst.CanSet() {
				return dst, false
			}
			dst = renew(dst)
		}
		dst = dst.Field(i)
	}
	return dst, true
}

// fieldsOf lists a struct's fields, with those of embedded structs. As in Go, a
// name hides the same name further in.
func fieldsOf(t reflect.Type) []structField {
	all := collectFields(t, nil, nil)
	shallowest := map[string]int{}
	for _, field := range all {
		if depth, seen := shallowest[field.name]; !seen || len(field.index) < depth {
			shallowest[field.name] = len(field.index)
		}
	}
	return slices.DeleteFunc(all, func(field structField) bool { return len(field.index) > shallowest[field.name] })
}

func collectFields(t reflect.Type, index []int, enclosing []reflect.Type) []structField {
	if slices.Contains(enclosing, t) {
		return nil
	}
	var all []structField
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		fieldIndex := slices.Concat(index, field.Index)
		switch inner := pointee(field.Type); {
		case tag == "-":
		case field.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			all = append(all, collectFields(inner, fieldIndex, append(enclosing, t))...)
		case field.IsExported():
			found := structField{name: name, tagged: name != "", index: fieldIndex}
			found.optional = slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
			found.quoted = slices.Contains(options, "string")
			if !found.tagged {
				found.name = field.Name
			}
			all = append(all, found)
		}
	}
	return all
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
