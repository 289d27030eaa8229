package watch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// facts lists what Terraform can tell a module about the run. None differs between two plans of one
// workspace in one directory.
var facts = map[string][]string{
	"path":      {"cwd", "module", "root"},
	"terraform": {"applying", "env", "workspace"},
	"tofu":      {"applying", "env", "workspace"},
}

// scope says which names do not have their usual meaning.
type scope struct {
	// template is set in a template's file, where every name is one of its own variables.
	template bool
	// iterators are those of the for expressions and dynamic blocks around.
	iterators []string
}

func (s scope) binds(name string) bool { return s.template || slices.Contains(s.iterators, name) }

func (s scope) with(names ...string) scope {
	s.iterators = slices.Concat(s.iterators, names)
	return s
}

// readExpressions reads every one in a file. Those of provisioners and connections count too,
// since a plan validates them, and that calls their functions.
func (r reader) readExpressions(file tfconfig.File) error {
	if native, isNative := file.Body.(*hclsyntax.Body); isNative {
		return r.readNative(native, scope{})
	}
	return r.readJSON(file)
}

func (r reader) readNative(body *hclsyntax.Body, in scope) error {
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		if err := r.readExpression(body.Attributes[name].Expr, in); err != nil {
			return err
		}
	}
	for _, block := range body.Blocks {
		inner := in
		if block.Type == "dynamic" {
			inner = in.with(iteratorOf(block))
		}
		if err := r.readNative(block.Body, inner); err != nil {
			return err
		}
	}
	return nil
}

func iteratorOf(dynamic *hclsyntax.Block) string {
	if named := dynamic.Body.Attributes["iterator"]; named != nil {
		return hcl.ExprAsKeyword(named.Expr)
	}
	return strings.Join(dynamic.Labels, "")
}

// jsonString is a key or a value.
type jsonString struct {
	text  string
	start hcl.Pos
}

// readJSON takes every string for an expression, since only a provider's schema tells which are.
func (r reader) readJSON(file tfconfig.File) error {
	all, err := stringsIn(file.Bytes)
	if err != nil {
		return r.refuse(file.Body.MissingItemRange(), "the file cannot be read as JSON")
	}
	// For the same reason, any string in a file with a dynamic block may name an iterator.
	var in scope
	if slices.ContainsFunc(all, func(s jsonString) bool { return s.text == "dynamic" }) {
		for _, s := range all {
			in.iterators = append(in.iterators, strings.TrimSpace(s.text))
		}
	}
	for _, s := range all {
		template, err := hclfile.ParseTemplate([]byte(asTemplate(s.text)), file.Path, s.start)
		if errors.Is(err, hclfile.ErrLimit) {
			return r.refuse(hcl.Range{Filename: file.Path, Start: s.start}, "the string is too large to be read")
		}
		if err != nil {
			continue // It is plain text, such as a description, or else every plan fails on it.
		}
		if err := r.readExpression(template, in); err != nil {
			return err
		}
	}
	return nil
}

// asTemplate wraps an address with an index, such as an import's target, which JSON has without "${".
func asTemplate(text string) string {
	if !strings.Contains(text, "[") {
		return text
	}
	expr, _ := hclfile.ParseExpression([]byte(text)) // A text that does not parse is no address.
	switch expr.(type) {
	case *hclsyntax.IndexExpr, *hclsyntax.RelativeTraversalExpr:
		return "${" + text + "\n}"
	}
	return text
}

func stringsIn(data []byte) (all []jsonString, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	at := hcl.InitialPos
	for {
		before := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return nil, err
		}
		at.Line += bytes.Count(data[before:decoder.InputOffset()], []byte("\n"))
		if text, isString := token.(string); isString {
			all = append(all, jsonString{text, at})
		}
	}
}

func (r reader) readExpression(expr hclsyntax.Expression, in scope) error {
	w := &walker{reader: r, scopes: []scope{in}}
	_ = hclsyntax.Walk(expr, w) // The walker keeps its error, and returns none.
	return w.err
}

// walker visits the parts of an expression, and keeps the first refusal.
type walker struct {
	reader
	// scopes has one for each part that has been entered, after that of the whole.
	scopes []scope
	err    error
}

func (w *walker) Enter(node hclsyntax.Node) hcl.Diagnostics {
	in := w.scopes[len(w.scopes)-1]
	switch node := node.(type) {
	case hclsyntax.ChildScope:
		in = in.with(slices.Collect(maps.Keys(node.LocalNames))...)
	case *hclsyntax.ScopeTraversalExpr:
		w.err = cmp.Or(w.err, w.checkReference(node.Traversal, in))
	case *call:
		w.err = cmp.Or(w.err, w.readCall(node, in))
	}
	w.scopes = append(w.scopes, in)
	return nil
}

func (w *walker) Exit(hclsyntax.Node) hcl.Diagnostics {
	w.scopes = w.scopes[:len(w.scopes)-1]
	return nil
}

func (r reader) checkReference(reference hcl.Traversal, in scope) error {
	root := reference.RootName()
	if facts[root] == nil || in.binds(root) || len(reference) < 2 {
		return nil
	}
	step, _ := reference[1].(hcl.TraverseAttr)
	if slices.Contains(facts[root], step.Name) {
		return nil
	}
	return r.refuse(reference.SourceRange(), "%s.%s %s", root, step.Name, notListed)
}
