package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Use is how a script uses a word that may name a file.
type Use int

// The uses.
const (
	Started  Use = iota // as a command
	Read                // by "source" or by a shell
	Assigned            // as a variable's value, perhaps to be started
	Sought              // by "command -v" or its like
)

// Mention is a word that may name a program or another script.
type Mention struct {
	Use  Use
	Text string
	// Partial means that Text is only the end of the word, as in $DIR/x.sh.
	Partial bool
	// Variable is the one that holds Text, if any does.
	Variable string
	// Argument is the first one of a command, if it is literal text.
	Argument string
}

// Outline is what reading a script tells, without running it.
type Outline struct {
	Mentions []Mention
	// Functions holds the names that it defines.
	Functions []string
	// MadeExecutable holds the base names of the files that it gives to chmod.
	MadeExecutable []string
	// Optional holds the programs that it looks for, and goes on without.
	Optional []string
	// SetsPath means that it assigns PATH.
	SetsPath bool
	// Gaps names what would stop the embedded shell, if it were reached.
	Gaps []string
}

// Describe outlines text. Built-in commands and its own functions are left out.
func Describe(text string) Outline { return DescribeWith(text, "") }

// DescribeWith is Describe for a script whose first argument is known.
func DescribeWith(text, argument string) Outline {
	var o Outline
	file, err := parse(text)
	if err != nil {
		return Outline{Gaps: []string{"the syntax at " + err.Error()}}
	}
	values := firstValues(file, argument)
	quitters := []string{"exit", "return"}
	for node := range syntax.Preorder(file) {
		if what := gap(node); what != "" && !slices.Contains(o.Gaps, what) {
			o.Gaps = append(o.Gaps, what)
		}
		switch node := node.(type) {
		case *syntax.FuncDecl:
			if node.Name == nil {
				continue
			}
			o.Functions = append(o.Functions, node.Name.Value)
			if calls(node, []string{"exit"}) {
				quitters = append(quitters, node.Name.Value)
			}
		case *syntax.Assign:
			if node.Value != nil && node.Name != nil {
				o.SetsPath = o.SetsPath || node.Name.Value == "PATH"
				o.mention(Mention{Use: Assigned, Variable: node.Name.Value}, node.Value)
			}
		case *syntax.WordIter:
			for _, item := range node.Items {
				o.mention(Mention{Use: Assigned, Variable: node.Name.Value}, item)
			}
		case *syntax.CallExpr:
			o.call(node.Args, values)
			o.handedOn(node.Args)
		case *syntax.IfClause:
			if !calls(node, quitters) {
				o.Optional = append(o.Optional, soughtIn(&syntax.Block{Stmts: node.Cond})...)
			}
		case *syntax.BinaryCmd:
			if (node.Op == syntax.AndStmt || node.Op == syntax.OrStmt) && !calls(node, quitters) {
				o.Optional = append(o.Optional, soughtIn(node.X)...)
			}
		}
	}
	o.Optional = slices.DeleteFunc(o.Optional, func(name string) bool { return isDemanded(file, name, quitters) })
	o.Mentions = slices.DeleteFunc(o.Mentions, func(m Mention) bool {
		return m.Use == Started && !m.Partial && (builtinNamed(m.Text) != nil || slices.Contains(o.Functions, m.Text))
	})
	return o
}

// isDemanded reports whether a script that looks for a program may give up for want of it.
func isDemanded(file *syntax.File, name string, quitters []string) bool {
	for node := range syntax.Preorder(file) {
		if chain, ok := node.(*syntax.BinaryCmd); ok && calls(chain.Y, quitters) && slices.Contains(soughtIn(chain.X), name) {
			return true
		}
	}
	return false
}

func calls(node syntax.Node, names []string) bool {
	for node := range syntax.Preorder(node) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && slices.Contains(names, call.Args[0].Lit()) {
			return true
		}
	}
	return false
}

func soughtIn(node syntax.Node) (names []string) {
	for node := range syntax.Preorder(node) {
		if call, ok := node.(*syntax.CallExpr); ok {
			for _, w := range sought(call.Args) {
				name, _ := ending(w)
				names = append(names, name)
			}
		}
	}
	return names
}

// sought returns the programs that a command looks for.
func sought(words []*syntax.Word) []*syntax.Word {
	if len(words) < 2 {
		return nil
	}
	name := words[0].Lit()
	if name != "which" && name != "type" && name != "hash" && (name != "command" || !strings.EqualFold(words[1].Lit(), "-v")) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(words[1:]), func(w *syntax.Word) bool { return strings.HasPrefix(w.Lit(), "-") })
}

// target finds the word that names what a command starts or reads, and the word before
// which a program could be put to start it instead. Both are negative if there is none.
func target(words []*syntax.Word) (use Use, named, starter int) {
	wrapper := ""
	for i := 0; i < len(words); i++ {
		text, _ := ending(words[i])
		switch name := path.Base(text); {
		case wrapper == "command" && strings.EqualFold(text, "-v"):
			return Started, -1, -1
		case takesValue(wrapper, text):
			i++
		case i > 0 && (strings.HasPrefix(text, "-") || strings.Contains(beginningOf(words[i])+text, "=")):
		case wrapper == "timeout": // this word is the duration
			wrapper = ""
		case use == Read:
			return Read, i, starter
		case text == "." || text == "source":
			use = Read
			starter = -1
			wrapper = text
		case name == "sh" || name == "bash":
			use = Read
			starter = i
			wrapper = "sh"
		case slices.Contains([]string{"command", "env", "exec", "nohup", "timeout"}, name):
			wrapper = name
		default:
			return Started, i, i
		}
	}
	return Started, -1, -1
}

// takesValue reports whether the word after an option belongs to that option.
func takesValue(program, option string) bool {
	switch program {
	case "env":
		return slices.Contains([]string{"-u", "--unset", "-C", "--chdir"}, option)
	case "exec":
		return option == "-a"
	case "timeout":
		return slices.Contains([]string{"-s", "--signal", "-k", "--kill-after"}, option)
	case "sh":
		return strings.IndexAny(option, "-+") == 0 && !strings.HasPrefix(option, "--") && strings.HasSuffix(strings.ToLower(option), "o")
	}
	return false
}

// beginningOf returns the literal text of a word's first part.
func beginningOf(w *syntax.Word) string {
	parts := unquoted(w)
	if len(parts) == 0 {
		return ""
	}
	text, _ := literalText(parts[0])
	return text
}

func (o *Outline) call(words []*syntax.Word, values map[string]string) {
	for _, w := range sought(words) {
		o.mention(Mention{Use: Sought}, w)
	}
	use, named, _ := target(words)
	if named < 0 {
		return
	}
	for _, w := range words[:named] {
		if w.Lit() == "env" || w.Lit() == "nohup" || w.Lit() == "timeout" {
			o.mention(Mention{Use: Started}, w)
		}
	}
	m := Mention{Use: use}
	if named+1 < len(words) {
		m.Argument = beginning(words[named+1])
	}
	if value := strings.Fields(values[variableOf(words[named])]); len(value) > 0 {
		m.Text = value[0]
		m.Variable = variableOf(words[named])
		o.add(m)
		return
	}
	o.mention(m, words[named])
	if words[named].Lit() == "chmod" {
		for _, operand := range words[named+1:] {
			file, _ := ending(operand)
			o.MadeExecutable = append(o.MadeExecutable, path.Base(file))
		}
	}
}

// handedOn notes a jq that another command is to start, as in "retry jq" or "xargs jq".
// The names of the other tools are too often plain words.
func (o *Outline) handedOn(words []*syntax.Word) {
	if len(words) < 2 || len(sought(words)) > 0 || slices.Contains([]string{"echo", "printf"}, words[0].Lit()) {
		return
	}
	for _, w := range words[1 : len(words)-1] { // a filter must follow
		if w.Lit() == "install" || w.Lit() == "add" { // a package manager is given the name
			return
		}
		if w.Lit() == "jq" {
			o.mention(Mention{Use: Started}, w)
		}
	}
}

func (o *Outline) mention(m Mention, w *syntax.Word) {
	m.Text, m.Partial = ending(w)
	o.add(m)
}

func (o *Outline) add(m Mention) {
	if m.Text != "" && !slices.Contains(o.Mentions, m) {
		o.Mentions = append(o.Mentions, m)
	}
}

// firstValues tells how variables begin, for commands such as CMD="gcloud ..."; $CMD.
// It leaves out a variable that is assigned twice.
func firstValues(file *syntax.File, argument string) map[string]string {
	values := map[string]string{}
	if !calls(file, []string{"shift"}) {
		values["1"] = argument
	}
	assigned := map[string]bool{}
	for node := range syntax.Preorder(file) {
		if _, ok := node.(*syntax.FuncDecl); ok {
			delete(values, "1") // a function has arguments of its own
		}
		a, ok := node.(*syntax.Assign)
		if !ok || a.Name == nil || a.Value == nil || a.Append {
			continue
		}
		value := beginning(a.Value)
		if copied := variableOf(a.Value); copied != "" {
			value = values[copied]
		}
		if assigned[a.Name.Value] {
			value = ""
		}
		assigned[a.Name.Value] = true
		values[a.Name.Value] = value
	}
	return values
}

// unquoted lists a word's parts, with those in double quotes in their place.
func unquoted(w *syntax.Word) (parts []syntax.WordPart) {
	for _, part := range w.Parts {
		if quoted, ok := part.(*syntax.DblQuoted); ok {
			parts = append(parts, quoted.Parts...)
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

// variableOf returns the name in a word such as $x or "${x}", or "".
func variableOf(w *syntax.Word) string {
	if parts := unquoted(w); len(parts) == 1 {
		if p, ok := parts[0].(*syntax.ParamExp); ok && p.Param != nil && p.Exp == nil && p.Repl == nil && p.Slice == nil && p.Index == nil && !p.Excl {
			return p.Param.Value
		}
	}
	return ""
}

func literalText(part syntax.WordPart) (text string, ok bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		return part.Value, true
	case *syntax.SglQuoted:
		return part.Value, true
	}
	return "", false
}

// beginning returns the whole words of literal text before a word's first expansion.
func beginning(w *syntax.Word) (text string) {
	for _, part := range unquoted(w) {
		more, ok := literalText(part)
		if !ok {
			return text[:strings.LastIndexByte(text, ' ')+1]
		}
		text += more
	}
	return text
}

// ending returns the literal text after a word's last expansion.
func ending(w *syntax.Word) (text string, partial bool) {
	for _, part := range unquoted(w) {
		more, ok := literalText(part)
		text += more
		if !ok {
			text = ""
			partial = true
		}
	}
	return text, partial
}
