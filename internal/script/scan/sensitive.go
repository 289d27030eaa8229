package scan

import (
	"github.com/zclconf/go-cty/cty"
)

// SensitiveValues returns the texts and numbers in the sensitive and ephemeral
// variables of every module, as far as they are known before anything runs.
func SensitiveValues(request Request) (values []string) {
	s := scanner{Request: request, scopes: map[string]*scope{}}
	for _, module := range request.Modules {
		scope := s.newScope(module)
		for name, variable := range module.Variables {
			if !variable.Sensitive && !variable.Ephemeral {
				continue
			}
			for _, part := range cty.DeepValues(scope.lookup("var", name)) {
				if text, known := asText(part); known && text != "" && part.Type() != cty.Bool {
					values = append(values, text)
				}
			}
		}
	}
	return values
}
