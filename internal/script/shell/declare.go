package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func declarers() []string { return []string{"declare", "typeset", "local", "export", "readonly"} }

// declaration is a use of "declare" or its kin, with its words expanded.
type declaration struct {
	command string
	on      string // the letters given after -
	off     string // the letters given after +
	targets []assignment
}

func (s *shell) declaration(clause *syntax.DeclClause, redirections []*syntax.Redirect) int {
	d := declaration{command: clause.Variant.Value}
	if len(clause.Assigns) > 0 {
		s.refuse("an assignment before %s", d.command)
	}
	for _, arg := range clause.Args {
		if arg.Name != nil {
			d.targets = append(d.targets, s.expandAssignment(arg))
		} else {
			s.addWords(&d, s.fields(arg.Value))
		}
	}
	before := table{}
	defer s.restore(before)
	if !s.redirect(redirections, before) {
		return 1
	}
	return s.declare(d)
}

// addWords reads the arguments that were quoted or computed.
func (s *shell) addWords(d *declaration, words []string) {
	for _, word := range words {
		switch {
		case len(d.targets) == 0 && word == "--":
		case len(d.targets) == 0 && strings.HasPrefix(word, "-"):
			d.on += word[1:]
		case len(d.targets) == 0 && strings.HasPrefix(word, "+"):
			d.off += word[1:]
		case strings.Contains(d.on, "F"):
			d.targets = append(d.targets, assignment{reference: reference{name: word}})
		default:
			name, text, assigns := strings.Cut(word, "=")
			name, add := strings.CutSuffix(name, "+")
			d.targets = append(d.targets, assignment{reference: s.parseReference(name), add: add, text: text, bare: !assigns})
		}
	}
}

func (s *shell) declare(d declaration) (status int) {
	known := map[string]string{"export": "n", "readonly": "aA"}[d.command]
	if known == "" {
		known = "aAginrxF"
	} else if d.off != "" {
		s.refuse("%s +%s", d.command, d.off)
	}
	switch unknown := strings.Trim(d.on, known); {
	case unknown != "":
		s.refuse("%s -%s", d.command, unknown[:1])
	case strings.Trim(d.off, "xi") != "":
		s.refuse("%s +%s", d.command, d.off)
	case len(d.targets) == 0:
		s.refuse("%s without a name", d.command)
	case d.command == "local" && s.functionScope() == nil:
		return s.complain("local: can only be used in a function")
	case d.command == "export" && d.on == "":
		d.on = "x"
	case d.command == "export":
		d.on = ""
		d.off = "x"
	case d.command == "readonly":
		d.on += "r"
	}
	for _, target := range d.targets {
		if !strings.Contains(d.on, "F") {
			status = max(status, s.declareOne(d, target))
		} else if _, defined := s.functions[target.name]; defined {
			fmt.Fprintln(s.writer(1), target.name)
		} else {
			status = 1
		}
	}
	return status
}

func (s *shell) declareOne(d declaration, target assignment) int {
	has := func(flag string) bool { return strings.Contains(d.on, flag) }
	usesExisting := d.command == "export" || d.command == "readonly"
	if target.subscript != nil && (target.bare || usesExisting) {
		s.refuse("%s of an element", d.command)
	}
	if old := s.declared(target.name); old.is('r') && (!target.bare || d.command == "local") {
		return s.complain("%s: readonly variable", target.name)
	}
	switch own := s.functionScope(); {
	case has("g") && s.declared(target.name) != s.scopes[0].variables[target.name]:
		s.refuse("declare -g of %s, which is also local,", target.name)
	case own != nil && !usesExisting && !has("g") && own[target.name] == nil:
		s.makeLocal(own, target.name)
	}
	if has("n") {
		return s.declareReference(d, target)
	}
	v := s.declared(s.resolve(target.name))
	if !v.is('r') {
		v = s.writable(target.name)
	}
	if has("A") && !v.is('A') && (v.is('a') || len(v.elements) > 0) || has("a") && (v.is('A') || has("A")) {
		s.refuse("changing the kind of %s", target.name)
	}
	for _, flag := range d.off {
		v.mark(flag, false)
	}
	for _, flag := range strings.NewReplacer("r", "", "g", "").Replace(d.on) {
		v.mark(flag, true)
	}
	if v.isArray() && strings.HasPrefix(target.text, "(") {
		s.refuse("a quoted list for %s", target.name)
	}
	if !target.bare {
		s.assign(target)
	}
	v.mark('r', v.is('r') || has("r"))
	return 0
}

func (s *shell) makeLocal(own map[string]*variable, name string) {
	s.checkWritable(name)
	local := &variable{}
	local.mark('x', s.declared(name).is('x'))
	for _, inner := range slices.Backward(s.scopes[1:]) {
		if v := inner.variables[name]; v != nil {
			if !inner.isFunction { // a value that was set for this one command is kept
				local = v.clone()
			}
			break
		}
	}
	own[name] = local
}

func (s *shell) declareReference(d declaration, target assignment) int {
	if target.add || target.subscript != nil || !syntax.ValidName(target.text) || target.text == target.name || strings.Trim(d.on, "ng") != "" {
		s.refuse("this reference %s", target.name)
	}
	if s.declared(target.name) == nil {
		s.writable(target.name)
	}
	*s.declared(target.name) = variable{"n", textOf(target.text).elements}
	return 0
}
