package planfile

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/redact"
)

// Hider takes the secrets out of the whole output of show. It leaves out the parts that
// tfsafe does not know, since it cannot tell what is sensitive in them, and keeps the shape of the others.
type Hider struct {
	Redactor redact.Redactor
	// SecretVariable says which of the root module's variables to hide.
	SecretVariable func(name string) bool
}

// Hide returns the plan with "(sensitive)" in place of each secret.
func (h Hider) Hide(data []byte) ([]byte, error) {
	var plan map[string]any
	if err := decode(data, &plan); err != nil {
		return nil, err
	}
	planShape().removeUnknown(plan, "")
	variables, _ := plan["variables"].(map[string]any)
	for name := range variables {
		if h.SecretVariable(name) {
			variables[name] = map[string]any{"value": redact.Mask}
		}
	}
	dropOwn(plan)
	hidden := h.object(maps.Clone(plan))
	for _, key := range []string{"format_version", "terraform_version", "timestamp"} { // which a short secret would garble
		if plan[key] != nil {
			hidden[key] = plan[key]
		}
	}
	return json.Marshal(hidden)
}

// format walks Terraform's own structure, down to where a module's values begin.
func (h Hider) format(node any) any {
	switch v := node.(type) {
	case []any:
		for i := range v {
			v[i] = h.format(v[i])
		}
		return v
	case map[string]any:
		return h.object(v)
	case string:
		return h.Redactor.Text(v)
	default:
		return h.value(valueChange{After: v}, nil).After
	}
}

func (h Hider) object(object map[string]any) map[string]any {
	done := map[string]bool{}
	hide := func(before, after string, c valueChange) {
		c = h.value(c, c.sensitiveLeaves())
		for key, value := range map[string]any{before: c.Before, after: c.After} {
			if _, present := object[key]; present {
				object[key], done[key] = value, true
			}
		}
	}
	switch isChange := object["actions"] != nil; {
	case isChange:
		hide("before", "after", valueChange{
			Before: object["before"], After: object["after"], BeforeSensitive: object["before_sensitive"], AfterSensitive: object["after_sensitive"],
		})
	case object["sensitive_values"] != nil:
		hide("", "values", valueChange{After: object["values"], AfterSensitive: object["sensitive_values"]})
	case object["config_sensitive"] != nil: // an action
		hide("", "config_values", valueChange{After: object["config_values"], AfterSensitive: object["config_sensitive"]})
	case object["sensitive"] == true: // an output, or a variable's declaration
		for _, key := range []string{"value", "default", "expression"} {
			hide("", key, valueChange{After: object[key], AfterSensitive: true})
		}
	}
	hidden := make(map[string]any, len(object))
	for key, value := range object {
		if !done[key] {
			value = h.format(value)
		}
		hidden[h.Redactor.Text(key)] = value
	}
	return hidden
}

// value hides both sides wherever either is marked, or holds a secret or one of own.
func (h Hider) value(c valueChange, own []string) valueChange {
	steps := c.steps()
	if c.BeforeSensitive == true || c.AfterSensitive == true || len(steps) == 0 {
		secret := slices.ContainsFunc(redact.Leaves([]any{c.Before, c.After}), func(leaf string) bool { return slices.Contains(own, leaf) || h.Redactor.Holds(leaf) })
		for _, side := range []*any{&c.Before, &c.After} {
			if *side != nil && (secret || anyMarked(c.BeforeSensitive) || anyMarked(c.AfterSensitive)) {
				*side = redact.Mask
			}
		}
		return c
	}
	for _, step := range steps {
		part := h.value(c.at(step), own)
		h.set(c.Before, step, part.Before)
		h.set(c.After, step, part.After)
	}
	return c
}

// set changes only what is there.
func (h Hider) set(container, step, value any) {
	key, _ := step.(string)
	index, _ := step.(int)
	switch v := container.(type) {
	case map[string]any:
		if _, present := v[key]; present {
			delete(v, key)
			v[h.Redactor.Text(key)] = value
		}
	case []any:
		if index < len(v) {
			v[index] = value
		}
	}
}
