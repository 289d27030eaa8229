package outputs

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// document is one top-level JSON value.
type document struct {
	root node
	members
	line int
}

func newDocument(root node, line int) document { return document{root, root.members(), line} }

var (
	colourCode = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)
	// As GitHub Actions, Azure Pipelines and Jenkins put before every line.
	timestamp = regexp.MustCompile(`^\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? ?`)
)

// stripDecoration removes what a log adds inside a document. Neither an escape
// byte nor a timestamp at the start of a line can be part of valid JSON.
func stripDecoration(text []byte) []byte {
	if bytes.IndexByte(text, 0x1b) >= 0 {
		text = colourCode.ReplaceAll(text, nil)
	}
	// Only the ends are checked, so that a plain state file is not scanned twice.
	if end := min(len(text), 4096); !anyStamp(text[:end]) && !anyStamp(text[len(text)-end:]) {
		return text
	}
	stripped := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		stripped = append(stripped, line[stampLength(line):]...)
	}
	return stripped
}

func stampLength(line []byte) int { return len(timestamp.Find(line[:min(len(line), 40)])) }

func anyStamp(text []byte) bool {
	for line := range bytes.Lines(text) {
		if stampLength(line) > 0 {
			return true
		}
	}
	return false
}

// eachDocument visits every JSON document that starts a line, and skips other
// lines. A broken document is an error: looking past it could mistake one of
// its parts for the whole.
func eachDocument(text []byte, visit func(document) error) error {
	s := scanner{text: text}
	line, counted := 1, 0
	lineAt := func(pos int) int {
		line += bytes.Count(text[counted:pos], []byte("\n"))
		counted = pos
		return line
	}
	for s.peek() != 0 {
		start := s.pos
		if startsMember(s) {
			return fault.Invalid.Errorf("line %d is part of a JSON document whose beginning is missing or damaged; save the whole document again", lineAt(start))
		}
		if !startsDocument(s) {
			s.skipLine()
			continue
		}
		doc := document{line: lineAt(start)}
		err := s.value(0, doc.add)
		doc.root = text[start:s.pos]
		if err == nil && strings.IndexByte(",}]", s.peek()) >= 0 {
			if len(doc.root) == len("{}") || doc.root.kind() == kindString {
				continue // an element in Terraform's own rendering of a list
			}
			err = errSyntax
		}
		if err != nil {
			return brokenDocument(err, doc.line, lineAt(s.pos), text[:s.pos], text[s.pos:])
		}
		if err := visit(doc); err != nil {
			return err
		}
	}
	return nil
}

func brokenDocument(cause error, first, last int, before, after []byte) error {
	switch {
	case errors.Is(cause, errCutShort):
		return fault.Invalid.Errorf("the JSON document that starts on line %d %w; save the whole document again", first, cause)
	case errors.Is(cause, errTooDeep):
		return fault.Invalid.Errorf("the JSON document that starts on line %d %w", first, cause)
	default:
		column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
		return fault.Invalid.Errorf("the document %w at line %d, column %d: %s", cause, last, column, syntaxCause(before, after))
	}
}

// syntaxCause explains a syntax error without quoting text, which may be secret.
func syntaxCause(before, after []byte) string {
	next := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(after, []byte(prefix)) })
	}
	switch {
	case next("}", "]") && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		return "remove the comma before the closing bracket"
	case next("NaN", "Infinity"):
		return "JSON has no NaN or Infinity"
	case next("//", "/*"):
		return "JSON has no comments"
	case next("***"):
		return "a log has masked a secret there; save the document to a file instead"
	case next("\r", "\n"):
		return "a long line was wrapped or cut short; save the document to a file instead"
	default:
		return "it may have been edited, cut short or mixed with other text; save it again from standard output alone"
	}
}

// startsDocument tells JSON from lines such as "[command] terraform output".
func startsDocument(s scanner) bool {
	switch s.peek() {
	case '"':
		return bytes.HasPrefix(s.text[s.pos:], []byte(`"{`))
	case '[':
		for depth := 0; s.peek() == '['; depth++ {
			if s.pos++; depth > maxDepth {
				return true
			}
		}
		// Only a key with its colon tells JSON from Terraform's rendering of a list.
		return s.peek() == 0 || s.accept("{") && mayStartMember(s)
	case '{':
		s.pos++
		return s.peek() == '}' || mayStartMember(s)
	default:
		return false
	}
}

func mayStartMember(s scanner) bool {
	_, err := s.key()
	return err == nil || errors.Is(err, errCutShort)
}

func startsMember(s scanner) bool {
	_, err := s.key()
	return err == nil
}

func (s *scanner) skipLine() {
	if end := bytes.IndexAny(s.text[s.pos:], "\r\n"); end >= 0 {
		s.pos += end
	} else {
		s.pos = len(s.text)
	}
}
