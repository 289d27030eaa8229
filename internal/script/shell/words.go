package shell

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// piece is part of an expanded word. Its kind says what may still happen to it.
type piece struct {
	text string
	kind pieceKind
}

type pieceKind int

const (
	quoted   pieceKind = iota // it stays as it is
	written                   // it may be a pattern
	expanded                  // it is split, and may be a pattern
	boundary                  // it separates the elements of "$@"; the text joins them where nothing is split
)

// mode is where a word stands.
type mode struct {
	quoted     bool
	inDocument bool
	// inOperand is set in the word of ${x:-word}.
	inOperand bool
	// splits is set where the word becomes fields.
	splits bool
	// assigns lets a tilde follow a colon.
	assigns bool
}

func (m mode) piece(text string) piece {
	if m.quoted {
		return piece{text, quoted}
	}
	return piece{text, expanded}
}

func join(pieces []piece) string {
	var text strings.Builder
	for _, p := range pieces {
		text.WriteString(p.text)
	}
	return text.String()
}

func (s *shell) word(w *syntax.Word, m mode) []piece {
	if w == nil {
		return nil
	}
	return s.expand(w.Parts, m)
}

func (s *shell) text(w *syntax.Word) string { return join(s.word(w, mode{})) }

func (s *shell) assignedText(w *syntax.Word) string { return join(s.word(w, mode{assigns: true})) }

var assignmentStart = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// fields expands the words of a command.
func (s *shell) fields(words ...*syntax.Word) (texts []string) {
	for _, w := range words {
		for _, w := range s.braces(w) {
			for _, f := range s.split(s.word(w, mode{splits: true})) {
				texts = append(texts, s.glob(f.pieces)...)
			}
		}
	}
	return texts
}

var nameStart = regexp.MustCompile(`^\w`)

var mixedRange = regexp.MustCompile(`\{([a-z]\.\.[A-Z]|[A-Z]\.\.[a-z])`)

func spansCases(part syntax.WordPart) bool {
	text, _ := literalText(part)
	return mixedRange.MatchString(text)
}

func (s *shell) braces(w *syntax.Word) (words []*syntax.Word) {
	split := &syntax.Word{Parts: slices.Clone(w.Parts)}
	if !syntax.SplitBraces(split) {
		return []*syntax.Word{w}
	}
	if slices.ContainsFunc(w.Parts, spansCases) {
		s.refuse("a range from one case to the other")
	}
	for w, err := range expand.BracesSeq(nil, split) {
		if err != nil {
			s.refuse("these braces (%v)", err)
		}
		merged := &syntax.Word{}
		var last syntax.WordPart
		for _, part := range w.Parts {
			text, isText := part.(*syntax.Lit)
			if p, ok := last.(*syntax.ParamExp); ok && p.Short && isText && nameStart.MatchString(text.Value) {
				s.refuse("braces that lengthen the name $%s", p.Param.Value)
			}
			if before, ok := last.(*syntax.Lit); ok && isText {
				part = &syntax.Lit{Value: before.Value + text.Value}
				merged.Parts = merged.Parts[:len(merged.Parts)-1]
			}
			merged.Parts = append(merged.Parts, part)
			last = part
		}
		words = append(words, merged)
	}
	return words
}

func (s *shell) expand(parts []syntax.WordPart, m mode) (pieces []piece) {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			pieces = append(pieces, s.literal(part.Value, m, i == 0, i == len(parts)-1)...)
		case *syntax.SglQuoted:
			pieces = append(pieces, s.singleQuoted(part, m)...)
		case *syntax.DblQuoted:
			pieces = append(pieces, s.doubleQuoted(part, m)...)
		case *syntax.ParamExp:
			pieces = append(pieces, s.parameter(part, m)...)
		case *syntax.CmdSubst:
			pieces = append(pieces, m.piece(s.substituteCommand(part.Stmts)))
		case *syntax.ArithmExp:
			pieces = append(pieces, m.piece(strconv.FormatInt(s.arithmetic(part.X), 10)))
		case *syntax.ProcSubst:
			pieces = append(pieces, piece{s.substituteFile(part), quoted})
		case *syntax.ExtGlob:
			if strings.ContainsAny(part.Pattern.Value, "$`'\"") || m.splits && !s.options["extglob"] {
				s.refuse("the pattern %s%s)", part.Op, part.Pattern.Value)
			}
			pieces = append(pieces, piece{part.Op.String() + part.Pattern.Value + ")", written})
		default:
			s.refuse("this kind of word")
		}
	}
	return pieces
}

func (s *shell) singleQuoted(part *syntax.SglQuoted, m mode) []piece {
	switch {
	case part.Dollar:
		text, ok := tools.UnescapeC(part.Value, s.isUTF8() && s.startedInUTF8) // bash reads it as it parses
		if !ok {
			s.refuse("$'%s'", part.Value)
		}
		return []piece{{text, quoted}}
	case !m.quoted:
		return []piece{{part.Value, quoted}}
	}
	// In "${x:-'$y'}" the apostrophes are ordinary characters.
	inner, err := syntax.NewParser().Document(strings.NewReader("'" + part.Value + "'"))
	if err != nil || strings.Contains(part.Value, `"`) {
		s.refuse("these quotes within ${...}")
	}
	return s.word(inner, m)
}

func (s *shell) doubleQuoted(part *syntax.DblQuoted, m mode) []piece {
	pieces := s.expand(part.Parts, mode{quoted: true, splits: m.splits, inOperand: m.inOperand && m.quoted})
	hasList := slices.ContainsFunc(part.Parts, func(inner syntax.WordPart) bool { _, ok := inner.(*syntax.ParamExp); return ok })
	if len(pieces) == 0 && !hasList {
		return []piece{{"", quoted}}
	}
	if len(pieces) < len(part.Parts) && join(pieces) == "" && hasList { // an empty "$@" takes its empty neighbours along
		return nil
	}
	return pieces
}

// literal removes backslashes and expands tildes.
func (s *shell) literal(text string, m mode, first, last bool) (pieces []piece) {
	if m.quoted {
		return []piece{{unescapeQuoted(text, m), quoted}}
	}
	kind := written
	if m.inOperand {
		kind = expanded
	}
	tildeAt := 0
	if first && m.splits && !m.inOperand && assignmentStart.MatchString(text) {
		tildeAt = strings.IndexByte(text, '=') + 1
		m.assigns = true
	}
	start := 0
	replace := func(from, to int, with string) {
		pieces = append(pieces, piece{text[start:from], kind}, piece{with, quoted})
		start = to
	}
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\' && i+1 < len(text):
			replace(i, i+2, text[i+1:i+2])
			i++
		case text[i] == '~' && (first && i == tildeAt || m.assigns && i > start && text[i-1] == ':'):
			if home, ok := s.tilde(text[i+1:], m, last); ok {
				replace(i, i+1, home)
			}
		}
	}
	return append(pieces, piece{text[start:], kind})
}

var loginName = regexp.MustCompile(`^([A-Za-z_][\w.-]*|[+-]?\d+|[+-])$`)

func (s *shell) tilde(rest string, m mode, last bool) (home string, ok bool) {
	end := strings.IndexAny(rest, "/:")
	switch {
	case end < 0 && !last:
		return "", false
	case end < 0:
		end = len(rest)
	}
	if loginName.MatchString(rest[:end]) || end == 0 && !m.assigns && strings.HasPrefix(rest, ":") {
		s.refuse("~%s", rest[:end])
	}
	if end > 0 {
		return "", false
	}
	if home, isSet := s.lookup("HOME").get(place{}); isSet {
		return home, true
	}
	home, err := os.UserHomeDir()
	if err != nil {
		s.refuse("~ without HOME")
	}
	return filepath.ToSlash(home), true
}

func unescapeQuoted(text string, m mode) string {
	special := "$`\\"
	if !m.inDocument || m.inOperand {
		special += `"`
	}
	if m.inOperand {
		special += "}"
	}
	var plain []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(special, text[i+1]) >= 0 {
			i++
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}
