package shell

import "strings"

// field is one result of splitting.
type field struct {
	pieces []piece
	// offset is where it starts in the text that was split.
	offset int
}

func (s *shell) separators() string {
	v := s.lookup("IFS")
	text, isSet := v.get(place{})
	if !isSet {
		return " \t\n"
	}
	if !isASCII(text) || v.isArray() {
		s.refuse("this IFS")
	}
	return text
}

func isBlank(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// splitter gathers fields. Blanks next to another separator count as one with it.
type splitter struct {
	fields     []field
	open       bool // the last field is still growing
	afterBlank bool
	offset     int
}

func (sp *splitter) add(p piece) {
	if p.text == "" && p.kind != quoted {
		return
	}
	if !sp.open {
		sp.fields = append(sp.fields, field{offset: sp.offset})
	}
	last := &sp.fields[len(sp.fields)-1]
	last.pieces = append(last.pieces, p)
	sp.offset += len(p.text)
	sp.open = true
	sp.afterBlank = false
}

func (sp *splitter) separate(c byte) {
	if !isBlank(c) && !sp.open && !sp.afterBlank {
		sp.add(piece{"", quoted})
	}
	sp.afterBlank = isBlank(c) && (sp.open || sp.afterBlank)
	sp.open = false
	sp.offset++
}

func (s *shell) split(pieces []piece) []field {
	var sp splitter
	for _, p := range pieces {
		if p.kind == boundary {
			sp.open = false
			continue
		}
		for p.kind == expanded {
			i := strings.IndexAny(p.text, s.separators())
			if i < 0 {
				break
			}
			sp.add(piece{p.text[:i], expanded})
			sp.separate(p.text[i])
			p.text = p.text[i+1:]
		}
		sp.add(p)
	}
	return sp.fields
}
