package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Relay names the programs through which a script in a real shell is to reach other scripts.
type Relay struct {
	// Start is put before a command that names a file.
	Start string
	// Source is given the operand of "source", and prints the file to read in its place.
	Source string
	// Variables are those that hold the path of a script.
	Variables []string
}

// Apply returns text with the programs put in. Every line keeps its number.
func (r Relay) Apply(text string) string {
	text = withValidComments(text)
	file, err := parse(text)
	if err != nil {
		return text
	}
	type insertion struct {
		at   syntax.Pos
		text string
	}
	var insertions []insertion
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		switch use, named, starter := target(call.Args); {
		case named < 0:
		case starter < 0:
			operand := call.Args[named]
			insertions = append(insertions, insertion{operand.Pos(), `"$(` + Quote(r.Source) + " "}, insertion{operand.End(), `)"`})
		case use == Read || r.namesFile(call.Args[named]):
			insertions = append(insertions, insertion{call.Args[starter].Pos(), Quote(r.Start) + " "})
		}
	}
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.at.Offset(), b.at.Offset()) })
	var out strings.Builder
	var copied uint
	for _, next := range insertions {
		out.WriteString(text[copied:next.at.Offset()] + next.text)
		copied = next.at.Offset()
	}
	return out.String() + text[copied:]
}

// namesFile is false for whatever may be a function or a built-in command.
func (r Relay) namesFile(w *syntax.Word) bool {
	return slices.Contains(r.Variables, variableOf(w)) || slices.ContainsFunc(unquoted(w), func(part syntax.WordPart) bool {
		text, _ := literalText(part)
		return strings.Contains(text, "/")
	})
}

// Quote returns a word that a shell reads as exactly this text.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
