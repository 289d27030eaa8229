package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// Use is how a script uses a word that may name a file.
type Use int

// The uses.
const (
	Started  Use = iota // as a command
	Read                // by "source" or by a shell
	Assigned            // as a variable's value, perhaps to be started
)

// Mention is a word that may name a program or another script.
type Mention struct {
	Use  Use
	Text string
	// Partial means that Text is only the end of the word, as in $DIR/x.sh.
	Partial bool
}

// Outline is what reading a script tells, without running it.
type Outline struct {
	Mentions []Mention
	// MadeExecutable holds the base names of the files that it gives to chmod.
	MadeExecutable []string
	// Gaps names what would stop the embedded shell, if it were reached.
	Gaps []string
}

// Describe outlines text. Built-in commands and its own functions are left out.
func Describe(text string) Outline {
	var o Outline
	file, err := parse(text, "")
	if err != nil {
		return Outline{Gaps: []string{"the syntax at " + err.Error()}}
	}
	var functions []string
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			if what := gap(node); what != "" && !slices.Contains(o.Gaps, what) {
				o.Gaps = append(o.Gaps, what)
			}
		case *syntax.FuncDecl:
			if node.Name != nil {
				functions = append(functions, node.Name.Value)
			}
		case *syntax.Assign:
			if node.Value != nil {
				o.mention(Assigned, node.Value)
			}
		case *syntax.CallExpr:
			o.call(node.Args)
		}
		return true
	})
	o.Mentions = slices.DeleteFunc(o.Mentions, func(m Mention) bool {
		return m.Use == Started && !m.Partial && (interp.IsBuiltin(m.Text) || slices.Contains(functions, m.Text))
	})
	return o
}

func (o *Outline) call(words []*syntax.Word) {
	use := Started
	for i, w := range words {
		text, _ := ending(w)
		if i > 0 && (strings.HasPrefix(text, "-") || strings.Contains(text, "=")) {
			continue
		}
		o.mention(use, w)
		switch name := path.Base(text); {
		case use == Read:
			return
		case name == "chmod":
			for _, operand := range words[i+1:] {
				file, _ := ending(operand)
				o.MadeExecutable = append(o.MadeExecutable, path.Base(file))
			}
			return
		case text == "." || name == "source" || name == "sh" || name == "bash":
			use = Read
		case name != "exec" && name != "env" && name != "nohup":
			return
		}
	}
}

func (o *Outline) mention(use Use, w *syntax.Word) {
	text, partial := ending(w)
	if m := (Mention{use, text, partial}); text != "" && !slices.Contains(o.Mentions, m) {
		o.Mentions = append(o.Mentions, m)
	}
}

// ending returns the literal text after a word's last expansion.
func ending(w *syntax.Word) (text string, partial bool) {
	var add func(parts []syntax.WordPart)
	add = func(parts []syntax.WordPart) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				text += part.Value
			case *syntax.SglQuoted:
				text += part.Value
			case *syntax.DblQuoted:
				add(part.Parts)
			default:
				text, partial = "", true
			}
		}
	}
	add(w.Parts)
	return text, partial
}
