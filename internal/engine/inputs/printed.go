package inputs

import (
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// typeWords are those that the type of a printed output is, or begins with.
var typeWords = []any{"string", "number", "bool", "dynamic", "list", "set", "map", "tuple", "object"}

// printedOutput is an output as tfsafe show --json and terraform output -json print it.
type printedOutput struct {
	fields map[string]any
	// certain is set if it is part of a whole report, and so cannot be an object that only looks like an output.
	certain bool
}

// asPrintedOutput returns nil for any other value.
func asPrintedOutput(value any, certain bool) *printedOutput {
	fields, _ := value.(map[string]any)
	if _, flagged := fields["sensitive"].(bool); !flagged {
		return nil
	}
	for key := range fields {
		if !slices.Contains([]string{"type", "value", "sensitive", "presence", "deprecated"}, key) {
			return nil
		}
	}
	word := fields["type"]
	if list, isList := word.([]any); isList && len(list) > 0 {
		word = list[0]
	}
	text, _ := word.(string)
	if certain || fields["presence"] != nil || slices.Contains(typeWords, any(text)) {
		return &printedOutput{fields, certain}
	}
	return nil
}

// outputsOfReport returns the outputs if a file is what a command prints with --json, and else its values as they are.
func outputsOfReport(file string, values map[string]any) (_ map[string]any, isReport bool, err error) {
	failure, _ := values["error"].(map[string]any)
	if failure["reason"] != nil && failure["message"] != nil && failure["terminal"] != nil {
		return nil, false, fault.Invalid.Errorf("%s is the report of a command that failed, and has no outputs: run that command again", file)
	}
	printed, hasOutputs := values["outputs"].(map[string]any)
	for _, output := range printed {
		hasOutputs = hasOutputs && asPrintedOutput(output, true) != nil
	}
	_, hasExists := values["exists"].(bool)
	if hasOutputs && (hasExists && values["resources"] != nil || len(values) == 1 && len(printed) > 0) {
		return printed, true, nil
	}
	return values, false, nil
}

// valueFor leaves the printed form to a variable whose type asks for just that.
func (o *printedOutput) valueFor(declared *tfconfig.Variable, secrets *Secrets) (any, error) {
	value, shown := o.fields["value"]
	isSensitive := o.fields["sensitive"] == true
	if isSensitive {
		secrets.addOutput(value)
	}
	switch {
	case !o.certain && (declared.HasAttribute("value") || declared.HasAttribute("sensitive")):
		return o.fields, nil
	case shown:
		return value, nil
	case isSensitive:
		return nil, errors.New("its file has a sensitive output whose value is hidden: make that file with --show-sensitive, and keep it private")
	default:
		return nil, errors.New("its file has an output without a value: deploy the stack that gives it, and make that file again")
	}
}
