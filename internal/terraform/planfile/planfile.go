// Package planfile reads a saved plan as "terraform show -json" prints it: the values
// that each change touches, and which of them are sensitive.
package planfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Plan holds secrets in clear.
type Plan struct {
	Changes, Drift, Outputs Changes
}

// Changes is one list of a plan's changes.
type Changes []Change

// Change is the change of one object or output.
type Change struct {
	// Address is an output's name.
	Address string
	Values  valueChange `json:"change"`
}

// Parse reads the output of show.
func Parse(data []byte) (*Plan, error) {
	var shown struct {
		Changes Changes                `json:"resource_changes"`
		Drift   Changes                `json:"resource_drift"`
		Outputs map[string]valueChange `json:"output_changes"`
	}
	if err := decode(data, &shown); err != nil {
		return nil, fmt.Errorf("reading the output of show: %w", err)
	}
	plan := &Plan{Changes: shown.Changes, Drift: shown.Drift}
	for name, values := range shown.Outputs {
		plan.Outputs = append(plan.Outputs, Change{name, values})
	}
	return plan, nil
}

func decode[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Sensitive returns the values that are marked, before or after a change.
func (changes Changes) Sensitive() (values []string) {
	for _, c := range changes {
		values = append(values, c.Values.sensitiveLeaves()...)
	}
	return values
}

// SensitiveIn returns the values that a later state has where the plan has marks. They
// were not known when it was made, and an older Terraform marks few of them in a state.
func (changes Changes) SensitiveIn(state *statefile.State) (values []string) {
	marks := map[string]any{}
	for _, c := range changes {
		if !c.deletes() {
			marks[c.Address] = c.Values.AfterSensitive
		}
	}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			var attributes any
			if mark := marks[resource.Address(instance)]; anyMarked(mark) && decode(instance.Attributes, &attributes) == nil {
				values = append(values, markedLeaves(attributes, mark)...)
			}
		}
	}
	return values
}

func (c Change) deletes() bool { return slices.Equal(c.Values.Actions, []string{"delete"}) }

// Find gives the attributes of each change once. An address stands more than once when
// it has deposed objects to delete.
type Find func(address string, deletes bool) []Attribute

// Finder returns a Find. spell turns an address
// into the form that it will be asked for in.
func (changes Changes) Finder(spell func(string) string) Find {
	return changes.finder(spell, nil)
}

// ListFinder is like Finder, but a list that holds no secret is one attribute, so that a
// new item does not show as a change of each later one.
func (changes Changes) ListFinder(redactor redact.Redactor) Find {
	return changes.finder(func(address string) string { return address }, &redactor)
}

func (changes Changes) finder(spell func(string) string, inLists *redact.Redactor) Find {
	type key struct {
		address string
		deletes bool
	}
	pending := map[key][]valueChange{}
	for _, c := range changes {
		k := key{spell(c.Address), c.deletes()}
		pending[k] = append(pending[k], c.Values)
	}
	return func(address string, deletes bool) []Attribute {
		k := key{address, deletes}
		if len(pending[k]) == 0 {
			return []Attribute{}
		}
		next := pending[k][0]
		pending[k] = pending[k][1:]
		return attributesOf(next, inLists)
	}
}
