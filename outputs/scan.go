package outputs

import (
	"errors"
	"fmt"
	"strings"
)

var (
	errCutShort = errors.New("is cut short")
	errSyntax   = errors.New("is not valid JSON")
	errTooDeep  = fmt.Errorf("is nested deeper than the limit of %d levels", maxDepth)
)

// scanner checks JSON without allocating. Nearly all of a state is resources
// that only have to be stepped over; encoding/json would read them twice, and
// would also fold the case of keys and hide repeated ones.
//
// After an error, pos is where it was found.
type scanner struct {
	text []byte
	pos  int
}

// visitor is given each member of an object, or with a nil key each element
// of an array.
type visitor func(key, value node)

// value steps over one value, and shows its direct children to visit if set.
func (s *scanner) value(depth int, visit visitor) error {
	switch s.peek() {
	case '{':
		return s.container('}', depth+1, visit)
	case '[':
		return s.container(']', depth+1, visit)
	case '"':
		return s.string()
	case 't':
		return s.literal("true")
	case 'f':
		return s.literal("false")
	case 'n':
		return s.literal("null")
	default:
		return s.number()
	}
}

func (s *scanner) container(closer byte, depth int, visit visitor) error {
	if depth > maxDepth {
		return errTooDeep
	}
	s.pos++
	if s.peek() == closer {
		s.pos++
		return nil
	}
	for {
		var key node
		if closer == '}' {
			var err error
			if key, err = s.key(); err != nil {
				return err
			}
		}
		s.peek()
		start := s.pos
		if err := s.value(depth, nil); err != nil {
			return err
		}
		if visit != nil {
			visit(key, s.text[start:s.pos])
		}
		switch s.peek() {
		case ',':
			s.pos++
		case closer:
			s.pos++
			return nil
		default:
			return s.unexpected()
		}
	}
}

// key steps over a member's name and its colon.
func (s *scanner) key() (node, error) {
	if s.peek() != '"' {
		return nil, s.unexpected()
	}
	start := s.pos
	if err := s.string(); err != nil {
		return nil, err
	}
	key := s.text[start:s.pos]
	if s.peek() != ':' {
		return nil, s.unexpected()
	}
	s.pos++
	return key, nil
}

func (s *scanner) string() error {
	s.pos++
	for {
		text, pos := s.text, s.pos
		for pos < len(text) && text[pos] >= ' ' && text[pos] != '"' && text[pos] != '\\' {
			pos++
		}
		s.pos = pos
		switch {
		case s.accept(`"`):
			return nil
		case !s.accept(`\`):
			return s.unexpected()
		case s.accept("u"):
			for range 4 {
				if !s.accept("0123456789abcdefABCDEF") {
					return s.unexpected()
				}
			}
		case !s.accept(`"\/bfnrt`):
			return s.unexpected()
		}
	}
}

func (s *scanner) number() error {
	s.accept("-")
	if !s.accept("0") && !s.digits() {
		return s.unexpected()
	}
	if s.accept(".") && !s.digits() {
		return s.unexpected()
	}
	if s.accept("eE") {
		s.accept("+-")
		if !s.digits() {
			return s.unexpected()
		}
	}
	return nil
}

func (s *scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.text) && '0' <= s.text[s.pos] && s.text[s.pos] <= '9' {
		s.pos++
	}
	return s.pos > start
}

func (s *scanner) literal(word string) error {
	for i := range len(word) {
		if !s.accept(word[i : i+1]) {
			return s.unexpected()
		}
	}
	return nil
}

// accept steps over the next byte if it is one of choices.
func (s *scanner) accept(choices string) bool {
	if s.pos < len(s.text) && (s.text[s.pos] == choices[0] || len(choices) > 1 && strings.IndexByte(choices, s.text[s.pos]) >= 0) {
		s.pos++
		return true
	}
	return false
}

// peek steps over white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	text, pos := s.text, s.pos
	for ; pos < len(text); pos++ {
		if c := text[pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			s.pos = pos
			return c
		}
	}
	s.pos = pos
	return 0
}

func (s *scanner) unexpected() error {
	if rest := *s; rest.peek() == 0 {
		return errCutShort
	}
	return errSyntax
}
