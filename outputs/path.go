package outputs

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// step is a key, or an index.
type step struct {
	key     string
	index   int
	isIndex bool
}

func parsePath(path string) ([]step, error) {
	var steps []step
	for rest := path; rest != "" || steps == nil; {
		next, after, ok := cutStep(rest, steps == nil)
		if !ok {
			return nil, fault.Invalid.Errorf(`the path %q is wrong after %d bytes; write it like name.key[0]["other.key"]`, path, len(path)-len(rest))
		}
		steps, rest = append(steps, next), after
	}
	return steps, nil
}

func cutStep(path string, first bool) (next step, rest string, ok bool) {
	if strings.HasPrefix(path, `["`) {
		s := scanner{text: []byte(path), pos: 1}
		if s.string() != nil || !s.accept("]") {
			return step{}, "", false
		}
		return step{key: node(s.text[1 : s.pos-1]).text()}, path[s.pos:], true
	}
	if inside, bracketed := strings.CutPrefix(path, "["); bracketed {
		digits, rest, closed := strings.Cut(inside, "]")
		index, err := strconv.ParseUint(digits, 10, 31)
		return step{index: int(index), isIndex: true}, rest, closed && err == nil && !first
	}
	path, dotted := strings.CutPrefix(path, ".")
	end := strings.IndexAny(path, ".[]")
	if end < 0 {
		end = len(path)
	}
	return step{key: path[:end]}, path[end:], end > 0 && dotted != first
}

// joinPath is the inverse of parsePath, for messages.
func joinPath(parent, key string) string {
	needsQuotes := func(r rune) bool {
		return !unicode.IsPrint(r) || r == unicode.ReplacementChar || strings.ContainsRune(`.[]" `, r)
	}
	switch {
	case key == "" || strings.ContainsFunc(key, needsQuotes):
		return parent + "[" + string(escapeJSON(quote(key))) + "]"
	case parent == "":
		return key
	default:
		return parent + "." + key
	}
}

// opaque reports whether nothing can be said of the item's parts.
func (it item) opaque() bool { return it.data == nil || it.presence == Null }

// descend returns the part that next names.
func (it item) descend(next step) (item, error) {
	part := item{path: joinPath(it.path, next.key), sensitive: it.sensitive}
	want := kindObject
	if next.isIndex {
		part.path, want = it.path+"["+strconv.Itoa(next.index)+"]", kindArray
	}
	switch {
	case it.opaque():
		if it.presence != Null {
			part.presence = it.presence
		}
		return part, nil
	case it.data.kind() != want:
		return item{}, fault.OutputMismatch.Errorf("output %s is %s, but the path %s needs an %s there", it.path, it.describe(), part.path, want)
	case !next.isIndex:
		return it.fields().find(next.key, it.keyMatching(), it.path)
	}
	if elements := it.elements(); next.index < len(elements) {
		return elements[next.index], nil
	}
	return part, nil
}

// keyMatching lets the exact key win inside an ARM value, since keys such as
// tags are the user's own data.
func (it item) keyMatching() matching {
	if it.foldCase {
		return exactOrFold
	}
	return exactly
}
