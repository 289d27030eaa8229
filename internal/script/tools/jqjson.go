package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"
)

var (
	jsonWord = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^][{}:,"\s]+`)
	// looseNumber matches what jq reads as a number, though JSON does not.
	looseNumber = regexp.MustCompile(`(?i)^[-+]?(s?nan\d*|inf(inity)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)$`)
)

// decodeAll returns the values before an error along with it.
func (j *jqRun) decodeAll(data []byte) (values []any, err error) {
	stream := json.NewDecoder(bytes.NewReader(data))
	for {
		var raw json.RawMessage // checks syntax and depth for decode
		err := stream.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		// The decoder would read 1.2.3 as far as it can.
		if rest := data[stream.InputOffset():]; err == nil && len(rest) > 0 && !bytes.ContainsAny(raw[:1], `"[{`) && !bytes.ContainsAny(rest[:1], " \t\r\n\"[]{},:") {
			err = errors.New("invalid literal")
		}
		if err != nil {
			return values, j.invalidJSON(data, err)
		}
		tokens := json.NewDecoder(bytes.NewReader(raw))
		tokens.UseNumber()
		values = append(values, j.decode(tokens))
	}
}

func (j *jqRun) invalidJSON(data []byte, err error) error {
	for _, word := range jsonWord.FindAll(data, -1) {
		if !json.Valid(word) && looseNumber.Match(word) {
			return j.refuse("with the number %s", word)
		}
	}
	return fmt.Errorf("invalid JSON: %w", err)
}

func (j *jqRun) decode(tokens *json.Decoder) any {
	token, _ := tokens.Token()
	switch token {
	case json.Delim('['):
		list := []any{}
		for tokens.More() {
			list = append(list, j.decode(tokens))
		}
		_, _ = tokens.Token()
		return list
	case json.Delim('{'):
		object := map[string]any{}
		var keys []string
		for tokens.More() {
			key, _ := j.decode(tokens).(string)
			if _, seen := object[key]; !seen {
				keys = append(keys, key)
			}
			object[key] = j.decode(tokens)
		}
		_, _ = tokens.Token()
		j.order.set(object, keys)
		return object
	}
	return token
}

// keys refuses an object whose order is not known, since it is about to show.
func (j *jqRun) keys(object map[string]any) []string {
	keys, known := j.order.keys(object)
	if !known {
		_ = j.refuse("with the order of this object's keys") // which ends the run
	}
	return keys
}

func (j *jqRun) encode(value any, indent string, sorted bool) string {
	var compact, pretty bytes.Buffer
	j.write(&compact, value, sorted)
	if indent == "" || json.Indent(&pretty, compact.Bytes(), "", indent) != nil {
		return compact.String()
	}
	return pretty.String()
}

func (j *jqRun) write(out *bytes.Buffer, value any, sorted bool) {
	switch value := value.(type) {
	case []any:
		out.WriteByte('[')
		for i, element := range value {
			out.WriteString(strings.Repeat(",", min(i, 1)))
			j.write(out, element, sorted)
		}
		out.WriteByte(']')
	case map[string]any:
		keys := slices.Sorted(maps.Keys(value))
		if !sorted {
			keys = j.keys(value)
		}
		out.WriteByte('{')
		for i, key := range keys {
			out.WriteString(strings.Repeat(",", min(i, 1)))
			j.write(out, key, sorted)
			out.WriteByte(':')
			j.write(out, value[key], sorted)
		}
		out.WriteByte('}')
	case float64:
		out.WriteString(formatDouble(value))
	case json.Number:
		out.WriteString(formatLiteral(string(value)))
	default:
		text, _ := gojq.Marshal(value) // it fails for no value that gojq makes
		out.Write(text)
	}
}

// formatDouble prints a computed number as jq does: with an exponent if it is below
// 0.0001, or would end in more than 15 zeros.
func formatDouble(n float64) string {
	if math.IsNaN(n) {
		return "null"
	}
	n = max(min(n, math.MaxFloat64), -math.MaxFloat64)
	plain := strconv.FormatFloat(n, 'f', -1, 64)
	if n != 0 && math.Abs(n) < 1e-4 || strings.HasSuffix(plain, strings.Repeat("0", 16)) {
		return strconv.FormatFloat(n, 'e', -1, 64)
	}
	return plain
}

// formatLiteral prints a number that was read and not changed. jq keeps its digits, in the
// scientific form of the General Decimal Arithmetic specification.
func formatLiteral(text string) string {
	unsigned := strings.TrimPrefix(text, "-")
	sign := text[:len(text)-len(unsigned)]
	mantissa, power, _ := strings.Cut(strings.ToLower(unsigned), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.Atoi(power)
	exponent -= len(fraction)
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		digits = "0"
	}
	point := len(digits) + exponent
	switch {
	case exponent == 0:
		return sign + digits
	case exponent > 0 || point < -5:
		return fmt.Sprintf("%s%sE%+d", sign, strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), point-1)
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	}
	return sign + "0." + strings.Repeat("0", -point) + digits
}
