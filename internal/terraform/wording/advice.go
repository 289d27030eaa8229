package wording

import "regexp"

var setVariable = regexp.MustCompile(`Use\s+a\s+-var\s+or\s+-var-file\s+command\s+line\s+argument`)

// Advise replaces advice about Terraform's command line, which a user of tfsafe does not have.
func Advise(text string) string {
	return setVariable.ReplaceAllString(text, "Use Vars (--var or --var-file)")
}
