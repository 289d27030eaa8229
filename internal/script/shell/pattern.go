package shell

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

func (s *shell) pattern(w *syntax.Word) string { return asPattern(s.word(w, mode{})) }

// asPattern puts a backslash before each character that was quoted and could mean something.
func asPattern(pieces []piece) string {
	var pattern []byte
	for _, p := range pieces {
		for _, c := range []byte(p.text) {
			if p.kind == quoted && strings.IndexByte(`\*?[]()|!^-+@#%:`, c) >= 0 {
				pattern = append(pattern, '\\')
			}
			pattern = append(pattern, c)
		}
	}
	return string(pattern)
}

func (s *shell) caseFlag() string {
	if s.options["nocasematch"] {
		return "(?i)"
	}
	return ""
}

func (s *shell) matches(pattern, text string, extended bool) bool {
	return s.matchesWith(s.caseFlag(), pattern, text, extended)
}

var negation = regexp.MustCompile(`^!\(([^()]*)\)$`)

func (s *shell) matchesWith(flags, pattern, text string, extended bool) bool {
	if inner := negation.FindStringSubmatch(pattern); inner != nil && extended {
		return !s.matchesWith(flags, "@("+inner[1]+")", text, true)
	}
	set := s.charsetOf(text + pattern)
	return s.compile(flags + "^(?:" + s.translate(set.decode(pattern), text, extended) + ")$").MatchString(set.decode(text))
}

func (s *shell) compile(expr string) *regexp.Regexp {
	re, err := regexp.Compile("(?s)" + expr)
	if err != nil {
		s.refuse("this pattern (%v)", err)
	}
	return re
}

// translate turns a pattern into a regular expression for matching subject.
func (s *shell) translate(pattern, subject string, extended bool) string {
	s.checkClasses(pattern, subject)
	var expr strings.Builder
	var closers []string
	for rest := pattern; rest != ""; {
		c, size := utf8.DecodeRuneInString(rest)
		rest = rest[size:]
		switch {
		case extended && strings.ContainsRune("?*+@!", c) && strings.HasPrefix(rest, "("):
			if c == '!' {
				s.refuse("!(...) within a pattern")
			}
			closers = append(closers, ")"+strings.Trim(string(c), "@"))
			expr.WriteString("(?:")
			rest = rest[1:]
		case len(closers) > 0 && c == '(':
			s.refuse("the pattern %s", pattern)
		case len(closers) > 0 && c == '|':
			expr.WriteByte('|')
		case len(closers) > 0 && c == ')':
			expr.WriteString(closers[len(closers)-1])
			closers = closers[:len(closers)-1]
		case c == '*':
			expr.WriteString(".*?")
		case c == '?':
			expr.WriteByte('.')
		case c == '[' && bracketSyntax.MatchString(rest):
			bracket := bracketSyntax.FindString(rest)
			expr.WriteString(s.class(bracket[:len(bracket)-1]))
			rest = rest[len(bracket):]
		case c == '\\' && rest != "":
			_, size = utf8.DecodeRuneInString(rest)
			expr.WriteString(regexp.QuoteMeta(rest[:size]))
			rest = rest[size:]
		default:
			expr.WriteString(regexp.QuoteMeta(string(c)))
		}
	}
	return expr.String()
}

// checkClasses refuses where a locale would count more than ASCII into a class such as [:alpha:].
func (s *shell) checkClasses(pattern, subject string) {
	if strings.Contains(pattern, "[:") && !isASCII(subject) && s.isUTF8() {
		s.refuse("a character class on text that is not ASCII")
	}
}

var (
	// bracketSyntax matches what follows "[". A "]" that comes first does not close it.
	bracketSyntax = regexp.MustCompile(`(?s)^(?:[!^](?:\[:\w+:\]|\\.|[^\\])|\[:\w+:\]|\\.|[^!^\\])(?:\[:\w+:\]|\\.|[^\\\]])*\]`)
	bracketMember = regexp.MustCompile(`(?s)\[:\w+:\]|\[[.=:]|\\.|.`)
)

func (s *shell) class(body string) string {
	class := "["
	if strings.IndexAny(body, "!^") == 0 {
		class = "[^"
		body = body[1:]
	}
	for _, member := range bracketMember.FindAllString(body, -1) {
		switch {
		case len(member) == 2 && member[0] == '[':
			s.refuse("%s in a pattern", member)
		case member == `\-`, member == "-", len(member) > 2 && member[0] == '[':
			class += member
		case len(member) > 1 && member[0] == '\\':
			class += regexp.QuoteMeta(member[1:])
		default:
			class += regexp.QuoteMeta(member)
		}
	}
	return class + "]"
}
