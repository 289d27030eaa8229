package hclfile

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// counter follows the tokens of native syntax without keeping any. HCL's lexer cannot be told to
// stop, takes some 200 bytes for each, and is twenty times slower.
//
// It may count a dollar or percent sign in a template as one token too many, and never counts
// too few. It gets stuck at any character after which it could not follow HCL's lexer.
type counter struct {
	tally
	data  []byte
	at    int
	stuck bool
	// open are the braces and templates that are, outermost first.
	open []scope
	// noCommentEnds is set once a search for "*/" has reached the end.
	noCommentEnds bool
	// onComment, if set, gets each comment as a part of data.
	onComment func([]byte)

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
	// inTemplate is set for the code of a sequence, such as ${a}.
	inTemplate bool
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

var longOperators = map[string]hclsyntax.TokenType{
	"==": hclsyntax.TokenEqualOp, "!=": hclsyntax.TokenNotEqual, ">=": hclsyntax.TokenGreaterThanEq, "<=": hclsyntax.TokenLessThanEq,
	"&&": hclsyntax.TokenAnd, "||": hclsyntax.TokenOr, "::": hclsyntax.TokenDoubleColon, "=>": hclsyntax.TokenFatArrow,
}

// ownTypes are the characters that HCL uses as the types of their tokens.
const ownTypes = "[]().,*/%+-=<>!?:&|~^;`'"

func (k kind) newCounter(data []byte) *counter {
	return &counter{tally: k.newTally(), data: bytes.TrimPrefix(data, []byte("\ufeff")), open: []scope{{mode: k.mode}}}
}

// run goes on until the text ends, it is stuck, or the text is sure to pass a limit.
func (c *counter) run(maxTokens int) {
	for !c.stuck && c.tokens <= maxTokens && !c.nesting.isTooDeep() {
		switch s := &c.open[len(c.open)-1]; {
		case c.at == len(c.data):
			c.take(hclsyntax.TokenEOF, 0)
			return
		case s.mode == inCode:
			c.readCode()
		default:
			c.readTemplate(s)
		}
	}
}

func (c *counter) rest() []byte { return c.data[c.at:] }

func (c *counter) sees(text string) bool {
	return len(c.data)-c.at >= len(text) && string(c.data[c.at:c.at+len(text)]) == text
}

func (c *counter) take(token hclsyntax.TokenType, length int) {
	text := c.data[c.at : c.at+length]
	c.at += length
	c.read(token, text)
	if token == hclsyntax.TokenComment && c.onComment != nil {
		c.onComment(text)
	}
}

func (c *counter) enter(token hclsyntax.TokenType, length int, s scope) {
	c.take(token, length)
	c.open = append(c.open, s)
}

func (c *counter) leave(token hclsyntax.TokenType, length int) {
	c.take(token, length)
	if len(c.open) > 1 {
		c.open = c.open[:len(c.open)-1]
	}
}

func (c *counter) readCode() {
	switch b := c.data[c.at]; {
	case b == ' ' || b == '\t':
		c.at++
	case b == '\n' || c.sees("\r\n"):
		c.readLineEnd(hclsyntax.TokenNewline)
	case b == '#' || c.sees("//"):
		c.readLineEnd(hclsyntax.TokenComment)
	case c.sees("/*") && !c.noCommentEnds:
		end := bytes.Index(c.rest()[2:], []byte("*/"))
		c.noCommentEnds = end < 0
		if end >= 0 {
			c.take(hclsyntax.TokenComment, end+len("/**/"))
		}
	case !c.inItem:
		c.inItem = true
		c.inCall = string(c.rest()[:nameLength(c.rest())]) == "module"
		c.callStart = c.at
	case isDigit(b):
		c.take(hclsyntax.TokenNumberLit, numberLength(c.rest()))
	case startsName(b):
		c.readName()
	default:
		c.readPunctuation(b)
	}
}

func (c *counter) readLineEnd(token hclsyntax.TokenType) {
	c.take(token, lineLength(c.rest()))
	if len(c.nesting.open) == 1 {
		c.endItem()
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
		c.take(hclsyntax.TokenIdent, len(name))
	}
}

func (c *counter) readPunctuation(b byte) {
	switch {
	case b == '"':
		c.enter(hclsyntax.TokenOQuote, 1, scope{mode: inQuotes})
	case b == '{':
		c.enter(hclsyntax.TokenOBrace, 1, scope{mode: inCode})
	case b == '}' && c.open[len(c.open)-1].inTemplate:
		c.leave(hclsyntax.TokenTemplateSeqEnd, 1)
	case b == '}':
		c.leave(hclsyntax.TokenCBrace, 1)
	case c.sees("~}"):
		c.leave(hclsyntax.TokenTemplateSeqEnd, 2)
	case c.sees("<<"):
		c.readHeredocStart()
	case c.sees("..."):
		c.take(hclsyntax.TokenEllipsis, 3)
	default:
		c.readOperator(b)
	}
}

func (c *counter) readOperator(b byte) {
	long, isLong := longOperators[string(c.data[c.at:min(c.at+2, len(c.data))])]
	switch {
	case isLong:
		c.take(long, 2)
	case strings.IndexByte(ownTypes, b) >= 0:
		c.take(hclsyntax.TokenType(b), 1)
	default:
		c.take(hclsyntax.TokenInvalid, 1)
	}
}

func (c *counter) readHeredocStart() {
	line := bytes.TrimPrefix(c.rest()[2:], []byte("-"))
	marker := line[:nameLength(line)]
	after := line[len(marker):]
	endsLine := bytes.HasPrefix(after, []byte("\n")) || bytes.HasPrefix(after, []byte("\r\n"))
	if endsLine && len(marker) > 0 && startsName(marker[0]) && isName(marker) {
		c.enter(hclsyntax.TokenOHeredoc, lineLength(c.rest()), scope{mode: inHeredoc, marker: marker})
	} else {
		c.take(hclsyntax.TokenLessThan, 1)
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
		c.leave(hclsyntax.TokenCQuote, 1)
	default:
		text := c.rest()[:quotedLength(c.rest())]
		c.stuck = len(text) == 0 || !utf8.Valid(text)
		if !c.stuck {
			c.take(hclsyntax.TokenQuotedLit, len(text))
		}
	}
}

// readSign reads the start of a sequence, the same with its sign doubled to escape it, or a lone sign.
func (c *counter) readSign(sign byte) {
	rest := c.rest()
	switch {
	case c.sees("${"):
		c.enter(hclsyntax.TokenTemplateInterp, 2, scope{mode: inCode, inTemplate: true})
	case c.sees("%{"):
		c.enter(hclsyntax.TokenTemplateControl, 2, scope{mode: inCode, inTemplate: true})
	case len(rest) > 2 && rest[1] == sign && rest[2] == '{':
		c.take(hclsyntax.TokenStringLit, 3)
	default:
		c.take(hclsyntax.TokenStringLit, 1)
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
		c.leave(hclsyntax.TokenCHeredoc, len(text)-1) // since the line's end is a token of its own
	case hasLoneCR: // from which on HCL's lexer makes one token of all that is left
		c.tokens++
		c.take(hclsyntax.TokenStringLit, len(text))
	default:
		s.midLine = !endsLine
		c.take(hclsyntax.TokenStringLit, len(text))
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
