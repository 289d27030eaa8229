package scan

import "github.com/hashicorp/hcl/v2"

// UnknownText stands for the part of a text that is known only as Terraform runs.
const UnknownText = unknown

// Evaluator tells what one module's expressions are before anything runs.
type Evaluator struct{ scope *scope }

// Evaluators returns one for each of the request's modules, in their order.
func Evaluators(request Request) (evaluators []Evaluator) {
	s := &scanner{Request: request, scopes: map[string]*scope{}}
	for _, module := range request.Modules {
		evaluators = append(evaluators, Evaluator{s.newScope(module)})
	}
	return evaluators
}

// Text evaluates as much of a string as it can. It is empty for a nil expression.
func (e Evaluator) Text(expr hcl.Expression) string { return e.scope.text(expr, 0) }

// Texts is like Text for each element of a list.
func (e Evaluator) Texts(expr hcl.Expression) []string { return e.scope.words(expr, 0) }
