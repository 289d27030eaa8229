package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// variable is a text or an array. A text is the element with index zero.
type variable struct {
	// flags holds the letters that "declare" takes.
	flags    string
	elements []element // in bash's order
}

// place names an element. In an associative array, index is the key's bucket.
type place struct {
	index int64
	key   string
}

type element struct {
	place
	text string
}

// buckets is the size of bash's hash table, which it doubles at twice as many keys.
const buckets = 1024

// placeOfKey hashes as bash does, which decides the order in which a script meets the keys.
func placeOfKey(key string) place {
	hash := uint32(2166136261)
	for _, c := range []byte(key) {
		hash = hash*16777619 ^ uint32(int8(c))
	}
	return place{int64(hash % buckets), key}
}

func (v *variable) is(flag rune) bool { return v != nil && strings.ContainsRune(v.flags, flag) }
func (v *variable) isArray() bool     { return v.is('a') || v.is('A') }

func (v *variable) mark(flag rune, on bool) {
	v.flags = strings.ReplaceAll(v.flags, string(flag), "")
	if on {
		v.flags += string(flag)
	}
}

func (v *variable) clone() *variable {
	if v == nil {
		return &variable{}
	}
	return &variable{v.flags, slices.Clone(v.elements)}
}

// first is the element that the bare name stands for.
func (v *variable) first() place {
	if v.is('A') {
		return placeOfKey("0")
	}
	return place{}
}

// search returns where an element is, or else where it belongs.
func (v *variable) search(at place) (i int, found bool) {
	start, _ := slices.BinarySearchFunc(v.elements, at.index, func(e element, index int64) int { return cmp.Compare(e.index, index) })
	for i = start; i < len(v.elements) && v.elements[i].index == at.index; i++ {
		if v.elements[i].key == at.key {
			return i, true
		}
	}
	return start, false
}

func (v *variable) get(at place) (text string, isSet bool) {
	if v == nil {
		return "", false
	}
	if i, found := v.search(at); found {
		return v.elements[i].text, true
	}
	return "", false
}

func (v *variable) put(at place, text string) {
	i, found := v.search(at)
	if !found {
		v.elements = slices.Insert(v.elements, i, element{place: at})
	}
	v.elements[i].text = text
}

// end is the index after the last.
func (v *variable) end() int64 {
	if v == nil || len(v.elements) == 0 {
		return 0
	}
	return v.elements[len(v.elements)-1].index + 1
}

func (v *variable) list(keys bool) (texts []string) {
	if v == nil {
		return nil
	}
	for _, e := range v.elements {
		switch {
		case !keys:
			texts = append(texts, e.text)
		case v.is('A'):
			texts = append(texts, e.key)
		default:
			texts = append(texts, strconv.FormatInt(e.index, 10))
		}
	}
	return texts
}

func arrayOf(texts ...string) *variable {
	v := &variable{flags: "a"}
	for i, text := range texts {
		v.put(place{index: int64(i)}, text)
	}
	return v
}

func textOf(text string) *variable { return &variable{elements: []element{{text: text}}} }

// scope holds the global variables, a function's, or those that are set for one command.
type scope struct {
	variables  map[string]*variable
	isFunction bool
}

func cloneScopes(scopes []scope) (clones []scope) {
	for _, outer := range scopes {
		clone := scope{map[string]*variable{}, outer.isFunction}
		for name, v := range outer.variables {
			clone.variables[name] = v.clone()
		}
		clones = append(clones, clone)
	}
	return clones
}

func (s *shell) push(inner scope) (pop func()) {
	return assignFor(&s.scopes, append(slices.Clip(s.scopes), inner))
}

// declared returns the innermost variable of a name, or nil. It follows no reference.
func (s *shell) declared(name string) *variable {
	for _, inner := range slices.Backward(s.scopes) {
		if v := inner.variables[name]; v != nil {
			return v
		}
	}
	return nil
}

// resolve follows references.
func (s *shell) resolve(name string) string {
	const maxReferences = 8
	for range maxReferences {
		v := s.declared(name)
		if !v.is('n') {
			return name
		}
		name, _ = v.get(place{})
	}
	s.refuse("a circular reference")
	return ""
}

// lookup returns a variable for reading, or nil.
func (s *shell) lookup(name string) *variable {
	name = s.resolve(name)
	s.checkUndone(name)
	if v := s.computed(name); v != nil {
		return v
	}
	return s.declared(name)
}

func (s *shell) value(name string) string {
	v := s.lookup(name)
	text, _ := v.get(v.first())
	return text
}

// writable returns a variable for changing, which is global if it is new.
func (s *shell) writable(name string) *variable {
	name = s.resolve(name)
	s.checkWritable(name)
	v := s.declared(name)
	if v == nil {
		v = &variable{}
		s.scopes[0].variables[name] = v
	}
	return v
}

// store sets one element, or adds to it.
func (s *shell) store(name string, at place, text string, add bool) {
	v := s.writable(name)
	old, _ := v.get(at)
	switch {
	case v.is('i') && add:
		text = strconv.FormatInt(s.evaluate(old)+s.evaluate(text), 10)
	case v.is('i'):
		text = strconv.FormatInt(s.evaluate(text), 10)
	case add:
		text = old + text
	}
	if v.is('A') && len(v.elements) >= 2*buckets {
		s.refuse("an associative array of more than %d keys", 2*buckets)
	}
	v.put(at, text)
	if s.options["allexport"] && !v.isArray() {
		v.mark('x', true)
	}
	s.noteAssignment(name, text)
}

func (s *shell) setText(name, text string) {
	s.assign(assignment{reference: s.parseReference(name), text: text})
}

func (s *shell) setList(name string, texts []string) {
	a := assignment{reference: s.parseReference(name), isList: true}
	if s.lookup(a.name).is('A') {
		s.refuse("reading into the associative array %s", name)
	}
	for _, text := range texts {
		a.items = append(a.items, assignment{text: text})
	}
	s.assign(a)
}

// placeOf reads a subscript, which has been expanded, as the variable's kind demands.
func (s *shell) placeOf(v *variable, subscript *string) place {
	switch {
	case subscript == nil:
		return v.first()
	case *subscript == "":
		s.refuse("an empty subscript")
	case v.is('A'):
		return placeOfKey(*subscript)
	}
	index := s.evaluate(*subscript)
	if index < 0 && v.isArray() {
		index += v.end()
	}
	if index < 0 {
		s.refuse("the subscript %s, which is out of range,", *subscript)
	}
	return place{index: index}
}
