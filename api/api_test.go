// Package api_test keeps what programs depend on from going unannounced: exported names,
// JSON keys and the command line. The listings hold all that has been offered, and each
// line that no longer holds must be named in CHANGELOG.md.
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

func TestExportedNames(t *testing.T) {
	var lines []string
	for name, object := range exported(t) {
		for _, feature := range describe(object) {
			lines = append(lines, name+feature)
		}
	}
	compare(t, "exported.txt", lines)
}

// compare checks a listing, which has a line for each thing that a program can depend on.
func compare(t *testing.T, listing string, current []string) {
	data, err := os.ReadFile(listing)
	require.NoError(t, err)
	changelog, err := os.ReadFile("../CHANGELOG.md")
	require.NoError(t, err)
	listed := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	assert.Empty(t, unannounced(listed, current, string(changelog)),
		"these have gone or changed: name each in CHANGELOG.md, in backquotes, with the step that users must take")
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, current))))
		require.NoError(t, os.WriteFile(listing, []byte(strings.Join(all, "\n")+"\n"), 0o644))
		return
	}
	assert.Empty(t, missing(current, listed), "if programs are to depend on these, run: go test ./api -update")
}

// unannounced returns the names of the lines that no longer hold, and that the changelog lacks.
// Naming a type or a command that has gone covers its fields, methods and flags.
func unannounced(listed, current []string, changelog string) (names []string) {
	exists := func(name string) bool {
		return slices.ContainsFunc(current, func(line string) bool { return nameIn(line) == name || parentOf(nameIn(line)) == name })
	}
	announced := func(name string) bool { return strings.Contains(changelog, "`"+name+"`") }
	for _, line := range missing(listed, current) {
		name := nameIn(line)
		parent := parentOf(name)
		if !announced(name) && (exists(parent) || !announced(parent)) {
			names = append(names, name)
		}
	}
	return names
}

// nameIn returns what a line is about, such as "exec.Config.Dir", "tfsafe deploy --var" or "json .digest".
func nameIn(line string) string {
	if strings.HasPrefix(line, "tfsafe ") || strings.HasPrefix(line, "json ") || strings.HasPrefix(line, "exit code ") {
		name, _, _ := strings.Cut(strings.TrimSuffix(line, " VALUE"), ":")
		return name
	}
	name, _, _ := strings.Cut(line, " ")
	return name
}

func parentOf(name string) string { return name[:max(0, strings.LastIndexAny(name, ". "))] }

func TestWhatHasGoneMustBeInTheChangelog(t *testing.T) {
	listed := []string{
		"a.Gone struct", "a.Gone.Field int", "a.Kept struct", "a.Kept.Field int", "a.Kept.Retyped int",
		"tfsafe run", "tfsafe run --flag VALUE", "json .key", "exit code 3: Changes",
	}
	current := []string{"a.Kept struct", "a.Kept.Retyped string", "tfsafe run"}
	assert.Equal(t, []string{"a.Kept.Field", "a.Kept.Retyped", "tfsafe run --flag", "json .key", "exit code 3"},
		unannounced(listed, current, "`a.Gone`, `a.Kept`, `a.Kept.Fields` and `tfsafe run`"))
	assert.Empty(t, unannounced(listed, current, "`a.Gone` `a.Kept.Field` `a.Kept.Retyped` `tfsafe run --flag` `json .key` `exit code 3`"))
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
