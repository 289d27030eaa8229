package tools

import (
	"encoding/json"
	"errors"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// functions are what the prelude is built on.
func (j *jqRun) functions() (options []gojq.CompilerOption) {
	for name, function := range map[string]func(input any, args []any) any{
		"_keys_in_order": func(input any, _ []any) any {
			object, _ := input.(map[string]any)
			keys := []any{}
			for _, key := range j.keys(object) {
				keys = append(keys, key)
			}
			return keys
		},
		"_made_from": func(input any, sources []any) any {
			j.order.inherit(input, sources...)
			return input
		},
		"_raised": func(input any, _ []any) any {
			j.raised[j.encode(input, "", true)] = true
			return input
		},
		"_shallow": func(input any, _ []any) any {
			if isDeeperThan(maxJSONDepth, input) {
				return j.refuse("with a value that is nested so deep")
			}
			return input
		},
		"_caught":       j.caught,
		"_encode":       func(input any, _ []any) any { return j.encode(input, "", false) },
		"_decode":       j.decodeOne,
		"_double":       func(input any, _ []any) any { return asDouble(input) },
		"_check_regexp": j.checkRegexp,
		"_refuse":       func(_ any, args []any) any { return j.refuse("with %v", args[0]) },
	} {
		options = append(options, gojq.WithFunction(name, 0, 2, function))
	}
	return options
}

// maxJSONDepth is where jq gives up on a value.
const maxJSONDepth = 10_000

func isDeeperThan(depth int, value any) bool {
	members, _ := value.([]any)
	if object, ok := value.(map[string]any); ok {
		members = slices.Collect(maps.Values(object))
	}
	return depth == 0 || slices.ContainsFunc(members, func(member any) bool { return isDeeperThan(depth-1, member) })
}

// caught lets a handler see only what the filter itself has raised.
func (j *jqRun) caught(input any, _ []any) any {
	if !j.raised[j.encode(input, "", true)] {
		return j.refuse("with a handler that reads the wording of an error")
	}
	return input
}

func (j *jqRun) decodeOne(input any, _ []any) any {
	text, isText := input.(string)
	values, err := j.decodeAll([]byte(text))
	if !isText || err != nil || len(values) != 1 {
		return errors.New("the input is not the text of one JSON value")
	}
	return values[0]
}

// asDouble gives up the precision that gojq has beyond jq's.
func asDouble(value any) any {
	switch value := value.(type) {
	case int:
		return float64(value)
	case *big.Int:
		n, _ := value.Float64()
		return n
	case json.Number:
		n, _ := value.Float64() // out of range, it is infinite
		return n
	}
	return value
}

var (
	anchoredEnd     = regexp.MustCompile(`(^|[^\\])\$`)
	takesLastBreaks = regexp.MustCompile(`(\n|\\[ns])[+*]\$`)
	unicodeClasses  = regexp.MustCompile(`\\[wWbBdDsS]|\[:`)
	// otherDialect matches what Go accepts, and reads otherwise than jq does.
	otherDialect = regexp.MustCompile(`\(\?[a-zA-Z]*U|\\[vh]|\{,`)
)

// checkRegexp refuses where Go's regular expressions would differ from jq's.
func (j *jqRun) checkRegexp(input any, args []any) any {
	text, _ := input.(string)
	expr, _ := args[0].(string)
	flags, _ := args[1].(string)
	_, err := regexp.Compile(expr)
	switch {
	case err != nil || otherDialect.MatchString(expr):
		return j.refuse("with the pattern %q", expr)
	case strings.Trim(flags, "gi") != "":
		return j.refuse("with the flags %q", flags)
	case strings.HasSuffix(text, "\n") && anchoredEnd.MatchString(takesLastBreaks.ReplaceAllString(expr, "")):
		return j.refuse("with $ in a pattern, on text that ends in a line break,")
	case !isASCII(text) && unicodeClasses.MatchString(expr):
		return j.refuse("with a character class, on text that is not ASCII,")
	}
	return input
}
