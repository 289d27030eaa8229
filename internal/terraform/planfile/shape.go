package planfile

import (
	"slices"
	"strings"
)

// shape lists the fields that tfsafe knows of an object in the output of show, or of each object
// in a list. A field whose shape is nil is known with all that is in it.
type shape map[string]shape

// anyName stands for the keys of an object that a module chooses, such as the names of outputs.
const anyName = "*"

func fields(names string, nested shape) shape {
	known := shape{}
	for name := range strings.FieldsSeq(names) {
		known[name] = nested[name]
	}
	return known
}

// planShape takes the configuration as a whole, since it only repeats the module's files.
func planShape() shape {
	change := fields("actions before after after_unknown before_sensitive after_sensitive replace_paths "+
		"importing generated_config before_identity after_identity", nil)
	resourceChange := fields("address previous_address module_address mode type name index index_unknown "+
		"provider_name deposed change action_reason", shape{"change": change})
	invocation := fields("address type name provider_name config_values config_sensitive config_unknown "+
		"lifecycle_action_trigger invoke_action_trigger", nil)
	resource := fields("address mode type name index provider_name schema_version values sensitive_values "+
		"depends_on tainted deposed_key identity identity_schema_version", nil)
	module := shape{"address": nil, "resources": resource}
	module["child_modules"] = module
	values := shape{"root_module": module, "outputs": {anyName: fields("sensitive type value deprecated", nil)}}
	return fields("format_version terraform_version timestamp applyable complete errored variables configuration "+
		"planned_values prior_state resource_changes resource_drift output_changes action_invocations relevant_attributes checks",
		shape{
			"variables":          {anyName: {"value": nil}},
			"planned_values":     values,
			"prior_state":        fields("format_version terraform_version values checks", shape{"values": values}),
			"resource_changes":   resourceChange,
			"resource_drift":     resourceChange,
			"output_changes":     {anyName: change},
			"action_invocations": invocation,
		})
}

// removeUnknown deletes the fields that the shape lacks, and returns a line for each. An object
// in a list goes by its address, so that no line depends on the order of such a list.
func (s shape) removeUnknown(node any, path string) (removed []string) {
	if s == nil {
		return nil
	}
	if list, isList := node.([]any); isList {
		for _, item := range list {
			address, _ := child(item, "address").(string)
			removed = append(removed, s.removeUnknown(item, extend(path, address))...)
		}
		return removed
	}
	object, _ := node.(map[string]any)
	for name, value := range object {
		inner, known := s[name]
		if !known {
			inner, known = s[anyName]
		}
		if known {
			removed = append(removed, inner.removeUnknown(value, extend(path, name))...)
			continue
		}
		removed = append(removed, linesOf(extend(path, name), value)...)
		delete(object, name)
	}
	return removed
}

// linesOf gives each object of a list its own line, since Terraform lists many kinds of them
// in the order in which it happened to plan them.
func linesOf(path string, value any) (lines []string) {
	items, _ := value.([]any)
	if len(items) == 0 || slices.ContainsFunc(items, isNoObject) {
		return []string{path + " = " + encode(value)}
	}
	for _, item := range items {
		lines = append(lines, path+"[] = "+encode(item))
	}
	return lines
}

func isNoObject(value any) bool {
	_, isObject := value.(map[string]any)
	return !isObject
}
