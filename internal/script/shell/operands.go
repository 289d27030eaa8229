package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// keepOperandQuotes corrects ${x:+-f "$x"} and ${x:-"a b"}, whose inner quotes
// the interpreter ignores. The choice is made in a statement before this one,
// which leaves the fields in an array.
func (r *rewriter) keepOperandQuotes(stmt *syntax.Stmt) {
	var before []*syntax.Stmt
	for _, w := range splitWords(stmt.Cmd) {
		for i, part := range w.Parts {
			p, ok := part.(*syntax.ParamExp)
			if !ok || !hasQuotedOperand(p) {
				continue
			}
			operand := operandWords(p) // gap has already refused an operand that cannot be read as words
			name := r.variable("operand")
			plain, isSet := *p, *p
			plain.Exp = nil
			isSet.Exp = &syntax.Expansion{Op: syntax.AlternateUnset, Word: literal("1")}
			if strings.HasPrefix(p.Exp.Op.String(), ":") {
				isSet.Exp.Op = syntax.AlternateUnsetOrNull
			}
			ifSet, otherwise := operand, []*syntax.Word(nil)
			if strings.HasSuffix(p.Exp.Op.String(), "-") {
				ifSet, otherwise = []*syntax.Word{{Parts: []syntax.WordPart{&plain}}}, operand
			}
			before = append(before, harmless(&syntax.CaseClause{
				Word: &syntax.Word{Parts: []syntax.WordPart{&isSet}},
				Items: []*syntax.CaseItem{
					{Op: syntax.Break, Patterns: []*syntax.Word{word("")}, Stmts: []*syntax.Stmt{collectFields(name, otherwise)}},
					{Op: syntax.Break, Patterns: []*syntax.Word{literal("*")}, Stmts: []*syntax.Stmt{collectFields(name, ifSet)}},
				},
			}))
			w.Parts[i] = elementsOf(name).Parts[0]
		}
	}
	prepend(stmt, before)
}

// splitWords returns the words of a command that undergo field splitting.
func splitWords(cmd syntax.Command) (words []*syntax.Word) {
	var assigns []*syntax.Assign
	switch cmd := cmd.(type) {
	case *syntax.CallExpr:
		words, assigns = slices.Clone(cmd.Args), cmd.Assigns
	case *syntax.DeclClause:
		assigns = cmd.Args
	case *syntax.ForClause:
		if loop, ok := cmd.Loop.(*syntax.WordIter); ok {
			return loop.Items
		}
	}
	for _, assign := range assigns {
		if assign.Array == nil {
			continue
		}
		for _, element := range assign.Array.Elems {
			if element.Index == nil && element.Value != nil {
				words = append(words, element.Value)
			}
		}
	}
	return words
}

func hasQuotedOperand(p *syntax.ParamExp) bool {
	if p.Exp == nil || p.Exp.Word == nil || !strings.ContainsAny(p.Exp.Op.String(), "+-") {
		return false
	}
	return slices.ContainsFunc(p.Exp.Word.Parts, func(part syntax.WordPart) bool {
		switch part := part.(type) {
		case *syntax.SglQuoted, *syntax.DblQuoted:
			return true
		case *syntax.Lit:
			return strings.Contains(part.Value, `\`)
		case *syntax.ParamExp:
			return hasQuotedOperand(part)
		}
		return false
	})
}

// operandWords reads an operand as the words of a command. It returns nil if
// it would mean something else there.
func operandWords(p *syntax.ParamExp) (words []*syntax.Word) {
	var text strings.Builder
	if syntax.NewPrinter().Print(&text, p.Exp.Word) != nil || strings.Contains(" "+text.String(), " #") {
		return nil
	}
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(text.String())) {
		if err != nil {
			return nil
		}
		words = append(words, w)
	}
	return words
}

// operandGap names an expansion that keepOperandQuotes could not correct.
func operandGap(cmd syntax.Command) string {
	for _, w := range splitWords(cmd) {
		for _, part := range w.Parts {
			if p, ok := part.(*syntax.ParamExp); ok && hasQuotedOperand(p) && (operandWords(p) == nil || len(w.Parts) > 1 && hasBlank(p.Exp.Word)) {
				return "this use of quotes in ${" + p.Param.Value + p.Exp.Op.String() + "...}"
			}
		}
	}
	return ""
}

func hasBlank(w *syntax.Word) bool {
	return slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		text, ok := part.(*syntax.Lit)
		return ok && strings.ContainsAny(text.Value, " \t\n")
	})
}

// keepApostrophes corrects "${x:-'a'}", where they are ordinary characters.
func keepApostrophes(text *syntax.DblQuoted) {
	for _, part := range text.Parts {
		p, ok := part.(*syntax.ParamExp)
		if !ok || p.Exp == nil || p.Exp.Word == nil || !strings.ContainsAny(p.Exp.Op.String(), "+-=") {
			continue
		}
		for i, inner := range p.Exp.Word.Parts {
			if single, ok := inner.(*syntax.SglQuoted); ok && !single.Dollar {
				if expanded, err := syntax.NewParser().Document(strings.NewReader("'" + single.Value + "'")); err == nil {
					p.Exp.Word.Parts[i] = &syntax.DblQuoted{Parts: expanded.Parts}
				}
			}
		}
	}
}
