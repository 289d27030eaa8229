package scan

import (
	"github.com/zclconf/go-cty/cty"
)

// SensitiveValues returns the texts and numbers in the chosen sensitive and ephemeral
// variables of any module, as far as they are known before anything runs.
func SensitiveValues(request Request, chosen func(module, name string) bool) (values []string) {
	s := scanner{Request: request, scopes: map[string]*scope{}}
	for _, module := range request.Modules {
		scope := s.newScope(module)
		for name, variable := range module.Variables {
			if !variable.Secret() || !chosen(module.Key, name) {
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
