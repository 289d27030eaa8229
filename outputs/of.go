package outputs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Of makes a set from Go values, for fakes and tests. Each is encoded as
// encoding/json would, and typed as Terraform types a literal: slices are
// tuples and maps are objects. An entry that is a [Value] is kept as it is, and
// one that is a time.Duration becomes a string. What cannot be encoded exactly
// gives [ErrInvalid].
func Of(values map[string]any) (Set, error) {
	all := fields{}
	for name, value := range values {
		it, err := itemOf(value)
		if err == nil && !utf8.ValidString(name) {
			err = errors.New("has a name that is not UTF-8")
		}
		if err != nil {
			return Set{}, fault.Invalid.Errorf("output %s %w", joinPath("", name), err)
		}
		if it.presence != Absent {
			all[name] = it
		}
	}
	return newSet(all, false), nil
}

func itemOf(value any) (item, error) {
	switch special := value.(type) {
	case Value:
		return special.item(), nil
	case time.Duration:
		value = special.String()
	}
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil { // its message may quote the value
		return item{}, fmt.Errorf("is a %T that cannot be encoded as JSON", value)
	}
	if !utf8.Valid(buf.Bytes()) || replacedText(buf.Bytes()) {
		return item{}, errors.New("holds text that is not UTF-8; pass a []byte, which becomes base64")
	}
	data, err := newNode(buf.Bytes())
	if err != nil {
		return item{}, err
	}
	typ, err := newNode(appendLiteralType(nil, data))
	return newItem(data, typ, false), err
}

// replacedText reports whether encoding/json met invalid UTF-8. It escapes the
// U+FFFD that it puts there, and no other.
func replacedText(encoded []byte) bool {
	return bytes.Contains(bytes.ReplaceAll(encoded, []byte(`\\`), nil), []byte(`\ufffd`))
}

func appendLiteralType(buf []byte, data node) []byte {
	var closer string
	switch kind := data.kind(); kind {
	case kindNull:
		return append(buf, `"dynamic"`...)
	case kindArray:
		buf, closer = append(buf, `["tuple",[`...), "]]"
	case kindObject:
		buf, closer = append(buf, `["object",{`...), "}]"
	default:
		return append(buf, quote(kind)...)
	}
	data.each(func(key, part node) {
		if key != nil {
			buf = append(append(buf, key...), ':')
		}
		buf = append(appendLiteralType(buf, part), ',')
	})
	return append(bytes.TrimSuffix(buf, []byte(",")), closer...)
}
