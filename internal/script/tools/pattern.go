package tools

import (
	"regexp"
	"strings"
)

// goPattern translates a POSIX regular expression, basic or extended, with
// GNU's additions. Only sed reads \n and \t as control characters.
func (t *tool) goPattern(pattern string, extended bool) (string, error) {
	var out strings.Builder
	atStart := true // where * is literal, and a basic ^ is an anchor
	for rest := pattern; rest != ""; {
		c, escaped := rest[0], false
		if rest = rest[1:]; c == '\\' {
			if rest == "" {
				return "", t.unsupported("with the pattern %q", pattern)
			}
			c, escaped, rest = rest[0], true, rest[1:]
		}
		wasAtStart := atStart
		atStart = false
		switch {
		case strings.IndexByte("(){}|+?", c) >= 0 && escaped != extended:
			if c == '?' && (wasAtStart || endsInRepeat(out.String())) {
				return "", t.unsupported("with the pattern %q", pattern) // Go would read a flag or a lazy repeat
			}
			out.WriteByte(c)
			if atStart = c == '(' || c == '|'; c == '{' && strings.HasPrefix(rest, ",") {
				out.WriteByte('0')
			}
		case escaped && strings.IndexByte("wWsSbB", c) >= 0, escaped && t.name == "sed" && strings.IndexByte("ntr", c) >= 0:
			out.WriteString(`\` + string(c))
		case escaped && (isAlphanumeric(c) || strings.IndexByte("<>`'", c) >= 0):
			return "", t.unsupported(`with \%c in a pattern`, c)
		case !escaped && c == '[':
			class, after, ok := t.bracket(rest)
			if !ok {
				return "", t.unsupported("with the pattern %q", pattern)
			}
			out.WriteString(class)
			rest = after
		case !escaped && c == '^' && (extended || wasAtStart):
			out.WriteByte(c)
			atStart = true
		case !escaped && c == '$' && (extended || rest == "" || strings.HasPrefix(rest, `\)`) || strings.HasPrefix(rest, `\|`)),
			!escaped && c == '*' && !wasAtStart, !escaped && c == '.':
			out.WriteByte(c)
		default:
			out.WriteString(regexp.QuoteMeta(string([]byte{c})))
		}
	}
	return out.String(), nil
}

func endsInRepeat(pattern string) bool {
	n := len(pattern)
	return n > 1 && strings.IndexByte("*+?}", pattern[n-1]) >= 0 && pattern[n-2] != '\\'
}

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// bracket translates what follows "[". In POSIX a backslash is literal there.
func (t *tool) bracket(text string) (class, rest string, ok bool) {
	class = "["
	if text, ok = strings.CutPrefix(text, "^"); ok {
		class = "[^"
	}
	for first := true; text != ""; first = false {
		n, part := 1, text[:1]
		switch named := classSyntax.FindString(text); {
		case named != "":
			n, part = len(named), named
		case part == "]" && !first:
			return class + "]", text[1:], true
		case len(text) > 1 && part == "[" && strings.IndexByte(":=.", text[1]) >= 0:
			return "", "", false
		case len(text) > 1 && part == `\` && t.name == "sed" && strings.IndexByte("ntr", text[1]) >= 0:
			n, part = 2, text[:2]
		case strings.Contains(`[]\`, part):
			part = `\` + part
		}
		class, text = class+part, text[n:]
	}
	return "", "", false
}

// compile makes a matcher that prefers the longest match, as POSIX does.
func (t *tool) compile(pattern string, ignoreCase bool) (*regexp.Regexp, error) {
	flags := "(?s)"
	if ignoreCase {
		flags = "(?si)"
	}
	re, err := regexp.Compile(flags + pattern)
	if err != nil {
		return nil, t.unsupported("with this pattern (%v)", err)
	}
	re.Longest()
	t.asciiOnly = t.asciiOnly || t.dependsOnLocale(pattern)
	return re, nil
}

// CompileExtended compiles an extended POSIX expression for the named user, or refuses it.
func CompileExtended(user, pattern string, ignoreCase bool) (*regexp.Regexp, error) {
	t := &tool{name: user, Call: Call{Env: func() []string { return nil }}}
	translated, err := t.goPattern(pattern, true)
	if err != nil {
		return nil, err
	}
	return t.compile(translated, ignoreCase)
}
