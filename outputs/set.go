package outputs

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Set is a deployment's outputs. It is immutable and safe for concurrent use.
// The zero Set is empty.
//
// Names from ARM match in any case, since ARM changes it. All others match
// exactly.
type Set struct {
	values   map[string]Value
	foldCase bool
}

// newSet copies the items' nodes, so that the document can be freed.
func newSet(all fields, foldCase bool) Set {
	set := Set{foldCase: foldCase}
	for name, it := range all {
		it.data, it.typ, it.holes = it.data.compact(), it.typ.compact(), it.holes.compact()
		it.path, it.foldCase, it.revealed = joinPath("", name), foldCase, false
		set.put(name, it)
	}
	return set
}

// put is only for a set under construction.
func (s *Set) put(name string, it item) {
	if s.values == nil {
		s.values = map[string]Value{}
	}
	s.values[name] = it.value()
}

// Len returns the number of outputs.
func (s Set) Len() int { return len(s.values) }

// Names returns the outputs' names, sorted and spelled as in the source.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s.values)) }

// All yields each output in the order of [Set.Names].
func (s Set) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, name := range s.Names() {
			if !yield(name, s.values[name]) {
				return
			}
		}
	}
}

// Lookup returns the value at a path. That there is none is not an error: see
// [Value.Presence]. A path that is ambiguous, or leads into the wrong kind of
// value, gives [ErrMismatch], and one that is badly written [ErrInvalid].
func (s Set) Lookup(path string) (Value, error) {
	it, err := s.output(path)
	if err != nil || it.presence != Absent {
		return it.value(), err
	}
	steps, err := parsePath(path)
	if err != nil {
		return Value{}, err
	}
	it, err = s.output(steps[0].key)
	for i := 1; err == nil && i < len(steps); i++ {
		it, err = it.descend(steps[i])
	}
	return it.value(), err
}

func (s Set) output(name string) (item, error) {
	if s.foldCase {
		return s.fields().find(name, anyCase, "")
	}
	it := s.values[name].item()
	it.path = joinPath("", name)
	return it, nil
}

func (s Set) fields() fields {
	all := make(fields, len(s.values))
	for name, value := range s.values {
		all[name] = value.item()
	}
	return all
}

// Sub returns the members of the object or map at a path as a set of their
// own. They inherit its sensitivity; its keys become names, which are never
// hidden. An absent or null object gives [ErrMissing].
func (s Set) Sub(path string) (Set, error) {
	value, err := s.Lookup(path)
	if err != nil {
		return Set{}, err
	}
	it := value.item()
	if it.opaque() {
		return Set{}, it.missing("an object")
	}
	if it.data.kind() != kindObject {
		return Set{}, it.mismatch("an object", "")
	}
	return newSet(it.fields(), s.foldCase), nil
}

// Without returns the set less the named outputs, which need not exist.
func (s Set) Without(names ...string) Set {
	return s.edit(func(name string, _ *item) bool { return !s.among(name, names) })
}

// MarkSensitive returns the set with the named outputs, which need not exist,
// made sensitive.
func (s Set) MarkSensitive(names ...string) Set {
	return s.edit(func(name string, it *item) bool {
		it.sensitive = it.sensitive || s.among(name, names)
		return true
	})
}

// Split separates the sensitive outputs from the rest.
func (s Set) Split() (public, sensitive Set) {
	return s.edit(func(_ string, it *item) bool { return !it.sensitive }),
		s.edit(func(_ string, it *item) bool { return it.sensitive })
}

// Reveal returns a set that shows its sensitive values, still flagged as such,
// in [Set.Table] and when it is encoded as JSON. Call it at the point of
// printing, and do not keep the result.
func (s Set) Reveal() Set {
	return s.edit(func(_ string, it *item) bool {
		it.revealed = true
		return true
	})
}

// edit returns a new set of the outputs that keep, which may change its copy
// of each, accepts.
func (s Set) edit(keep func(name string, it *item) bool) Set {
	edited := Set{foldCase: s.foldCase}
	for name, value := range s.values {
		if it := value.item(); keep(name, &it) {
			edited.put(name, it)
		}
	}
	return edited
}

func (s Set) among(name string, names []string) bool {
	return slices.ContainsFunc(names, func(other string) bool {
		return name == other || s.foldCase && strings.EqualFold(name, other)
	})
}

// Strings returns every output, sensitive or not, as text: a string as it is,
// and anything else, null included, as JSON. Outputs that have no value are
// named in an [ErrMissing], which comes with all the others.
func (s Set) Strings() (map[string]string, error) {
	texts := make(map[string]string, len(s.values))
	var problems []error
	for name, value := range s.All() {
		switch it := value.item(); {
		case !it.whole():
			problems = append(problems, it.missing("text"))
		case it.data.kind() == kindString:
			texts[name] = it.data.text()
		default:
			texts[name] = string(it.data)
		}
	}
	return texts, errors.Join(problems...)
}

// Bytes is [Set.Strings] in the shape of a Kubernetes Secret's data.
func (s Set) Bytes() (map[string][]byte, error) {
	texts, err := s.Strings()
	data := make(map[string][]byte, len(texts))
	for name, text := range texts {
		data[name] = []byte(text)
	}
	return data, err
}
