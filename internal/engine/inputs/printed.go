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
	// amongPlainValues is set if its file also has other values, so that no command has printed that file.
	amongPlainValues bool
}

// errNoOutputs is for a file that should have brought a stack's outputs. To go on without them would
// give the variables their defaults, with which a deploy may delete objects.
var errNoOutputs = errors.New("it has no outputs to give")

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
		return &printedOutput{fields: fields, certain: certain}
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
	exists, hasExists := values["exists"].(bool)
	isWhole := hasOutputs && hasExists && values["resources"] != nil
	switch {
	case isWhole && !exists && len(printed) == 0:
		return nil, false, fault.Invalid.Errorf("the file of variables %s shows a stack whose state is empty or missing, so %w: "+
			"check that stack's ID and backend, and deploy it first, or give the variables in place of this file", file, errNoOutputs)
	case isWhole, hasOutputs && len(values) == 1 && len(printed) > 0:
		return printed, true, nil
	default:
		return values, false, nil
	}
}

// markPrinted notes which variables of a file in JSON look like outputs.
func markPrinted(variables map[string]variable, isReport bool) {
	hasPlainValues := false
	for name, v := range variables {
		v.output = asPrintedOutput(v.value, isReport)
		hasPlainValues = hasPlainValues || v.output == nil
		variables[name] = v
	}
	for _, v := range variables {
		if v.output != nil {
			v.output.amongPlainValues = hasPlainValues
		}
	}
}

// valueFor leaves the printed form to a variable whose type takes only that. It refuses to guess
// where the type takes both, and there is a sign that the printed form may be meant.
func (o *printedOutput) valueFor(declared *tfconfig.Variable, secrets *Secrets) (any, error) {
	value, shown := o.fields["value"]
	isSensitive := o.fields["sensitive"] == true
	if isSensitive {
		secrets.addOutput(value)
	}
	mayBeObject := !o.certain && declared.Accepts(o.fields)
	switch {
	case mayBeObject && (declared.HasAttribute("sensitive") || shown && !declared.Accepts(value)):
		return o.fields, nil
	case mayBeObject && shown && (o.amongPlainValues || declared.HasAttribute("value")):
		return nil, errors.New(`its file has what may be a printed output, or an object with the keys "sensitive" and "value": ` +
			"give an output in the file that tfsafe show --json prints, and an object in a file in HCL")
	case shown:
		return value, nil
	case isSensitive:
		return nil, errors.New("its file has a sensitive output whose value is hidden: make that file with --show-sensitive, and keep it private")
	default:
		return nil, errors.New("its file has an output without a value: deploy the stack that gives it, and make that file again")
	}
}
