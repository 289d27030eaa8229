package shell

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func parse(text string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(withValidComments(text)), "")
}

// carriageReturn is a character of Unicode's private use area.
const carriageReturn = "\uf8fe"

// parseExactly is parse for a text that is to run. It keeps from the parser what that
// would drop or misread: to it, a carriage return is a blank.
func parseExactly(text string) (*syntax.File, error) {
	if strings.Contains(text, "\x00") || strings.Contains(text, carriageReturn) || strings.Contains(text, "$\\\n") {
		return nil, errors.New("it holds a NUL, U+F8FE, or a $ at the end of a continued line")
	}
	file, err := parse(strings.ReplaceAll(text, "\r", carriageReturn))
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Lit:
			node.Value = strings.ReplaceAll(node.Value, carriageReturn, "\r")
		case *syntax.SglQuoted:
			node.Value = strings.ReplaceAll(node.Value, carriageReturn, "\r")
		}
	}
	return file, nil
}
