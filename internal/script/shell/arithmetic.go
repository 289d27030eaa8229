package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// arithmetic evaluates $((...)). Like bash it first expands the text, and only then reads it.
func (s *shell) arithmetic(expr syntax.ArithmExpr) int64 {
	s.checkApostrophes(expr)
	return s.evaluate(s.spell(expr))
}

// checkApostrophes refuses what bash would leave in the text, and then not accept.
func (s *shell) checkApostrophes(expr syntax.ArithmExpr) {
	if expr == nil {
		return
	}
	syntax.Walk(expr, func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.SglQuoted:
			s.refuse("apostrophes in arithmetic")
		case *syntax.ParamExp, *syntax.CmdSubst:
			return false
		}
		return true
	})
}

// spell returns an expression's text with its words expanded. The spacing is kept,
// since a subscript may be the key of an associative array.
func (s *shell) spell(expr syntax.ArithmExpr) string {
	space := func(from, to syntax.Pos, taken int) string {
		return strings.Repeat(" ", max(int(to.Offset())-int(from.Offset())-taken, 0))
	}
	switch expr := expr.(type) {
	case nil:
		return ""
	case *syntax.BinaryArithm:
		op := expr.Op.String()
		left := s.spell(expr.X)
		return left + space(expr.X.End(), expr.OpPos, 0) + op + space(expr.OpPos, expr.Y.Pos(), len(op)) + s.spell(expr.Y)
	case *syntax.UnaryArithm:
		if expr.Post {
			return s.spell(expr.X) + expr.Op.String()
		}
		return expr.Op.String() + space(expr.OpPos, expr.X.Pos(), len(expr.Op.String())) + s.spell(expr.X)
	case *syntax.ParenArithm:
		return "(" + s.spell(expr.X) + ")"
	case *syntax.Word:
		if p, ok := expr.Parts[0].(*syntax.ParamExp); ok && !p.Dollar.IsValid() {
			return p.Param.Value + "[" + s.spell(p.Index) + "]"
		}
		return s.text(expr)
	}
	s.refuse("this arithmetic")
	return ""
}

var arithmeticToken = regexp.MustCompile(`(?s)\d[\w#@]*|[A-Za-z_]\w*(?:\[(?:[^][]|\[[^][]*\])*\])?|\*\*|<<=?|>>=?|\+\+|--|&&|\|\||[-+*/%&|^<>=!]=|\S`)

func (s *shell) evaluate(text string) int64 {
	defer s.enter(s.origin)() // a variable may hold its own name
	c := calculator{shell: s, source: text, tokens: arithmeticToken.FindAllString(text, -1)}
	if len(c.tokens) == 0 {
		return 0
	}
	n := c.sequence()
	c.require(len(c.tokens) == 0)
	return n
}

// calculator reads and evaluates an expression in one pass.
type calculator struct {
	*shell
	source string
	tokens []string
	// skipping is set on the side of &&, || or ?: that is not taken.
	skipping bool
}

func (c *calculator) require(holds bool) {
	if !holds {
		c.refuse("the arithmetic %q, which bash would not accept either,", c.source)
	}
}

func (c *calculator) peek(ahead int) string {
	if ahead < len(c.tokens) {
		return c.tokens[ahead]
	}
	return ""
}

func (c *calculator) take(options ...string) string {
	token := c.peek(0)
	if !slices.Contains(options, token) {
		return ""
	}
	c.tokens = c.tokens[1:]
	return token
}

func (c *calculator) unless(skip bool, read func() int64) int64 {
	defer assignFor(&c.skipping, c.skipping || skip)()
	return read()
}

func (c *calculator) sequence() int64 {
	n := c.assignment()
	for c.take(",") != "" {
		n = c.assignment()
	}
	return n
}

var (
	startsName         = regexp.MustCompile(`^[A-Za-z_]`)
	assignmentOperator = regexp.MustCompile(`^([-+*/%&|^]|<<|>>)?=$`)
)

func (c *calculator) assignment() int64 {
	op := assignmentOperator.FindStringSubmatch(c.peek(1))
	if op == nil || !startsName.MatchString(c.peek(0)) {
		return c.choice()
	}
	target := c.target()
	c.take(op[0])
	if op[1] == "" {
		return c.save(target, c.assignment())
	}
	old := c.load(target)
	return c.save(target, c.apply(old, op[1], c.assignment()))
}

func (c *calculator) choice() int64 {
	condition := c.binary(0)
	if c.take("?") == "" {
		return condition
	}
	then := c.unless(condition == 0, c.sequence)
	c.require(c.take(":") != "")
	otherwise := c.unless(condition != 0, c.choice)
	if condition != 0 {
		return then
	}
	return otherwise
}

// precedence lists the binary operators from the loosest to the tightest.
var precedence = [][]string{
	{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}, {"**"},
}

func (c *calculator) binary(level int) int64 {
	if level == len(precedence) {
		return c.unary()
	}
	n := c.binary(level + 1)
	for {
		c.splitSigns()
		op := c.take(precedence[level]...)
		next := level + 1
		switch op {
		case "":
			return n
		case "**":
			next = level
		}
		n = c.apply(n, op, c.unless(op == "&&" && n == 0 || op == "||" && n != 0, func() int64 { return c.binary(next) }))
	}
}

// splitSigns reads ++ and -- as two signs where no variable follows.
func (c *calculator) splitSigns() {
	if token := c.peek(0); (token == "++" || token == "--") && !startsName.MatchString(c.peek(1)) {
		c.tokens = slices.Concat([]string{token[:1], token[:1]}, c.tokens[1:])
	}
}

func (c *calculator) unary() int64 {
	c.splitSigns()
	switch op := c.take("!", "~", "-", "+", "++", "--", "("); op {
	case "!":
		return truth(c.unary() == 0)
	case "~":
		return ^c.unary()
	case "-", "+":
		return c.apply(0, op, c.unary())
	case "++", "--":
		target := c.target()
		return c.save(target, c.apply(c.load(target), op[:1], 1))
	case "(":
		n := c.sequence()
		c.require(c.take(")") != "")
		return n
	}
	if !startsName.MatchString(c.peek(0)) {
		c.require(c.peek(0) != "")
		return c.number(c.take(c.peek(0)))
	}
	target := c.target()
	n := c.load(target)
	if op := c.take("++", "--"); op != "" {
		c.save(target, c.apply(n, op[:1], 1))
	}
	return n
}

// target evaluates a subscript once, as it may have an effect.
func (c *calculator) target() reference {
	name, subscript, indexed := strings.Cut(c.take(c.peek(0)), "[")
	if !indexed || c.skipping {
		return reference{name: name}
	}
	subscript = strings.TrimSuffix(subscript, "]")
	if strings.ContainsAny(subscript, "$`'\"\\") {
		c.refuse("the subscript %s", subscript)
	}
	if !c.lookup(name).is('A') {
		subscript = strconv.FormatInt(c.evaluate(subscript), 10)
	}
	return reference{name, &subscript}
}

func (c *calculator) load(target reference) int64 {
	if c.skipping {
		return 0
	}
	p := c.read(target)
	if len(p.texts) == 0 && !p.variable.isArray() && c.options["nounset"] {
		c.die("%s: unbound variable", target.name)
	}
	return c.evaluate(strings.Join(p.texts, " "))
}

func (c *calculator) save(target reference, n int64) int64 {
	if !c.skipping {
		c.assign(assignment{reference: target, text: strconv.FormatInt(n, 10)})
	}
	return n
}

func (c *calculator) number(token string) (n int64) {
	base := int64(10)
	if prefix, digits, found := strings.Cut(token, "#"); found {
		base, _ = strconv.ParseInt(prefix, 10, 64)
		c.require(base >= 2 && base <= 64 && digits != "" && prefix[0] != '0')
		token = digits
	} else if strings.HasPrefix(strings.ToLower(token), "0x") {
		base = 16
		token = token[2:]
	} else if token[0] == '0' {
		base = 8
	}
	if base <= 36 {
		token = strings.ToLower(token)
	}
	for _, digit := range token {
		value := int64(strings.IndexRune("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_", digit))
		c.require(value >= 0 && value < base)
		n = n*base + value
	}
	return n
}

func truth(holds bool) int64 { return int64(statusOf(!holds)) }

func (c *calculator) apply(a int64, op string, b int64) int64 {
	if c.skipping {
		return 0
	}
	switch op {
	case "/":
		c.require(b != 0)
		return a / b
	case "%":
		c.require(b != 0)
		return a % b
	case "**":
		c.require(b >= 0)
		return power(a, b)
	}
	return map[string]int64{
		"+": a + b, "-": a - b, "*": a * b, "&": a & b, "|": a | b, "^": a ^ b, "<<": a << (b & 63), ">>": a >> (b & 63),
		"==": truth(a == b), "!=": truth(a != b), "<": truth(a < b), ">": truth(a > b), "<=": truth(a <= b), ">=": truth(a >= b),
		"&&": truth(a != 0 && b != 0), "||": truth(a != 0 || b != 0),
	}[op]
}

func power(base, exponent int64) int64 {
	n := int64(1)
	for ; exponent > 0; exponent /= 2 {
		if exponent%2 == 1 {
			n *= base
		}
		base *= base
	}
	return n
}
