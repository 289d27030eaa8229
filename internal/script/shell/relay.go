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
	// Functions are the names that the scripts define, which no program can call.
	Functions []string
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
	r.Variables = withoutCommands(r.Variables, file)
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		switch use, named, starter := target(call.Args); {
		case named < 0 || slices.Contains(r.Functions, call.Args[0].Lit()):
		case starter < 0 && substitutesProcess(call.Args[named]): // its pipe would be closed with the $(...)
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

func substitutesProcess(w *syntax.Word) bool {
	return slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		_, ok := part.(*syntax.ProcSubst)
		return ok
	})
}

// withoutCommands leaves out the variables that are also given a bare name, since
// that may be a function or a built-in command.
func withoutCommands(variables []string, file *syntax.File) []string {
	variables = slices.Clone(variables)
	check := func(variable *syntax.Lit, value *syntax.Word) {
		if variable == nil || value == nil {
			return
		}
		text, partial := ending(value)
		if fields := strings.Fields(text); !partial && len(fields) > 0 && !strings.Contains(fields[0], "/") {
			variables = slices.DeleteFunc(variables, func(name string) bool { return name == variable.Value })
		}
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Assign:
			check(node.Name, node.Value)
		case *syntax.WordIter:
			for _, item := range node.Items {
				check(node.Name, item)
			}
		}
	}
	return variables
}

// Rename gives a variable another name wherever this shell will expand it. Text that
// is only printed, or is meant for another shell, stays as it is.
func Rename(text, from, to string) string {
	file, err := parse(text)
	if err != nil || withValidComments(text) != text { // no offset can be trusted
		return strings.ReplaceAll(text, from, to)
	}
	expanded := make([]bool, len(text))
	for node := range syntax.Preorder(file) {
		if isExpandedHere(node) {
			for i := node.Pos().Offset(); i < min(node.End().Offset(), uint(len(text))); i++ {
				expanded[i] = true
			}
		}
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if expanded[i] && strings.HasPrefix(text[i:], from) {
			out.WriteString(to)
			i += len(from) - 1
			continue
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func isExpandedHere(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.ParamExp, *syntax.TestClause:
		return true
	case *syntax.Assign:
		return node.Name != nil && node.Name.Value == "PS4"
	case *syntax.CallExpr:
		return len(node.Args) > 0 && (node.Args[0].Lit() == "trap" || node.Args[0].Lit() == "eval")
	}
	return false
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
