package planfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
)

// valueChange is a change in the output of show. Its marks mirror the shape of
// the values, with true at each place that they apply to.
type valueChange struct {
	Actions         []string
	Before, After   any
	Unknown         any     `json:"after_unknown"`
	BeforeSensitive any     `json:"before_sensitive"`
	AfterSensitive  any     `json:"after_sensitive"`
	ReplacePaths    [][]any `json:"replace_paths"`
	Importing       any
}

// steps returns the keys or indexes to descend into: none if either side is a
// plain value, or if they are of different kinds.
func (c valueChange) steps() []any {
	keys, length := map[string]bool{}, 0
	for i, side := range []any{c.Before, c.After, c.Unknown} {
		switch v := side.(type) {
		case map[string]any:
			for key := range v {
				keys[key] = true
			}
		case []any:
			length = max(length, len(v))
		case nil:
		default:
			if isValue := i < 2; isValue {
				return nil
			}
		}
	}
	if length > 0 && len(keys) > 0 {
		return nil
	}
	var steps []any
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		steps = append(steps, key)
	}
	for index := range length {
		steps = append(steps, index)
	}
	return steps
}

func (c valueChange) at(step any) valueChange {
	return valueChange{
		Before: child(c.Before, step), After: child(c.After, step), Unknown: child(c.Unknown, step),
		BeforeSensitive: child(c.BeforeSensitive, step), AfterSensitive: child(c.AfterSensitive, step),
	}
}

func (c valueChange) sensitiveLeaves() []string {
	return slices.Concat(
		markedLeaves(c.Before, c.BeforeSensitive), markedLeaves(c.After, c.AfterSensitive),
		markedLeaves(c.Before, c.AfterSensitive), // a value that is only now marked was secret before too
	)
}

func markedLeaves(value, marks any) []string {
	if marks == true {
		return redact.Leaves(value)
	}
	var leaves []string
	for _, step := range (valueChange{Before: marks}).steps() {
		leaves = append(leaves, markedLeaves(child(value, step), child(marks, step))...)
	}
	return leaves
}

func anyMarked(marks any) bool {
	return marks == true || slices.ContainsFunc(valueChange{Before: marks}.steps(), func(step any) bool {
		return anyMarked(child(marks, step))
	})
}

func child(value, step any) any {
	switch v := value.(type) {
	case map[string]any:
		if key, ok := step.(string); ok {
			return v[key]
		}
	case []any:
		if index, ok := step.(int); ok && index < len(v) {
			return v[index]
		}
	}
	return nil
}

var identifier = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func extend(path string, step any) string {
	key, ok := step.(string)
	switch {
	case !ok:
		return fmt.Sprintf("%s[%v]", path, step)
	case !identifier.MatchString(key):
		return path + "[" + strconv.Quote(key) + "]"
	case path == "":
		return key
	default:
		return path + "." + key
	}
}

func pathOf(steps []any) (path string) {
	for _, step := range steps {
		path = extend(path, step)
	}
	return path
}

func within(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
