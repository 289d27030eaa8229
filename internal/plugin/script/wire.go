package script

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// message is an encoded protocol buffer. The provisioner protocol is too small
// to need generated code: a message travels as the unknown fields of an empty one.
type message []byte

func (m message) with(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// withText makes the text valid, since a receiver rejects the message otherwise.
func (m message) withText(field protowire.Number, text string) message {
	return m.with(field, []byte(strings.ToValidUTF8(text, "\uFFFD")))
}

// withOne sets a field to true, or to the first value of its enumeration.
func (m message) withOne(field protowire.Number) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), 1)
}

// field returns the content of a field that holds bytes or a message, or nil.
func (m message) field(wanted protowire.Number) message {
	for len(m) > 0 {
		number, kind, size := protowire.ConsumeField(m)
		if size < 0 {
			return nil
		}
		if number == wanted && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(m[protowire.SizeTag(number):])
			return value
		}
		m = m[size:]
	}
	return nil
}

func (m message) carrier() *emptypb.Empty {
	carrier := new(emptypb.Empty)
	carrier.ProtoReflect().SetUnknown([]byte(m))
	return carrier
}

func receive(decode func(any) error) (message, error) {
	carrier := new(emptypb.Empty)
	err := decode(carrier)
	return message(carrier.ProtoReflect().GetUnknown()), err
}
