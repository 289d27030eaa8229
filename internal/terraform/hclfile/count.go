package hclfile

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// counter counts the tokens of native syntax without keeping any. HCL's lexer cannot be told to
// stop, and takes some 200 bytes for each.
//
// It may count a dollar or percent sign in a template as one token too many, and never counts
// too few. It gets stuck at any character after which it could not follow HCL's lexer.
type counter struct {
	data   []byte
	at     int
	tokens int
	stuck  bool
	// open are the braces and templates that are, outermost first. Brackets need only a count.
	open     []scope
	brackets int
	// noCommentEnds is set once a search for "*/" has reached the end.
	noCommentEnds bool

	// calls is the text of the module blocks. The one that is being read begins at callStart, if inCall.
	calls     []byte
	callStart int
	inCall    bool
	// inItem is set from the first token of an outermost block or attribute.
	inItem bool
}

// scope is a part of a text with rules of its own.
type scope struct {
	mode mode
	// marker ends a heredoc, unless something is before it on its line.
	marker  []byte
	midLine bool
}

type mode int

const (
	inCode mode = iota
	inQuotes
	inHeredoc
	inBareTemplate
)

// maxUnicodeName is the length of the longest name beyond ASCII that HCL is asked about.
const maxUnicodeName = 1 << 10

var longOperators = []string{"==", "!=", ">=", "<=", "&&", "||", "::", "=>", "..."}

func newCounter(data []byte, outermost mode) *counter {
	return &counter{
		data: bytes.TrimPrefix(data, []byte("\ufeff")), open: []scope{{mode: outermost}},
		tokens: 1, // which marks the end
	}
}

// run goes on until the text ends, it is stuck, or the text is sure to pass a limit.
func (c *counter) run(maxTokens int) {
	for c.at < len(c.data) && !c.stuck && c.tokens <= maxTokens && c.depth() <= maxNesting {
		if s := &c.open[len(c.open)-1]; s.mode == inCode {
			c.readCode()
		} else {
			c.readTemplate(s)
		}
	}
}

// depth is never more than the one that [checkNesting] finds.
func (c *counter) depth() int { return len(c.open) - 1 + c.brackets }

func (c *counter) rest() []byte { return c.data[c.at:] }

func (c *counter) sees(text string) bool {
	return len(c.data)-c.at >= len(text) && string(c.data[c.at:c.at+len(text)]) == text
}

func (c *counter) take(length int) {
	c.at += length
	c.tokens++
}

func (c *counter) enter(length int, s scope) {
	c.take(length)
	c.open = append(c.open, s)
}

func (c *counter) leave(length int) {
	c.take(length)
	if len(c.open) > 1 {
		c.open = c.open[:len(c.open)-1]
	}
}

func (c *counter) readCode() {
	switch b := c.data[c.at]; {
	case b == ' ' || b == '\t':
		c.at++
	case b == '\n' || b == '#' || c.sees("\r\n") || c.sees("//"):
		c.take(lineLength(c.rest()))
		if c.depth() == 0 {
			c.endItem()
		}
	case c.sees("/*") && !c.noCommentEnds:
		end := bytes.Index(c.rest()[2:], []byte("*/"))
		c.noCommentEnds = end < 0
		if end >= 0 {
			c.take(end + len("/**/"))
		}
	case !c.inItem:
		c.inItem = true
		c.inCall = string(c.rest()[:nameLength(c.rest())]) == "module"
		c.callStart = c.at
	case isDigit(b):
		c.take(numberLength(c.rest()))
	case startsName(b):
		c.readName()
	default:
		c.readPunctuation(b)
	}
}

func (c *counter) endItem() {
	if c.inCall {
		c.calls = append(c.calls, c.data[c.callStart:c.at]...)
	}
	c.inItem = false
	c.inCall = false
}

func (c *counter) readName() {
	name := c.rest()[:nameLength(c.rest())]
	c.stuck = !isName(name)
	if !c.stuck {
		c.take(len(name))
	}
}

func (c *counter) readPunctuation(b byte) {
	switch {
	case b == '"':
		c.enter(1, scope{mode: inQuotes})
	case b == '{':
		c.enter(1, scope{mode: inCode})
	case b == '}':
		c.leave(1)
	case b == '[' || b == '(':
		c.brackets++
		c.take(1)
	case b == ']' || b == ')':
		c.brackets = max(c.brackets-1, 0)
		c.take(1)
	case c.sees("~}"):
		c.leave(2)
	case c.sees("<<"):
		c.readHeredocStart()
	default:
		if i := slices.IndexFunc(longOperators, c.sees); i >= 0 {
			c.take(len(longOperators[i]))
		} else {
			c.take(1)
		}
	}
}

func (c *counter) readHeredocStart() {
	line := bytes.TrimPrefix(c.rest()[2:], []byte("-"))
	marker := line[:nameLength(line)]
	after := line[len(marker):]
	endsLine := bytes.HasPrefix(after, []byte("\n")) || bytes.HasPrefix(after, []byte("\r\n"))
	if endsLine && len(marker) > 0 && startsName(marker[0]) && isName(marker) {
		c.enter(lineLength(c.rest()), scope{mode: inHeredoc, marker: marker})
	} else {
		c.take(1)
	}
}

func (c *counter) readTemplate(s *scope) {
	switch b := c.data[c.at]; {
	case b == '$' || b == '%':
		s.midLine = true
		c.readSign(b)
	case s.mode != inQuotes:
		c.readLine(s)
	case b == '"':
		c.leave(1)
	default:
		text := c.rest()[:quotedLength(c.rest())]
		c.stuck = len(text) == 0 || !utf8.Valid(text)
		if !c.stuck {
			c.take(len(text))
		}
	}
}

// readSign reads the start of a sequence, the same with its sign doubled to escape it, or a lone sign.
func (c *counter) readSign(sign byte) {
	rest := c.rest()
	switch {
	case len(rest) > 1 && rest[1] == '{':
		c.enter(2, scope{mode: inCode})
	case len(rest) > 2 && rest[1] == sign && rest[2] == '{':
		c.take(3)
	default:
		c.take(1)
		return
	}
	if c.sees("~") {
		c.at++
	}
}

// readLine reads text outside quotes, up to a sign or through the end of its line.
func (c *counter) readLine(s *scope) {
	text := c.rest()
	if end := bytes.IndexAny(text, "$%\n"); end >= 0 && text[end] == '\n' {
		text = text[:end+1]
	} else if end >= 0 {
		text = text[:end]
	}
	endsLine := bytes.HasSuffix(text, []byte("\n"))
	hasLoneCR := bytes.IndexByte(bytes.TrimSuffix(text, []byte("\r\n")), '\r') >= 0
	switch {
	case !utf8.Valid(text) || hasLoneCR && s.mode == inHeredoc:
		c.stuck = true
	case s.mode == inHeredoc && endsLine && !s.midLine && bytes.Equal(bytes.TrimSpace(text), s.marker):
		c.leave(len(text) - 1) // since the line's end is a token of its own
	case hasLoneCR: // from which on HCL's lexer makes one token of all that is left
		c.tokens++
		c.take(len(text))
	default:
		s.midLine = !endsLine
		c.take(len(text))
	}
}

func lineLength(data []byte) int {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1
	}
	return len(data)
}

// quotedLength ends before a sign, a quote, or the end of the line.
func quotedLength(data []byte) int {
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '$', '%', '"', '\r', '\n':
			return at
		case '\\':
			if at+1 == len(data) || data[at+1] == '\r' || data[at+1] == '\n' {
				return at
			}
			at++
		}
	}
	return len(data)
}

// numberLength takes in any number of dots and exponents, as HCL does, but no dot at the end.
func numberLength(data []byte) (length int) {
	digitAt := func(at int) bool { return at < len(data) && isDigit(data[at]) }
	for at := 0; at < len(data); at++ {
		exponent := data[at] == 'e' || data[at] == 'E'
		switch {
		case digitAt(at):
			length = at + 1
		case data[at] == '.' || exponent && digitAt(at+1):
		case exponent && digitAt(at+2) && (data[at+1] == '+' || data[at+1] == '-'):
			at++
		default:
			return length
		}
	}
	return length
}

func startsName(b byte) bool { return isLetter(b) || b == '_' || b >= utf8.RuneSelf }

func nameLength(data []byte) int {
	for at, b := range data {
		if !startsName(b) && !isDigit(b) && b != '-' {
			return at
		}
	}
	return len(data)
}

// isName leaves it to HCL which characters beyond ASCII are letters. That would drop a byte order mark.
func isName(word []byte) bool {
	if !slices.ContainsFunc(word, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return true
	}
	return len(word) <= maxUnicodeName && !bytes.HasPrefix(word, []byte("\ufeff")) && hclsyntax.ValidIdentifier(string(word))
}
