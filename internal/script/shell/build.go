package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file builds the pieces of syntax that are added to a script.

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func word(text string) *syntax.Word {
	parts := []syntax.WordPart{}
	for i, piece := range strings.Split(text, "'") {
		if i > 0 {
			parts = append(parts, &syntax.Lit{Value: `\'`})
		}
		parts = append(parts, &syntax.SglQuoted{Value: piece})
	}
	return &syntax.Word{Parts: parts}
}

func command(args ...string) *syntax.Stmt {
	call := &syntax.CallExpr{}
	for _, arg := range args {
		call.Args = append(call.Args, word(arg))
	}
	return &syntax.Stmt{Cmd: call}
}

func literal(text string) *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: text}}}
}

// snippet parses text of this package's own making, which is valid.
func snippet(text string) []*syntax.Stmt {
	file, _ := syntax.NewParser().Parse(strings.NewReader(text), "")
	return file.Stmts
}

// through expands to what one of this package's commands makes of parts. They
// reach it in a variable, which is neither split nor matched against files.
func through(name string, parts ...syntax.WordPart) syntax.WordPart {
	call := &syntax.CallExpr{
		Assigns: []*syntax.Assign{{Name: &syntax.Lit{Value: private + "input"}, Value: &syntax.Word{Parts: parts}}},
		Args:    []*syntax.Word{word(private + name)},
	}
	return &syntax.CmdSubst{Stmts: []*syntax.Stmt{{Cmd: call}}}
}

// variable returns a name that is not in use.
func (s *shell) variable(purpose string) string {
	return private + purpose + strconv.FormatInt(s.serial.Add(1), 10)
}

// collectFields expands words into the array of the given name.
func collectFields(name string, words []*syntax.Word) *syntax.Stmt {
	return harmless(&syntax.CallExpr{Args: append([]*syntax.Word{word(private + "fields"), word(name)}, words...)})
}

// elementsOf is "${name[@]}".
func elementsOf(name string) *syntax.Word {
	return quoted(&syntax.ParamExp{Param: &syntax.Lit{Value: name}, Index: literal("@")})
}

func quoted(part syntax.WordPart) *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.DblQuoted{Parts: []syntax.WordPart{part}}}}
}

func prepend(stmt *syntax.Stmt, before []*syntax.Stmt) {
	if len(before) > 0 {
		stmt.Cmd = &syntax.Block{Stmts: append(before, &syntax.Stmt{Cmd: stmt.Cmd})}
	}
}
