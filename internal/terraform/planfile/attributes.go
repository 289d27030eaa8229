package planfile

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
)

// Unknown stands for a value that only the apply will tell.
const Unknown = "(known after apply)"

var (
	listIndex = regexp.MustCompile(`\[\d+\]`)
	quotedKey = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// Hide hides both sides of an attribute if either holds a secret: the old value of a password is
// the live one until the plan is applied.
func Hide(a exec.Attribute, redactor redact.Redactor) exec.Attribute {
	// Hiding the index of a list, which anybody can count, would tell a secret that is that number.
	a.Path = redactor.Text(a.Path, listIndex.FindAllString(quotedKey.ReplaceAllString(a.Path, ""), -1)...)
	if !holdsSecret(a.Before, redactor) && !holdsSecret(a.After, redactor) {
		return a
	}
	for _, side := range []*string{&a.Before, &a.After} {
		if *side != "" && *side != Unknown {
			*side = redact.Mask
		}
	}
	return a
}

func holdsSecret(value string, redactor redact.Redactor) bool {
	return value == redact.Mask || value != Unknown && redactor.Holds(value)
}

// Replaced returns the old values that a secret takes the place of. They are secrets
// too, wherever else they stand.
func Replaced(a exec.Attribute, redactor redact.Redactor) []string {
	var before any
	if !holdsSecret(a.After, redactor) || decode([]byte(a.Before), &before) != nil {
		return nil
	}
	return redact.Likely(redact.Leaves(before)...)
}

func attributesOf(c valueChange, inLists *redact.Redactor) []exec.Attribute {
	d := differ{inLists: inLists, hidden: map[string]bool{}, attributes: []exec.Attribute{}}
	for _, leaf := range c.sensitiveLeaves() {
		d.hidden[leaf] = true
	}
	for _, steps := range c.ReplacePaths {
		d.forcing = append(d.forcing, pathOf(steps))
	}
	d.walk("", c)
	return d.attributes
}

type differ struct {
	// hidden holds this object's sensitive values, however short. Resources copy them to
	// attributes that are not marked.
	hidden map[string]bool
	// inLists, if set, finds the secrets in lists. Those without any are kept whole.
	inLists    *redact.Redactor
	forcing    []string
	attributes []exec.Attribute
}

func (d *differ) walk(path string, c valueChange) {
	if d.keepsWhole(c) {
		c.After, c.Unknown = withUnknowns(c), nil
	} else if steps := c.steps(); len(steps) > 0 && c.BeforeSensitive != true && c.AfterSensitive != true && c.Unknown != true {
		for _, step := range steps {
			d.walk(extend(path, step), c.at(step))
		}
		return
	}
	if reflect.DeepEqual(c.Before, c.After) && !anyMarked(c.Unknown) {
		return
	}
	marked := anyMarked(c.BeforeSensitive) || anyMarked(c.AfterSensitive)
	attribute := exec.Attribute{
		Path: path, Before: d.render(c.Before, marked), After: d.render(c.After, marked),
		ForcesReplacement: slices.ContainsFunc(d.forcing, func(forcing string) bool {
			return within(path, forcing) || within(forcing, path)
		}),
	}
	if anyMarked(c.Unknown) {
		attribute.After = Unknown
	}
	d.attributes = append(d.attributes, attribute)
}

func (d *differ) keepsWhole(c valueChange) bool {
	before, wasList := c.Before.([]any)
	after, isList := c.After.([]any)
	if d.inLists == nil || !wasList || !isList || max(len(before), len(after)) < 2 || anyMarked(c.BeforeSensitive) || anyMarked(c.AfterSensitive) {
		return false
	}
	both := d.render([]any{before, after}, false)
	return both != redact.Mask && !d.inLists.Holds(both)
}

// withUnknowns returns the new value, with Unknown for each part that is.
func withUnknowns(c valueChange) any {
	if c.Unknown == true {
		return Unknown
	}
	object, list := map[string]any{}, []any{}
	for _, step := range (valueChange{After: c.After, Unknown: c.Unknown}).steps() {
		if key, isKey := step.(string); isKey {
			object[key] = withUnknowns(c.at(step))
		} else {
			list = append(list, withUnknowns(c.at(step)))
		}
	}
	switch {
	case len(object) > 0:
		return object
	case len(list) > 0:
		return list
	default:
		return c.After
	}
}

func (d *differ) render(value any, marked bool) string {
	if value == nil {
		return ""
	}
	if marked || slices.ContainsFunc(redact.Leaves(value), func(leaf string) bool { return d.hidden[leaf] }) {
		return redact.Mask
	}
	return encode(value)
}
