package tools

import (
	_ "embed" // for the prelude
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// prelude replaces the functions of gojq that differ from jq's.
//
//go:embed prelude.jq
var prelude string

// agreeing lists the functions of gojq that are used as they are. Any other is refused.
var agreeing = strings.Fields(`empty not select error halt halt_error input inputs env path length utf8bytelength keys has in
	type contains inside startswith endswith ltrimstr rtrimstr trimstr ltrim rtrim trim explode implode split ascii_downcase ascii_upcase
	toboolean indices index rindex range while until repeat limit skip isempty IN sort sort_by group_by unique unique_by
	min max min_by max_by transpose combinations bsearch truncate_stream arrays objects iterables booleans numbers strings nulls
	values scalars finites normals infinite nan isinfinite isnan isnormal floor ceil round trunc fabs abs sqrt pow log log2 log10 exp exp2
	exp10 sin cos tan asin acos atan atan2 fmin fmax now gmtime mktime strftime strptime todate fromdate todateiso8601 fromdateiso8601`)

// operators names the prelude's function for each operator that builds objects or computes.
var operators = map[gojq.Operator]string{
	gojq.OpAdd: "_sum", gojq.OpSub: "_difference", gojq.OpMul: "_product", gojq.OpDiv: "_quotient", gojq.OpMod: "_remainder",
	gojq.OpAssign: "_set_each", gojq.OpModify: "_update", gojq.OpUpdateAlt: "_update_default",
	gojq.OpUpdateAdd: "_update_sum", gojq.OpUpdateSub: "_update_difference", gojq.OpUpdateMul: "_update_product",
	gojq.OpUpdateDiv: "_update_quotient", gojq.OpUpdateMod: "_update_remainder",
}

// correct changes a filter so that gojq evaluates it as jq would, or stops.
func (j *jqRun) correct(query *gojq.Query) error {
	library, err := gojq.Parse(prelude)
	if err != nil {
		return err
	}
	known := slices.Clone(agreeing)
	for _, def := range library.FuncDefs {
		if !strings.HasPrefix(def.Name, "_") {
			known = append(known, def.Name)
		}
	}
	var called []string
	walk(reflect.ValueOf(query), func(node any) {
		switch node := node.(type) {
		case *gojq.FuncDef:
			known = append(known, node.Name)
			for _, arg := range node.Args {
				known = append(known, strings.TrimPrefix(arg, "$"))
			}
		case *gojq.Func:
			called = append(called, node.Name)
		case *gojq.Query:
			correctOperator(node)
		case *gojq.Term:
			correctObject(node)
			correctCatch(node)
			correctNumber(node)
			correctReduce(node)
			correctIteration(node)
			correctIndexing(node)
		}
	})
	for _, name := range called {
		if name[0] != '$' && !slices.Contains(known, name) {
			return j.refuse("with the function %s", name)
		}
	}
	query.FuncDefs = append(library.FuncDefs, query.FuncDefs...)
	return nil
}

// walk visits the nodes below each node first. gojq has no walker for its syntax tree.
func walk(node reflect.Value, visit func(node any)) {
	switch node.Kind() {
	case reflect.Slice:
		for i := range node.Len() {
			walk(node.Index(i), visit)
		}
	case reflect.Struct:
		for i := range node.NumField() {
			walk(node.Field(i), visit)
		}
	case reflect.Pointer:
		if !node.IsNil() {
			walk(node.Elem(), visit)
			visit(node.Interface())
		}
	default:
	}
}

func callOf(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func pipeOf(left, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: gojq.OpPipe, Right: right}
}

func correctOperator(query *gojq.Query) {
	if name, ok := operators[query.Op]; ok {
		*query = gojq.Query{FuncDefs: query.FuncDefs, Term: callOf(name, query.Left, query.Right).Term}
	}
}

// correctObject builds an object one member at a time.
func correctObject(term *gojq.Term) {
	if term.Type != gojq.TermTypeObject || len(term.Object.KeyVals) < 2 {
		return
	}
	var built *gojq.Query
	for _, member := range term.Object.KeyVals {
		next := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeObject, Object: &gojq.Object{KeyVals: []*gojq.ObjectKeyVal{member}}}}
		if built != nil {
			next = callOf("_followed_by", built, next)
		}
		built = next
	}
	*term = gojq.Term{Type: gojq.TermTypeQuery, Query: built, SuffixList: term.SuffixList}
}

// correctCatch keeps gojq's wording of an error from a handler that may look at it.
func correctCatch(term *gojq.Term) {
	if term.Type != gojq.TermTypeTry || term.Try.Catch == nil {
		return
	}
	looks := false
	walk(reflect.ValueOf(term.Try.Catch), func(node any) {
		switch node := node.(type) {
		case *gojq.Func:
			looks = looks || node.Name[0] != '$' && node.Name != "empty" && node.Name != "_followed_by" && node.Name != "_decode" && (node.Name != "error" || len(node.Args) == 0)
		case *gojq.ObjectKeyVal:
			looks = looks || node.Val == nil
		case *gojq.Term:
			looks = looks || slices.Contains([]gojq.TermType{gojq.TermTypeIdentity, gojq.TermTypeRecurse, gojq.TermTypeIndex, gojq.TermTypeFormat, gojq.TermTypeIf}, node.Type)
		}
	})
	if looks {
		term.Try.Catch = pipeOf(callOf("_caught"), term.Try.Catch)
	}
}

// correctNumber keeps the digits of a literal such as 1.10.
func correctNumber(term *gojq.Term) {
	if term.Type == gojq.TermTypeNumber && strings.ContainsAny(term.Number, ".eE") && json.Valid([]byte(term.Number)) {
		digits := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeString, Str: &gojq.String{Str: term.Number}}}
		*term = gojq.Term{Type: gojq.TermTypeQuery, Query: pipeOf(digits, callOf("_decode")), SuffixList: term.SuffixList}
	}
}

// correctReduce has the depth of the result checked, since a loop can nest without end.
func correctReduce(term *gojq.Term) {
	if term.Type == gojq.TermTypeReduce {
		loop := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeReduce, Reduce: term.Reduce}}
		*term = gojq.Term{Type: gojq.TermTypeQuery, Query: pipeOf(loop, callOf("_shallow")), SuffixList: term.SuffixList}
	}
}

// correctIndexing turns each "TERM[i]" into "(TERM | _indexable)[i]", as gojq would index a string.
func correctIndexing(term *gojq.Term) {
	isComputed := func(index *gojq.Index) bool { return index != nil && index.Start != nil && !index.IsSlice }
	if term.Type == gojq.TermTypeIndex && isComputed(term.Index) {
		*term = gojq.Term{Type: gojq.TermTypeIdentity, SuffixList: slices.Insert(term.SuffixList, 0, &gojq.Suffix{Index: term.Index})}
	}
	for i := 0; i < len(term.SuffixList); i++ {
		if isComputed(term.SuffixList[i].Index) {
			before := *term
			before.SuffixList = term.SuffixList[:i]
			*term = gojq.Term{Type: gojq.TermTypeQuery, Query: pipeOf(&gojq.Query{Term: &before}, callOf("_indexable")), SuffixList: term.SuffixList[i:]}
			i = 0
		}
	}
}

// correctIteration turns each "TERM[]" into "(TERM | _each)".
func correctIteration(term *gojq.Term) {
	for {
		i := slices.IndexFunc(term.SuffixList, func(s *gojq.Suffix) bool { return s.Iter })
		if i < 0 {
			return
		}
		before := *term
		before.SuffixList = term.SuffixList[:i]
		after := term.SuffixList[i+1:]
		each := callOf("_each")
		if len(after) > 0 && after[0].Optional {
			each.Term.SuffixList = after[:1]
			after = after[1:]
		}
		*term = gojq.Term{Type: gojq.TermTypeQuery, Query: pipeOf(&gojq.Query{Term: &before}, each), SuffixList: after}
	}
}
