package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// With IFS=, the text "a,,b" has three fields, and the interpreter drops the
// empty one. So in a script that sets IFS, each expansion that is split first
// gets filler into its empty fields, and the filler is removed afterwards.

// filler is a character of Unicode's private use area.
const filler = "\uf8fe"

// setsIFS ignores "IFS=: read", which lasts for one command and works.
func setsIFS(file *syntax.File) (sets bool) {
	isIFS := func(a *syntax.Assign) bool { return a.Name != nil && a.Name.Value == "IFS" }
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			sets = sets || slices.ContainsFunc(node.Assigns, isIFS) && (len(node.Args) == 0 || node.Args[0].Lit() != "read")
		case *syntax.DeclClause:
			sets = sets || slices.ContainsFunc(node.Args, isIFS)
		}
		return !sets
	})
	return sets
}

// keepEmptyFields rewrites one statement. The words of a command lose their
// filler as it is called; those of a loop or an array pass through a command
// for that purpose.
func (r *rewriter) keepEmptyFields(stmt *syntax.Stmt) {
	var before []*syntax.Stmt
	call, _ := stmt.Cmd.(*syntax.CallExpr)
	for _, w := range splitWords(stmt.Cmd) {
		switch {
		case !slices.ContainsFunc(w.Parts, isSplit):
		case call != nil && slices.Contains(call.Args, w):
			fillWord(w)
		default:
			name := r.variable("fields")
			before = append(before, collectFields(name, []*syntax.Word{{Parts: w.Parts}}))
			w.Parts = elementsOf(name).Parts
		}
	}
	prepend(stmt, before)
}

// isSplit leaves out the expansions that would not mean the same in quotes or
// in a subshell.
func isSplit(part syntax.WordPart) bool {
	p, ok := part.(*syntax.ParamExp)
	if !ok {
		_, substitutes := part.(*syntax.CmdSubst)
		return substitutes
	}
	if index, ok := p.Index.(*syntax.Word); ok && (index.Lit() == "@" || index.Lit() == "*") {
		return false
	}
	if p.Exp != nil {
		op := p.Exp.Op.String()
		if strings.ContainsAny(op, "=?") || strings.ContainsAny(op, "+-") && p.Exp.Word != nil && p.Exp.Word.Lit() == "" {
			return false
		}
	}
	return !p.Length && p.Names == 0 && !strings.ContainsAny(p.Param.Value, "@*#?$!-") && !strings.HasPrefix(p.Param.Value, private)
}

func fillWord(w *syntax.Word) {
	var parts []syntax.WordPart
	for _, part := range w.Parts {
		if p, ok := part.(*syntax.ParamExp); ok && isSplit(p) && p.Exp == nil && p.Index == nil {
			// This expands to nothing, but lets "set -u" act outside the subshell.
			parts = append(parts, &syntax.ParamExp{Param: &syntax.Lit{Value: p.Param.Value}, Slice: &syntax.Slice{Offset: literal("0"), Length: literal("0")}})
		}
		if quoted, ok := part.(*syntax.DblQuoted); ok && len(quoted.Parts) == 0 {
			part = &syntax.Lit{Value: filler}
		} else if isSplit(part) {
			part = through("fill", part)
		}
		parts = append(parts, part)
	}
	w.Parts = parts
}

// fill puts filler into the empty fields of text, which is to be the output of a
// command substitution.
func fill(text, ifs string) string {
	var out strings.Builder
	empty := true
	for c := range strings.SplitSeq(text, "") {
		switch separates := strings.Contains(ifs, c); {
		case !separates:
			empty = false
		case strings.Trim(c, " \t\n") == "":
		case empty:
			out.WriteString(filler)
		default:
			empty = true
		}
		out.WriteString(c)
	}
	// The substitution would take the final newlines.
	if strings.HasSuffix(text, "\n") && !strings.Contains(ifs, "\n") {
		out.WriteString(filler)
	}
	return out.String()
}

func withoutFiller(args []string) []string {
	plain := make([]string, len(args))
	for i, arg := range args {
		plain[i] = strings.ReplaceAll(arg, filler, "")
	}
	return plain
}
