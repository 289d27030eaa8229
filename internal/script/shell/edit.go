package shell

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// editor returns what an operator such as ${x%pattern} does to each text.
func (s *shell) editor(exp *syntax.ParamExp) func(string) string {
	if exp.Repl != nil {
		return s.replacer(exp)
	}
	op := exp.Exp.Op.String()
	if op == "@" {
		return s.transformer(exp.Exp.Word.Lit())
	}
	pattern := s.pattern(exp.Exp.Word)
	if strings.ContainsAny(op, "^,") {
		return func(text string) string { return s.changeCase(text, op, pattern) }
	}
	return func(text string) string {
		set := s.charsetOf(text + pattern)
		return set.encode(s.trim(set.decode(text), set.decode(pattern), op))
	}
}

func (s *shell) transformer(letter string) func(string) string {
	if op, ok := map[string]string{"U": "^^", "u": "^", "L": ",,"}[letter]; ok {
		return func(text string) string { return s.changeCase(text, op, "") }
	}
	return func(text string) string {
		if letter != "Q" || !isASCII(text) || strings.ContainsFunc(text, unicode.IsControl) || text == "'" {
			s.refuse("this use of ${...@%s}", letter)
		}
		return Quote(text)
	}
}

func (s *shell) changeCase(text, op, pattern string) string {
	convert := strings.ToUpper
	if op[0] == ',' {
		convert = strings.ToLower
	}
	characters := s.characters(text)
	for i, c := range characters {
		isLetter := len(c) > 1 || isASCII(c)
		if isLetter && (i == 0 || len(op) == 2) && (pattern == "" || s.matches(pattern, c, s.options["extglob"])) {
			characters[i] = convert(c)
		}
	}
	return strings.Join(characters, "")
}

func (s *shell) trim(text, pattern, op string) string {
	expr := s.translate(pattern, text, s.options["extglob"])
	switch op {
	case "%":
		if found := s.compile(`^(.*)(?:` + expr + `)$`).FindStringSubmatch(text); found != nil {
			return found[1]
		}
	case "%%":
		if found := s.compile(`(?:` + expr + `)$`).FindStringIndex(text); found != nil {
			return text[:found[0]]
		}
	case "##":
		return text[len(longest(s.compile(`^(?:`+expr+`)`)).FindString(text)):]
	case "#":
		if !s.options["extglob"] || !strings.Contains(pattern, "(") { // each * already takes as little as it can
			return text[len(s.compile(`^(?:`+expr+`)`).FindString(text)):]
		}
		whole := s.compile(`^(?:` + expr + `)$`)
		for i := range text + " " {
			if whole.MatchString(text[:i]) {
				return text[i:]
			}
		}
	}
	return text
}

func longest(re *regexp.Regexp) *regexp.Regexp {
	re.Longest()
	return re
}

// replacer is ${x/pattern/replacement}.
func (s *shell) replacer(exp *syntax.ParamExp) func(string) string {
	from := s.word(exp.Repl.Orig, mode{})
	to := s.word(exp.Repl.With, mode{})
	if exp.Repl.All && exp.Repl.Orig == nil {
		from, to = s.slashFirst(exp, to)
	}
	pattern := asPattern(from)
	if strings.Contains(pattern, "[^]") || strings.Contains(pattern, "[!]") {
		s.refuse("replacing the pattern %s, which bash misreads,", pattern)
	}
	anchor := ""
	if !exp.Repl.All && strings.IndexAny(pattern, "#%") == 0 {
		anchor = pattern[:1]
		pattern = pattern[1:]
	}
	return func(text string) string {
		if pattern == "" && anchor == "" {
			return text
		}
		set := s.charsetOf(text + pattern)
		text = set.decode(text)
		expr := s.caseFlag() + "(?:" + s.translate(set.decode(pattern), text, s.options["extglob"]) + ")"
		re := longest(s.compile(map[string]string{"#": "^"}[anchor] + expr + map[string]string{"%": "$"}[anchor]))
		limit := 1
		if exp.Repl.All {
			limit = -1
		}
		var out strings.Builder
		copied := 0
		for _, found := range re.FindAllStringIndex(text, limit) {
			if found[0] == found[1] && anchor == "" && text != "" {
				s.refuse("replacing a pattern that matches nothing")
			}
			out.WriteString(set.encode(text[copied:found[0]]) + replacement(to, set.encode(text[found[0]:found[1]])))
			copied = found[1]
		}
		return out.String() + set.encode(text[copied:])
	}
}

// slashFirst corrects the parser, which in ${x////_} takes the pattern's slash for its end.
func (s *shell) slashFirst(exp *syntax.ParamExp, rest []piece) (from, to []piece) {
	if int(exp.Rbrace.Offset()-exp.Param.End().Offset()) == len("//") {
		return nil, nil
	}
	from = []piece{{"/", written}}
	for i, p := range rest {
		if before, after, found := strings.Cut(p.text, "/"); found && p.kind == written {
			return append(from, piece{before, written}), slices.Concat([]piece{{after, written}}, rest[i+1:])
		}
		from = append(from, p)
	}
	return from, nil
}

// replacement puts the match in place of each & that is not quoted.
func replacement(pieces []piece, match string) (text string) {
	for _, p := range pieces {
		if p.kind != quoted {
			p.text = strings.NewReplacer(`\\`, `\`, `\&`, "&", "&", match).Replace(p.text)
		}
		text += p.text
	}
	return text
}
