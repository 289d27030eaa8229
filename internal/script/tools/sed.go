package tools

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

// edit is one command of a sed script: s, d, p or q.
type edit struct {
	from, to *address
	negated  bool
	inRange  bool
	verb     byte

	re          *regexp.Regexp
	replacement string // as regexp.Expand reads it
	occurrence  int
	global      bool
	prints      bool
}

// address picks a line by its number, by a pattern, or for being the last.
type address struct {
	line int
	re   *regexp.Regexp
}

func (a *address) matches(line string, number int, last bool) bool {
	if a.re != nil {
		return a.re.MatchString(line)
	}
	return a.line == number || a.line == 0 && last
}

func sed(t *tool) error {
	t.trouble = 2
	if slices.ContainsFunc(t.Args, func(arg string) bool { return strings.HasPrefix(arg, "-i") && arg != "-i" }) {
		return t.unsupported("-i with a suffix")
	}
	o, err := t.parse("n,quiet,silent e,expression= E,r,regexp-extended i,in-place")
	if err != nil {
		return err
	}
	scripts := o.values["e"]
	if !o.has("e") && len(o.operands) > 0 {
		scripts, o.operands = o.operands[:1], o.operands[1:]
	}
	if len(scripts) == 0 || o.has("i") && len(o.operands) == 0 {
		return errNoOperand
	}
	parser := sedParser{tool: t, rest: strings.Join(scripts, "\n"), extended: o.has("E")}
	edits, err := parser.script()
	if err != nil {
		return err
	}
	var lines []string
	err = t.eachInput(o.operands, func(name string, in *bufio.Reader) error {
		data, err := io.ReadAll(in)
		if err != nil || !o.has("i") {
			lines = slices.AppendSeq(lines, strings.Lines(string(data)))
			return err
		}
		edited := applyEdits(slices.Clone(edits), slices.Collect(strings.Lines(string(data))), o.has("n"))
		return os.WriteFile(t.path(name), []byte(edited), 0o666)
	})
	return cmp.Or(err, t.print(applyEdits(edits, lines, o.has("n"))))
}

func applyEdits(edits []edit, lines []string, quiet bool) string {
	var out strings.Builder
	owed := "" // the newline that an unfinished line gets only if more follows
	for i, raw := range lines {
		line, deleted, quit := chomp(raw), false, false
		emit := func() {
			out.WriteString(owed + line)
			if owed = "\n"; strings.HasSuffix(raw, "\n") || quit {
				out.WriteString("\n")
				owed = ""
			}
		}
		for j := 0; j < len(edits) && !deleted && !quit; j++ {
			e := &edits[j]
			if e.selects(line, i+1, i == len(lines)-1) == e.negated {
				continue
			}
			deleted, quit = e.verb == 'd', e.verb == 'q'
			if e.verb == 'p' || e.verb == 's' && e.substitute(&line) && e.prints {
				emit()
			}
		}
		if !quiet && !deleted {
			emit()
		}
		if quit {
			break
		}
	}
	return out.String()
}

func (e *edit) selects(line string, number int, last bool) bool {
	switch {
	case e.from == nil:
		return true
	case e.inRange && (e.to.line == 0 || number <= e.to.line):
		e.inRange = !e.to.matches(line, number, last)
		return true
	}
	starts := e.from.matches(line, number, last)
	e.inRange = starts && e.to != nil && (e.to.line == 0 || e.to.line > number)
	return starts
}

func (e *edit) substitute(line *string) (changed bool) {
	var out []byte
	done := 0
	for i, match := range e.re.FindAllStringSubmatchIndex(*line, -1) {
		if i+1 == e.occurrence || e.global && i+1 > e.occurrence {
			out = e.re.ExpandString(append(out, (*line)[done:match[0]]...), e.replacement, *line, match)
			done, changed = match[1], true
		}
	}
	*line = string(out) + (*line)[done:]
	return changed
}

type sedParser struct {
	*tool
	rest     string
	extended bool
}

func (p *sedParser) skip(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimLeft(p.rest, " \t"), prefix)
	return ok
}

func (p *sedParser) script() (edits []edit, err error) {
	for {
		if p.rest = strings.TrimLeft(p.rest, " \t\n;"); p.rest == "" {
			return edits, nil
		}
		command, _, _ := strings.Cut(p.rest, "\n")
		refusal := p.unsupported("with the command %q", command)
		var e edit
		if e.from, err = p.address(); err == nil && e.from != nil && p.skip(",") {
			if e.to, err = p.address(); err == nil && e.to == nil {
				err = refusal
			}
		}
		if err != nil {
			return nil, err
		}
		e.negated = p.skip("!")
		for _, verb := range "sdpq" {
			if e.verb == 0 && p.skip(string(verb)) {
				e.verb = byte(verb)
			}
		}
		if e.verb == 's' {
			if err := p.substitution(&e, refusal); err != nil {
				return nil, err
			}
		}
		if e.verb == 0 || !p.skip(";") && !p.skip("\n") && p.rest != "" {
			return nil, refusal
		}
		edits = append(edits, e)
	}
}

func (p *sedParser) address() (*address, error) {
	switch {
	case p.skip("$"):
		return &address{}, nil
	case p.skip("/"):
		pattern, ok := p.until('/')
		if !ok {
			return nil, p.unsupported("with an unfinished address")
		}
		re, err := p.regexp(pattern, false)
		return &address{re: re}, err
	}
	digits := leading(p.rest, "0123456789", 9)
	if strings.Trim(digits, "0") == "" {
		return nil, nil
	}
	p.rest = p.rest[len(digits):]
	line, err := p.count(digits)
	return &address{line: line}, err
}

// until consumes text up to an unescaped delimiter, and the delimiter.
func (p *sedParser) until(delimiter byte) (text string, ok bool) {
	for i := 0; i < len(p.rest); i++ {
		switch p.rest[i] {
		case '\\':
			i++
		case delimiter:
			text, p.rest = p.rest[:i], p.rest[i+1:]
			return text, true
		}
	}
	return "", false
}

func (p *sedParser) regexp(pattern string, ignoreCase bool) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, p.unsupported("with an empty pattern")
	}
	translated, err := p.goPattern(pattern, p.extended)
	if err != nil {
		return nil, err
	}
	return p.compile(translated, ignoreCase)
}

func (p *sedParser) substitution(e *edit, refusal error) (err error) {
	if p.rest == "" {
		return refusal
	}
	delimiter := p.rest[0]
	p.rest = p.rest[1:]
	pattern, ok := p.untilPatternEnd(delimiter)
	replacement, closed := p.until(delimiter)
	// Implementations disagree on what an escaped special delimiter means.
	if !ok || !closed || strings.IndexByte("|+?.*", delimiter) >= 0 && strings.Contains(pattern, `\`+string(delimiter)) {
		return refusal
	}
	flags := leading(p.rest, "gpiI0123456789", len(p.rest))
	p.rest = p.rest[len(flags):]
	e.global, e.prints = strings.Contains(flags, "g"), strings.Contains(flags, "p")
	if e.occurrence, err = p.count(cmp.Or(strings.Trim(flags, "gpiI"), "1")); err != nil {
		return err
	}
	if e.re, err = p.regexp(pattern, strings.ContainsAny(flags, "iI")); err != nil {
		return err
	}
	if e.replacement, ok = goReplacement(replacement, e.re.NumSubexp()); !ok || e.occurrence == 0 {
		return refusal
	}
	return nil
}

// untilPatternEnd is until for a pattern, where brackets may hold the delimiter.
func (p *sedParser) untilPatternEnd(delimiter byte) (pattern string, ok bool) {
	for rest := p.rest; rest != ""; {
		c := rest[0]
		switch rest = rest[1:]; {
		case c == delimiter:
			pattern, p.rest = p.rest[:len(p.rest)-len(rest)-1], rest
			return pattern, true
		case c == '\\' && rest != "":
			rest = rest[1:]
		case c == '[':
			_, rest, _ = p.bracket(rest)
		}
	}
	return "", false
}

func goReplacement(text string, groups int) (string, bool) {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c, escaped := text[i], text[i] == '\\'
		if escaped {
			i++
			c = text[i]
		}
		switch {
		case c == '&' && !escaped:
			out.WriteString("${0}")
		case c == '$':
			out.WriteString("$$")
		case escaped && '0' <= c && c <= '9' && int(c-'0') <= groups:
			out.WriteString("${" + string(c) + "}")
		case escaped && strings.IndexByte("ntr", c) >= 0:
			out.WriteByte("\n\t\r"[strings.IndexByte("ntr", c)])
		case escaped && isAlphanumeric(c):
			return "", false
		default:
			out.WriteByte(c)
		}
	}
	return out.String(), true
}
