package exec

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
)

const unknownText = "(known after apply)"

// Attribute is one value that a change touches.
type Attribute struct {
	// Path leads to the value, as in `tags["team"]` or `rule[0].port`. It is
	// empty for the whole of an output.
	Path string
	// Before and After are exact JSON, "(sensitive)", "(known after apply)", or
	// empty where there is no value.
	Before, After     string
	ForcesReplacement bool
}

// valueChange is a change in the output of show. Its marks mirror the shape of
// the values, with true at each place that they apply to.
type valueChange struct {
	Actions         []Action
	Before, After   any
	Unknown         any     `json:"after_unknown"`
	BeforeSensitive any     `json:"before_sensitive"`
	AfterSensitive  any     `json:"after_sensitive"`
	ReplacePaths    [][]any `json:"replace_paths"`
}

type resourceChange struct {
	Address string
	Change  valueChange
}

// Diff fills in the Attributes of the saved plan's changes. It costs about as much
// as a plan, since Terraform starts the providers.
func (w *Workdir) Diff(ctx context.Context, plan *Plan) error {
	stdout, err := w.run(ctx, command{name: "show", args: w.moduleArgs([]string{"show"}, "-json", w.planFile())})
	if err != nil {
		return err
	}
	var shown struct {
		Changes []resourceChange       `json:"resource_changes"`
		Drift   []resourceChange       `json:"resource_drift"`
		Outputs map[string]valueChange `json:"output_changes"`
	}
	decoder := json.NewDecoder(bytes.NewReader(stdout))
	decoder.UseNumber()
	if err := decoder.Decode(&shown); err != nil {
		return fmt.Errorf("reading the output of show: %w", err)
	}
	var outputs []resourceChange
	for name, change := range shown.Outputs {
		outputs = append(outputs, resourceChange{name, change})
	}
	// Resources copy sensitive values to attributes that are not marked.
	secrets := slices.Concat(w.config.Secrets, w.config.Sensitive)
	for _, c := range slices.Concat(shown.Changes, shown.Drift) {
		secrets = append(secrets, redact.Likely(c.Change.sensitiveLeaves()...)...)
	}
	redactor := redact.New(secrets)
	w.describe(plan.Changes, shown.Changes, redactor)
	w.describe(plan.Drift, shown.Drift, redactor)
	w.describe(plan.Outputs, outputs, redactor)
	return nil
}

func (w *Workdir) describe(changes []Change, shown []resourceChange, redactor redact.Redactor) {
	// An address stands more than once when it has deposed objects to delete.
	type key struct {
		address string
		deletes bool
	}
	pending := map[key][]valueChange{}
	for _, c := range shown {
		k := key{w.keys.Address(c.Address), slices.Equal(c.Change.Actions, []Action{Delete})}
		pending[k] = append(pending[k], c.Change)
	}
	for i, change := range changes {
		d := differ{redactor: redactor, attributes: []Attribute{}}
		if k := (key{change.Address, change.Action == Delete}); len(pending[k]) > 0 {
			c := pending[k][0]
			pending[k] = pending[k][1:]
			d.hidden = c.sensitiveLeaves()
			for _, steps := range c.ReplacePaths {
				d.forcing = append(d.forcing, pathOf(steps))
			}
			d.walk("", c)
		}
		changes[i].Attributes = d.attributes
	}
}

type differ struct {
	redactor   redact.Redactor
	hidden     []string // this resource's sensitive values, however short
	forcing    []string
	attributes []Attribute
}

func (d *differ) walk(path string, c valueChange) {
	sensitive := c.BeforeSensitive == true || c.AfterSensitive == true
	if steps := c.steps(); len(steps) > 0 && !sensitive && c.Unknown != true {
		for _, step := range steps {
			d.walk(extend(path, step), c.at(step))
		}
		return
	}
	if reflect.DeepEqual(c.Before, c.After) && !anyMarked(c.Unknown) {
		return
	}
	attribute := Attribute{
		Path:   d.redactor.Text(path),
		Before: d.render(c.Before, sensitive || anyMarked(c.BeforeSensitive)),
		After:  d.render(c.After, sensitive || anyMarked(c.AfterSensitive)),
		ForcesReplacement: slices.ContainsFunc(d.forcing, func(forcing string) bool {
			return within(path, forcing) || within(forcing, path)
		}),
	}
	if anyMarked(c.Unknown) {
		attribute.After = unknownText
	}
	d.attributes = append(d.attributes, attribute)
}

func (d *differ) render(value any, sensitive bool) string {
	if value == nil {
		return ""
	}
	if sensitive || slices.ContainsFunc(redact.Leaves(value), func(leaf string) bool { return slices.Contains(d.hidden, leaf) }) {
		return redact.Mask
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	if rendered := strings.TrimSpace(text.String()); d.redactor.Text(rendered) == rendered {
		return rendered
	}
	return redact.Mask
}

// steps returns the keys or indexes to descend into: none if either side is a
// plain value, or if they are of different kinds.
func (c valueChange) steps() []any {
	keys, length := map[string]bool{}, 0
	for i, side := range []any{c.Before, c.After, c.Unknown} {
		switch v := side.(type) {
		case map[string]any:
			for key := range v {
				keys[key] = true
			}
		case []any:
			length = max(length, len(v))
		case nil:
		default:
			if isValue := i < 2; isValue {
				return nil
			}
		}
	}
	if length > 0 && len(keys) > 0 {
		return nil
	}
	var steps []any
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		steps = append(steps, key)
	}
	for index := range length {
		steps = append(steps, index)
	}
	return steps
}

func (c valueChange) at(step any) valueChange {
	return valueChange{
		Before: child(c.Before, step), After: child(c.After, step), Unknown: child(c.Unknown, step),
		BeforeSensitive: child(c.BeforeSensitive, step), AfterSensitive: child(c.AfterSensitive, step),
	}
}

func (c valueChange) sensitiveLeaves() []string {
	return append(markedLeaves(c.Before, c.BeforeSensitive), markedLeaves(c.After, c.AfterSensitive)...)
}

func markedLeaves(value, marks any) []string {
	if marks == true {
		return redact.Leaves(value)
	}
	var leaves []string
	for _, step := range (valueChange{Before: marks}).steps() {
		leaves = append(leaves, markedLeaves(child(value, step), child(marks, step))...)
	}
	return leaves
}

func anyMarked(marks any) bool {
	return marks == true || slices.ContainsFunc(valueChange{Before: marks}.steps(), func(step any) bool {
		return anyMarked(child(marks, step))
	})
}

func child(value, step any) any {
	switch v := value.(type) {
	case map[string]any:
		if key, ok := step.(string); ok {
			return v[key]
		}
	case []any:
		if index, ok := step.(int); ok && index < len(v) {
			return v[index]
		}
	}
	return nil
}

var identifier = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func extend(path string, step any) string {
	key, ok := step.(string)
	switch {
	case !ok:
		return fmt.Sprintf("%s[%v]", path, step)
	case !identifier.MatchString(key):
		return path + "[" + strconv.Quote(key) + "]"
	case path == "":
		return key
	default:
		return path + "." + key
	}
}

func pathOf(steps []any) (path string) {
	for _, step := range steps {
		path = extend(path, step)
	}
	return path
}

func within(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
