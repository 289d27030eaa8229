package shell

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parameter is what ${...} reads, before any operator applies.
type parameter struct {
	reference
	variable *variable
	// texts is empty if it is not set.
	texts []string
	// all is "@" or "*" for a list, and else empty.
	all string
}

func (s *shell) read(ref reference) parameter {
	p := parameter{reference: ref, variable: s.lookup(ref.name)}
	switch {
	case ref.name == "@" || ref.name == "*":
		p.all = ref.name
	case ref.subscript != nil && (*ref.subscript == "@" || *ref.subscript == "*"):
		p.all = *ref.subscript
	default:
		if text, isSet := p.variable.get(s.placeOf(p.variable, ref.subscript)); isSet {
			p.texts = []string{text}
		}
		return p
	}
	p.texts = p.variable.list(false)
	return p
}

func (s *shell) parameter(exp *syntax.ParamExp, m mode) []piece {
	if exp.Param == nil {
		s.refuse("this form of ${...}")
	}
	if exp.Excl && m.splits && !m.quoted && s.separators() == "" {
		s.refuse("${!%s} with an empty IFS", exp.Param.Value)
	}
	if exp.Names != 0 {
		return s.pieces(parameter{texts: s.namesStarting(exp.Param.Value), all: exp.Names.String()}, m)
	}
	p := s.read(s.reference(exp.Param.Value, exp.Index))
	if exp.Excl {
		p = s.indirect(p, exp)
	}
	if exp.Exp != nil && strings.ContainsAny(exp.Exp.Op.String(), "-+=?") {
		return s.choose(p, exp.Exp, m)
	}
	if len(p.texts) == 0 && s.options["nounset"] {
		if exp.Length && (p.subscript != nil && p.variable == nil || p.all == "" && p.subscript != nil) {
			s.refuse(`${#%s[...]} of what is not set, under "set -u",`, p.name)
		}
		if p.all == "" {
			s.die("%s: unbound variable", p.name)
		}
	}
	if hasOperator := exp.Slice != nil || exp.Repl != nil || exp.Exp != nil; hasOperator && p.all == "@" && !m.splits && s.joiner("*") != " " {
		s.refuse("joining the changed elements of %s under this IFS", p.name)
	}
	switch {
	case exp.Length && p.all != "":
		return []piece{m.piece(strconv.Itoa(len(p.texts)))}
	case exp.Length:
		return []piece{m.piece(strconv.Itoa(len(s.characters(strings.Join(p.texts, "")))))}
	case exp.Slice != nil:
		p.texts = s.slice(p, exp.Slice)
	case len(p.texts) > 0 && (exp.Repl != nil || exp.Exp != nil):
		edit := s.editor(exp)
		for i, text := range p.texts {
			p.texts[i] = edit(text)
		}
	}
	return s.pieces(p, m)
}

func (s *shell) namesStarting(prefix string) []string {
	if strings.HasPrefix("BASH", prefix) || strings.HasPrefix(prefix, "BASH") {
		s.refuse("${!%s*}", prefix)
	}
	names := map[string]bool{}
	for _, inner := range s.scopes {
		for name, v := range inner.variables {
			if strings.HasPrefix(name, prefix) && syntax.ValidName(name) && (len(v.elements) > 0 || v.isArray()) {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// indirect is ${!name} and ${!name[@]}.
func (s *shell) indirect(p parameter, exp *syntax.ParamExp) parameter {
	plain := exp.Exp == nil && exp.Repl == nil && exp.Slice == nil
	switch {
	case p.all != "" && p.subscript != nil && plain:
		p.texts = p.variable.list(true)
		return p
	case p.all != "" || len(p.texts) == 0 || s.declared(p.name).is('n'):
		s.refuse("this use of ${!%s}", p.name)
	}
	name := p.texts[0]
	if _, err := strconv.ParseUint(name, 10, 31); err == nil || len(name) == 1 && strings.Contains("@*#?", name) {
		return s.read(reference{name: name})
	}
	target := s.read(s.parseReference(name))
	if target.all != "" && !plain {
		s.refuse("an operator on ${!%s}, which names a whole array,", p.name)
	}
	return target
}

// joiner is what comes between the elements of a list that becomes one text.
func (s *shell) joiner(all string) string {
	if all != "*" {
		return " "
	}
	separators := s.separators()
	return separators[:min(len(separators), 1)]
}

func (s *shell) pieces(p parameter, m mode) (pieces []piece) {
	switch {
	case p.all == "", !m.splits, m.quoted && p.all == "*":
		return []piece{m.piece(strings.Join(p.texts, s.joiner(p.all)))}
	case !m.quoted && s.separators() != "":
		return []piece{m.piece(strings.Join(p.texts, s.joiner("*")))}
	}
	for i, text := range p.texts {
		if i > 0 {
			pieces = append(pieces, piece{" ", boundary})
		}
		pieces = append(pieces, m.piece(text))
	}
	return pieces
}

// choose serves the operators that ask whether a parameter is set. Only the side that
// is chosen is expanded.
func (s *shell) choose(p parameter, exp *syntax.Expansion, m mode) []piece {
	op, emptyCounts := strings.CutPrefix(exp.Op.String(), ":")
	between := " "
	if m.quoted {
		between = s.joiner(p.all)
	}
	absent := len(p.texts) == 0 || emptyCounts && strings.Join(p.texts, between) == ""
	if absent == (op == "+") {
		return s.pieces(p, m)
	}
	operand := m
	operand.inOperand = true
	switch op {
	case "=":
		if p.all != "" {
			s.refuse("assigning to ${%s[@]}", p.name)
		}
		operand.splits = false
		s.assign(assignment{reference: p.reference, text: join(s.word(exp.Word, operand))})
		return s.pieces(s.read(p.reference), m)
	case "?":
		s.die("%s: %s", p.name, cmp.Or(s.text(exp.Word), "parameter null or not set"))
	}
	pieces := s.word(exp.Word, operand)
	if len(pieces) == 0 {
		return []piece{m.piece("")}
	}
	return pieces
}

// slice is ${x:offset:length}.
func (s *shell) slice(p parameter, bounds *syntax.Slice) []string {
	if p.all == "" && len(p.texts) == 0 {
		return nil
	}
	if bounds.Offset == nil && bounds.Length == nil {
		s.refuse("${%s:}", p.name)
	}
	v := p.variable
	switch {
	case p.all == "":
		v = arrayOf(s.characters(p.texts[0])...)
	case p.subscript == nil:
		v = arrayOf(slices.Concat(s.script.Args[:1], s.params)...)
	case v == nil:
		return nil
	case !v.is('a'):
		s.refuse("a slice of %s, which is no indexed array,", p.name)
	}
	offset := s.arithmetic(bounds.Offset)
	if offset < 0 {
		offset += v.end()
	}
	start, _ := v.search(place{index: offset})
	texts := v.list(false)[start:]
	if offset < 0 || offset > v.end() {
		return nil
	}
	if bounds.Length != nil {
		length := s.arithmetic(bounds.Length)
		if length < 0 && p.all == "" {
			length += int64(len(texts))
		}
		if length < 0 {
			s.refuse("a slice of negative length")
		}
		texts = texts[:min(length, int64(len(texts)))]
	}
	if p.all == "" {
		return []string{strings.Join(texts, "")}
	}
	return texts
}
