package exec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// snippet is the source that a diagnostic is about.
type snippet struct {
	// Context is the header of its block.
	Context, Code string
	Values        []struct{ Traversal, Statement string }
}

var (
	word           = regexp.MustCompile(`[A-Za-z_][\w-]*`)
	configuration  = regexp.MustCompile(`\.(tf|tofu)$`)
	holdsNoDefault = regexp.MustCompile(`^\s*(variable "[\w-]+" \{\s*$|condition\s*=)`)
)

// quote leaves out what may be secret by its place or its name. A line of JSON can be a whole file.
func (s snippet) quote(d *Diagnostic) {
	inVariable := strings.HasPrefix(s.Context, "variable ") || strings.HasPrefix(strings.TrimSpace(s.Code), "variable ")
	if configuration.MatchString(d.File) && !namesASecret(s.Code) && (!inVariable || holdsNoDefault.MatchString(s.Code)) {
		d.Code = strings.TrimSpace(s.Code)
	}
	for _, value := range s.Values {
		if d.References = append(d.References, value.Traversal); !namesASecret(value.Traversal) {
			d.Values = append(d.Values, value.Traversal+" "+value.Statement)
		}
	}
	if name := wording.VariableName(s.Code); name != "" && d.means(wording.BadVariable) && !slices.Contains(d.References, "var."+name) {
		d.References = append(d.References, "var."+name)
	}
}

func namesASecret(code string) bool {
	return slices.ContainsFunc(word.FindAllString(code, -1), func(name string) bool {
		return redact.IsSecretName(name) || strings.Contains(name, "sensitive")
	})
}
