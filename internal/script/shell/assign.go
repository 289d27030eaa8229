package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// reference names a variable, or one element if it has a subscript.
type reference struct {
	name      string
	subscript *string
}

// assignment is one whose words have been expanded.
type assignment struct {
	reference
	add    bool
	text   string
	isList bool
	items  []assignment
	// bare means that it only names the variable, as in "local x".
	bare bool
}

// A subscript that bash would expand once more is not accepted.
var referenceSyntax = regexp.MustCompile("^([A-Za-z_]\\w*)(?:\\[([^][$`'\"\\\\]+)\\])?$")

// parseReference reads a name that a command was given as text.
func (s *shell) parseReference(text string) reference {
	match := referenceSyntax.FindStringSubmatch(text)
	if match == nil {
		s.refuse("%q as the name of a variable", text)
	}
	if match[2] == "" {
		return reference{name: text}
	}
	return reference{match[1], &match[2]}
}

func (s *shell) reference(name string, index syntax.ArithmExpr) reference {
	if index == nil {
		return reference{name: name}
	}
	if !s.lookup(name).is('A') {
		s.checkApostrophes(index)
	}
	return reference{name, new(s.spell(index))}
}

func (s *shell) expandAssignment(a *syntax.Assign) assignment {
	expanded := assignment{add: a.Append, bare: a.Naked, isList: a.Array != nil, text: s.assignedText(a.Value)}
	expanded.reference = s.reference(a.Name.Value, a.Index)
	if a.Array == nil {
		return expanded
	}
	for _, e := range a.Array.Elems {
		if e.Index != nil {
			if e.Value != nil && (strings.HasPrefix(e.Value.Lit(), "~") || syntax.SplitBraces(&syntax.Word{Parts: e.Value.Parts})) {
				s.refuse("a tilde or braces after [...]= in a list")
			}
			expanded.items = append(expanded.items, assignment{reference: reference{subscript: new(s.spell(e.Index))}, text: s.text(e.Value)})
			continue
		}
		for _, field := range s.fields(e.Value) {
			expanded.items = append(expanded.items, assignment{text: field})
		}
	}
	return expanded
}

func (s *shell) assign(a assignment) {
	v := s.writable(a.name)
	if (a.isList || a.subscript != nil) && !v.isArray() {
		v.mark('a', true)
	}
	if !a.isList {
		s.store(a.name, s.placeOf(v, a.subscript), a.text, a.add)
		return
	}
	if a.subscript != nil || v.is('A') && slices.ContainsFunc(a.items, func(item assignment) bool { return item.subscript == nil }) {
		s.refuse("this list for %s", a.name)
	}
	if !a.add {
		v.elements = nil
	}
	at := place{index: v.end()}
	for _, item := range a.items {
		if item.subscript != nil {
			at = s.placeOf(v, item.subscript)
		}
		s.store(a.name, at, item.text, false)
		at.index++
	}
}

func (s *shell) unset(args []string) int {
	flags, names := s.flags("unset", args, "vfn", "")
	for _, name := range names {
		if _, defined := s.functions[name]; flags.has('f') || defined && len(flags) == 0 && s.declared(name) == nil {
			delete(s.functions, name)
			continue
		}
		ref := s.parseReference(name)
		if !flags.has('n') {
			ref.name = s.resolve(ref.name)
		} else if !s.declared(ref.name).is('n') {
			continue
		}
		if s.declared(ref.name).is('r') {
			return s.complain("unset: %s: cannot unset: readonly variable", ref.name)
		}
		if ref.name == "SECONDS" {
			s.refuse("unset SECONDS")
		}
		s.checkWritable(ref.name)
		if ref.subscript == nil {
			s.forget(ref.name)
		} else {
			s.unsetElement(ref)
		}
	}
	return 0
}

func (s *shell) unsetElement(ref reference) {
	v := s.declared(ref.name)
	if v == nil {
		return
	}
	if !v.isArray() || strings.Trim(*ref.subscript, "@*") == "" {
		s.refuse("unset %s[%s]", ref.name, *ref.subscript)
	}
	if i, found := v.search(s.placeOf(v, ref.subscript)); found {
		v.elements = slices.Delete(v.elements, i, i+1)
	}
}

// forget removes the innermost variable of a name. One of the running function stays local.
func (s *shell) forget(name string) {
	own := s.functionScope()
	holds := func(isFunction bool) bool {
		return slices.ContainsFunc(s.scopes[1:], func(inner scope) bool { return inner.isFunction == isFunction && inner.variables[name] != nil })
	}
	if holds(true) && holds(false) {
		s.refuse("unset of %s, which is both local and set for one command,", name)
	}
	for _, inner := range slices.Backward(s.scopes) {
		v := inner.variables[name]
		if v == nil {
			continue
		}
		if v == own[name] {
			*v = variable{}
		} else {
			delete(inner.variables, name)
		}
		return
	}
}

// functionScope returns the running function's variables, or nil.
func (s *shell) functionScope() map[string]*variable {
	for _, inner := range slices.Backward(s.scopes) {
		if inner.isFunction {
			return inner.variables
		}
	}
	return nil
}
