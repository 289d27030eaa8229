package outputs

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Presence says whether there is a value, and if not, why.
type Presence int

// The answers. More may be added.
const (
	Absent    Presence = iota // there is no such output, key or index
	Present                   // there is a value, and it is not null
	Null                      // the value is null
	Withheld                  // the source left out the value, or a part of it, as it does with secrets
	Unknown                   // the value, or a part of it, is not known until a plan is applied
	Malformed                 // the document gives it twice, or in a shape that its format does not have
)

func (p Presence) String() string {
	names := [...]string{"absent", "present", "null", "withheld", "unknown", "malformed"}
	if p < 0 || int(p) >= len(names) {
		return "Presence(" + strconv.Itoa(int(p)) + ")"
	}
	return names[p]
}

func presenceNamed(name string) Presence {
	for p := Present; p <= Malformed; p++ {
		if p.String() == name {
			return p
		}
	}
	return Absent
}

// Value is an output, or a part of one. It is immutable and safe for
// concurrent use. The zero Value is absent.
type Value struct {
	// fmt calls no method of a value in an unexported field: it reflects, and
	// under some verbs follows one pointer. It never follows two.
	hidden **item
}

// item is what a Value holds. Nothing writes to its nodes.
type item struct {
	path      string
	presence  Presence
	data      node
	typ       node // as the source wrote it, or nil
	holes     node // shaped like data, and true where a part is unknown or withheld
	sensitive bool
	foldCase  bool
	revealed  bool
}

func newItem(data, typ node, sensitive bool) item {
	it := item{presence: Present, data: data, typ: typ, sensitive: sensitive}
	if data.kind() == kindNull {
		it.presence = Null
	}
	if !typ.isSet() {
		it.typ = nil
	}
	return it
}

// lacking returns the item without a value, for the given reason.
func (it item) lacking(why Presence) item {
	it.presence, it.data, it.holes = why, nil, nil
	return it
}

// withHoles returns the item without the parts that holes marks.
func (it item) withHoles(holes node, why Presence) item {
	switch {
	case holes.isTrue():
		return it.lacking(why)
	case marksAny(holes):
		it.presence, it.holes = why, holes
	}
	return it
}

// marksAny reports whether a mask is true anywhere.
func marksAny(mask node) bool {
	found := mask.isTrue()
	if !found && bytes.Contains(mask, []byte("true")) {
		mask.each(func(_, part node) { found = found || marksAny(part) })
	}
	return found
}

func (it item) value() Value {
	pointer := &it
	return Value{&pointer}
}

func (v Value) item() item {
	if v.hidden == nil {
		return item{}
	}
	return **v.hidden
}

// Presence says whether there is a value.
func (v Value) Presence() Presence { return v.item().presence }

// Sensitive reports whether the value, or the output it is part of, is secret.
func (v Value) Sensitive() bool { return v.item().sensitive }

// JSON returns a copy of the value as its source wrote it, less white space,
// even if it is sensitive. It is nil unless the value is [Present] or [Null].
func (v Value) JSON() json.RawMessage {
	if it := v.item(); it.whole() {
		return json.RawMessage(slices.Clone(it.data))
	}
	return nil
}

// Type returns a copy of the type as its source wrote it, such as
// ["list","string"] or "SecureObject". Where the source gives none, it is
// "string", "number" or "bool" for such a value, and otherwise nil.
func (v Value) Type() json.RawMessage { return json.RawMessage(slices.Clone(v.item().fullType())) }

// Kind returns the first word of the type, such as "list" or "SecureObject".
// Where the source gives none, it names the kind of JSON value, if any.
func (v Value) Kind() string { return v.item().kind() }

func (it item) whole() bool { return it.presence == Present || it.presence == Null }

func (it item) fullType() node {
	if kind := it.data.kind(); it.typ == nil && (kind == kindString || kind == kindNumber || kind == kindBool) {
		return quote(kind)
	}
	return it.typ
}

func (it item) kind() string {
	if word := it.typ.text() + at(it.typ.elements(), 0).text(); word != "" {
		return word
	}
	if it.presence == Null {
		return ""
	}
	return it.data.kind()
}

// child returns a part of the item, which inherits its sensitivity.
func (it item) child(data, typ, holes node) item {
	child := newItem(data, typ, it.sensitive).withHoles(holes, it.presence)
	child.foldCase, child.revealed = it.foldCase, it.revealed
	return child
}

// elements returns the parts of an array.
func (it item) elements() []item {
	typ := it.typ.elements()
	tupleTypes, holes := at(typ, 1).elements(), it.holes.elements()
	isTuple := at(typ, 0).text() == "tuple"
	var elements []item
	for i, data := range it.data.elements() {
		elementType := at(typ, 1)
		if isTuple {
			elementType = at(tupleTypes, i)
		}
		element := it.child(data, elementType, at(holes, i))
		element.path = it.path + "[" + strconv.Itoa(i) + "]"
		elements = append(elements, element)
	}
	return elements
}

// fields returns the parts of an object.
func (it item) fields() fields {
	typ := it.typ.elements()
	attributeTypes, holes := at(typ, 1).members().index(), it.holes.members().index()
	isObject := at(typ, 0).text() == "object"
	all := fields{}
	add := func(key string, data node) {
		fieldType := at(typ, 1)
		if isObject {
			fieldType = attributeTypes[key]
		}
		all.add(key, it.child(data, fieldType, holes[key]))
	}
	for _, m := range it.data.members() {
		add(m.key, m.value)
	}
	// A plan leaves out the attributes that it does not know.
	for key, hole := range holes {
		if _, listed := all[key]; !listed && hole.isTrue() {
			add(key, nil)
		}
	}
	return all
}

// fields are the outputs of a set or the members of an object. Their paths are
// set by whoever takes them out, who knows whether the key may be shown.
type fields map[string]item

func (f fields) add(key string, it item) {
	if earlier, repeated := f[key]; repeated {
		it.sensitive = it.sensitive || earlier.sensitive
		it = it.lacking(Malformed)
	}
	f[key] = it
}

// matching says how a name is compared with keys.
type matching int

const (
	exactly     matching = iota
	exactOrFold          // the exact key if there is one, else any case
	anyCase              // keys that differ only in case are always ambiguous
)

// find returns the field with this name, which is absent if there is none.
func (f fields) find(name string, how matching, parent string) (item, error) {
	found, exact := f[name]
	path := joinPath(parent, name)
	if how == anyCase || how == exactOrFold && !exact {
		matches := 0
		for key, it := range f {
			if strings.EqualFold(key, name) {
				found = it
				matches++
			}
		}
		if matches > 1 {
			return item{}, fault.OutputMismatch.Errorf("output %s is ambiguous: %d names differ from it only in case; rename all but one", path, matches)
		}
	}
	found.path = path
	return found, nil
}
