package outputs

import (
	"bytes"
	"encoding/json"
	"strings"
)

// node is one JSON value that the scanner has accepted, with no space around
// it, or nil for none. Asking for the wrong kind gives a zero result, so that
// odd documents need no checks at every step.
type node []byte

// The kinds of node, as messages name them.
const (
	kindObject = "object"
	kindArray  = "array"
	kindString = "string"
	kindNumber = "number"
	kindBool   = "bool"
	kindNull   = "null"
)

// newNode checks that text is exactly one JSON value.
func newNode(text []byte) (node, error) {
	s := scanner{text: text}
	s.peek()
	start := s.pos
	if err := s.value(0, nil); err != nil {
		return nil, err
	}
	end := s.pos
	if s.peek(); s.pos < len(text) {
		return nil, errSyntax
	}
	return text[start:end], nil
}

func (n node) kind() string {
	if len(n) == 0 {
		return ""
	}
	switch n[0] {
	case '{':
		return kindObject
	case '[':
		return kindArray
	case '"':
		return kindString
	case 't', 'f':
		return kindBool
	case 'n':
		return kindNull
	default:
		return kindNumber
	}
}

func (n node) isTrue() bool { return string(n) == "true" }

// isSet reports whether n is something other than nothing, null or false.
func (n node) isSet() bool { return n != nil && string(n) != "null" && string(n) != "false" }

// text returns a string's content.
func (n node) text() string {
	if n.kind() != kindString {
		return ""
	}
	if bytes.IndexByte(n, '\\') < 0 {
		return string(n[1 : len(n)-1])
	}
	var text string
	_ = json.Unmarshal(n, &text) // a node is valid
	return text
}

// compact returns a copy without white space, so that the whole document can be freed.
func (n node) compact() node {
	if n == nil {
		return nil
	}
	var buf bytes.Buffer
	_ = json.Compact(&buf, n) // a node is valid
	return buf.Bytes()
}

func (n node) each(visit visitor) {
	s := scanner{text: n}
	_ = s.value(0, visit) // a node is valid
}

func (n node) elements() []node {
	var elements []node
	if n.kind() == kindArray {
		n.each(func(_, value node) { elements = append(elements, value) })
	}
	return elements
}

func (n node) members() members {
	var all members
	if n.kind() == kindObject {
		n.each(all.add)
	}
	return all
}

func (n node) get(key string) node { return n.members().get(key) }

// quote returns text as a JSON string.
func quote(text string) node {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

// members is an object's content, in order and with any repeats.
type members []member

type member struct {
	key   string
	value node
}

func (m *members) add(key, value node) {
	if key != nil {
		*m = append(*m, member{key.text(), value})
	}
}

func (m members) get(key string) node {
	for _, member := range m {
		if member.key == key {
			return member.value
		}
	}
	return nil
}

// getFold is get in any case: Azure's PowerShell module capitalises keys.
func (m members) getFold(key string) node {
	for _, member := range m {
		if strings.EqualFold(member.key, key) {
			return member.value
		}
	}
	return nil
}

func (m members) hasAny(keys ...string) bool {
	for _, key := range keys {
		if m.get(key) != nil {
			return true
		}
	}
	return false
}

func (m members) index() map[string]node {
	index := make(map[string]node, len(m))
	for _, member := range m {
		index[member.key] = member.value
	}
	return index
}

// repeats reports whether any key occurs twice.
func (m members) repeats() bool { return len(m.index()) < len(m) }

// at returns the element at i, or nil.
func at(elements []node, i int) node {
	if i < len(elements) {
		return elements[i]
	}
	return nil
}
