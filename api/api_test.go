// Package api_test keeps what programs depend on from changing by accident: exported
// names, JSON keys and the command line.
package api_test

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

var update = flag.Bool("update", false, "add what is new to the listings")

func TestTheAPIOnlyGrows(t *testing.T) {
	var lines []string
	for name, object := range exported(t) {
		for _, feature := range describe(object) {
			lines = append(lines, name+feature)
		}
	}
	onlyGrows(t, "exported.txt", lines)
}

// onlyGrows compares a listing with a line for each thing that a program can depend on.
func onlyGrows(t *testing.T, listing string, current []string) {
	data, err := os.ReadFile(listing)
	require.NoError(t, err)
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	current = slices.Compact(slices.Sorted(slices.Values(current)))
	require.Empty(t, missing(promised, current), "these were promised, and programs may use them")
	if *update {
		require.NoError(t, os.WriteFile(listing, []byte(strings.Join(current, "\n")+"\n"), 0o644))
		return
	}
	assert.Empty(t, missing(current, promised), "if these are to stay for ever, run: go test ./api -update")
}

func missing(lines, from []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(from, line) })
}

func load(t *testing.T, more packages.LoadMode, patterns ...string) []*packages.Package {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes | more, Dir: ".."}, patterns...)
	require.NoError(t, err)
	for _, pkg := range loaded {
		require.Empty(t, pkg.Errors)
	}
	return loaded
}

// exported returns what the public packages export, by qualified name.
func exported(t *testing.T) map[string]types.Object {
	objects := map[string]types.Object{}
	for _, pkg := range load(t, 0, ".", "./backend", "./exec", "./install", "./outputs", "./platform", "./tfsafetest") {
		for _, name := range pkg.Types.Scope().Names() {
			if object := pkg.Types.Scope().Lookup(name); object.Exported() {
				objects[pkg.Name+"."+name] = object
			}
		}
	}
	return objects
}

func describe(object types.Object) []string {
	switch o := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", text(o.Type()), o.Val().ExactString())}
	case *types.TypeName:
		if o.IsAlias() {
			return []string{" = " + text(types.Unalias(o.Type()))}
		}
		return describeType(o.Type())
	default:
		return []string{" " + text(o.Type())}
	}
}

func describeType(named types.Type) (lines []string) {
	fields, isStruct := named.Underlying().(*types.Struct)
	if !isStruct { // an interface is one line, since another method would break it
		lines = append(lines, " type "+text(named.Underlying()))
	} else {
		lines = append(lines, " struct")
		if types.Comparable(named) {
			lines = append(lines, " comparable")
		}
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, "."+field.Name()+" "+text(field.Type()))
			}
		}
	}
	for receiver, set := range map[string]types.Type{"value": named, "pointer": types.NewPointer(named)} {
		for method := range types.NewMethodSet(set).Methods() {
			onValue := types.NewMethodSet(named).Lookup(nil, method.Obj().Name()) != nil
			if method.Obj().Exported() && onValue == (receiver == "value") {
				lines = append(lines, fmt.Sprintf(".%s %s method %s", method.Obj().Name(), receiver, text(method.Type())))
			}
		}
	}
	return lines
}

// text leaves out the names of parameters, which no caller depends on.
func text(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, text(v.Type()))
		}
		return strings.Join(parts, ", ")
	}
	dots := ""
	if signature.Variadic() {
		dots = "..."
	}
	return strings.TrimSuffix(fmt.Sprintf("func(%s%s) (%s)", list(signature.Params()), dots, list(signature.Results())), " ()")
}
