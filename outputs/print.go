package outputs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/tfsafe/tfsafe/internal/text"
)

// String returns the value as JSON that is safe for a terminal, or a word in
// parentheses such as (sensitive) or (unknown).
func (v Value) String() string { return v.item().display(false) }

// Format prints [Value.String] for every verb.
func (v Value) Format(f fmt.State, verb rune) { format(f, verb, v.String()) }

// LogValue gives [Value.String] to log/slog.
func (v Value) LogValue() slog.Value { return slog.StringValue(v.String()) }

// String returns the outputs on one line, each as [Value.String] does.
func (s Set) String() string {
	parts := make([]string, 0, s.Len())
	for name, value := range s.All() {
		parts = append(parts, text.Line(name)+"="+value.String())
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// Format prints [Set.String] for every verb.
func (s Set) Format(f fmt.State, verb rune) { format(f, verb, s.String()) }

// LogValue gives log/slog a group with an attribute for each output.
func (s Set) LogValue() slog.Value {
	attrs := make([]slog.Attr, 0, s.Len())
	for name, value := range s.All() {
		attrs = append(attrs, slog.Any(name, value))
	}
	return slog.GroupValue(attrs...)
}

func format(f fmt.State, verb rune, text string) {
	if verb == 's' || verb == 'q' || verb == 'v' && !f.Flag('#') {
		fmt.Fprintf(f, fmt.FormatString(f, verb), text)
		return
	}
	_, _ = io.WriteString(f, text)
}

func (it item) display(reveal bool) string {
	switch {
	case !it.whole():
		return "(" + it.presence.String() + ")"
	case it.sensitive && !reveal:
		return "(sensitive)"
	default:
		return string(escapeJSON(it.data))
	}
}

// Table returns the outputs for people to read, with name, kind and value.
// Sensitive values are hidden unless the set comes from [Set.Reveal].
// Control characters are escaped. The layout may change.
func (s Set) Table() string {
	if s.Len() == 0 {
		return "No outputs.\n"
	}
	var buf strings.Builder
	table := tabwriter.NewWriter(&buf, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tTYPE\tVALUE")
	for name, value := range s.All() {
		it := value.item()
		kind := it.kind()
		if kind == "" {
			kind = "-"
		}
		cell := strings.ReplaceAll(unfold(it.display(it.revealed)), "\n", "\n\t\t")
		fmt.Fprintf(table, "%s\t%s\t%s\n", text.Line(name), text.Line(kind), cell)
	}
	_ = table.Flush() // writing to a Builder cannot fail
	return buf.String()
}

// unfold spreads a long object or array over several lines.
func unfold(cell string) string {
	const widest = 60
	var buf bytes.Buffer
	if len(cell) <= widest || json.Indent(&buf, []byte(cell), "", "  ") != nil {
		return cell
	}
	return buf.String()
}

// MarshalJSON writes {"type": …, "value": …, "sensitive": …}. A sensitive value
// has no "value" unless it comes from [Set.Reveal]. Where there is no value to
// show, "presence" says why.
func (v Value) MarshalJSON() ([]byte, error) { return escapeJSON(v.item().appendEntry(nil)), nil }

// MarshalJSON writes an object with each output as [Value.MarshalJSON] does.
// To keep sensitive values, use [Set.Store].
func (s Set) MarshalJSON() ([]byte, error) {
	buf := []byte("{")
	for name, value := range s.All() {
		buf = append(append(buf, quote(name)...), ':')
		buf = append(value.item().appendEntry(buf), ',')
	}
	return escapeJSON(append(bytes.TrimSuffix(buf, []byte(",")), '}')), nil
}

// UnmarshalJSON reads what [Set.MarshalJSON] wrote. Values that were hidden
// come back as [Withheld], and names match exactly.
func (s *Set) UnmarshalJSON(data []byte) error {
	if node(data).kind() == kindNull {
		return nil
	}
	set, err := ParseAs(OutputJSON, data)
	if err == nil {
		*s = set
	}
	return err
}

func (it item) appendEntry(buf []byte) []byte {
	hide := it.sensitive && !it.revealed
	typ := it.fullType()
	if hide && bytes.ContainsRune(typ, '{') {
		typ = quote(it.kind()) // an object's type spells out its keys
	}
	buf = append(buf, '{')
	if typ != nil {
		buf = fmt.Appendf(buf, `"type":%s,`, json.RawMessage(typ))
	}
	if !it.whole() {
		buf = fmt.Appendf(buf, `"presence":%q,`, it.presence)
	} else if !hide {
		buf = fmt.Appendf(buf, `"value":%s,`, json.RawMessage(it.data))
	}
	return fmt.Appendf(buf, `"sensitive":%t}`, it.sensitive)
}

// escapeJSON escapes, in compact JSON, the characters that JSON allows in a
// string but a terminal acts on. The meaning stays the same.
func escapeJSON(compact []byte) []byte {
	escaped := make([]byte, 0, len(compact))
	for _, r := range string(compact) {
		if text.Unsafe(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}
