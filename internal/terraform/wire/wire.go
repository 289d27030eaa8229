// Package wire reads and writes single fields of the protocol buffers that Terraform sends to
// plugins and saves plans in. It needs no generated code, and leaves the rest unread.
package wire

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Message is an encoded message, or the value of one field. Nil is one that is absent.
type Message []byte

// Field is one field of a message. Its Value has no tag or length.
type Field struct {
	Number       protowire.Number
	Whole, Value Message
}

// Each visits the fields up to any that is malformed.
func (m Message) Each(visit func(Field)) error {
	for len(m) > 0 {
		number, kind, size := protowire.ConsumeField(m)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(m)
		value := m[tagSize:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		visit(Field{number, m[:size], value})
		m = m[size:]
	}
	return nil
}

// All returns the values of a repeated field.
func (m Message) All(number protowire.Number) (values []Message) {
	_ = m.Each(func(f Field) { // what is malformed is not found
		if f.Number == number {
			values = append(values, f.Value)
		}
	})
	return values
}

// Get returns a field's value.
func (m Message) Get(number protowire.Number) Message {
	if values := m.All(number); len(values) > 0 {
		return values[len(values)-1]
	}
	return nil
}

// Lookup returns the value under a key of a map.
func (m Message) Lookup(number protowire.Number, key string) Message {
	for _, entry := range m.All(number) {
		if entry.Key() == key {
			return entry.Get(2)
		}
	}
	return nil
}

// Key reads the message as an entry of a map, and returns the entry's key.
func (m Message) Key() string { return string(m.Get(1)) }

// Number reads a value that is an integer, a bool or of an enumeration.
func (m Message) Number() uint64 {
	number, _ := protowire.ConsumeVarint(m)
	return number
}

// With returns the message with one more field, which holds text or a message.
func (m Message) With(number protowire.Number, value []byte) Message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), value)
}

// WithText is like With. It makes the text valid UTF-8, since a receiver rejects the message otherwise.
func (m Message) WithText(number protowire.Number, text string) Message {
	return m.With(number, []byte(strings.ToValidUTF8(text, "\uFFFD")))
}

// WithNumber is like With, for an integer.
func (m Message) WithNumber(number protowire.Number, value uint64) Message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), value)
}

// Filter returns a copy of the message with only the fields that keep accepts.
func (m Message) Filter(keep func(Field) bool) (kept Message, err error) {
	err = m.Each(func(f Field) {
		if keep(f) {
			kept = append(kept, f.Whole...)
		}
	})
	return kept, err
}

// Without returns a copy of the message that lacks the fields of that number.
func (m Message) Without(number protowire.Number) Message {
	rest, _ := m.Filter(func(f Field) bool { return f.Number != number }) // what is malformed is left out
	return rest
}
