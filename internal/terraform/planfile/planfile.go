// Package planfile reads a saved plan as "terraform show -json" prints it: the values
// that each change touches, and which of them are sensitive.
package planfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Values are those of a plan's objects and outputs, before and after each change, and the
// arguments of its actions. They hold secrets in clear. The zero value has none.
type Values struct {
	resources, drift, outputs, actions []addressed
	rest                               []string
	// prior is the state that the plan starts from, with what its data sources have read.
	prior any
}

// addressed holds the values of one object, or of the output that has Address as its name.
type addressed struct {
	Address string
	Values  valueChange `json:"change"`
}

// ParseValues reads the output of show.
func ParseValues(data []byte) (*Values, error) {
	var shown struct {
		Resources []addressed            `json:"resource_changes"`
		Drift     []addressed            `json:"resource_drift"`
		Outputs   map[string]valueChange `json:"output_changes"`
		Actions   []invocation           `json:"action_invocations"`
	}
	var whole any
	if err := cmp.Or(decode(data, &shown), decode(data, &whole)); err != nil {
		return nil, fmt.Errorf("reading the output of show: %w", err)
	}
	values := &Values{resources: shown.Resources, drift: shown.Drift, actions: asChanges(shown.Actions)}
	for name, change := range shown.Outputs {
		values.outputs = append(values.outputs, addressed{name, change})
	}
	values.prior = child(child(child(whole, "prior_state"), "values"), "root_module")
	values.rest = planShape().removeUnknown(whole, "")
	for _, action := range shown.Actions {
		values.rest = append(values.rest, "invoke "+action.trigger())
	}
	for _, resource := range shown.Resources {
		if resource.Values.Importing != nil {
			values.rest = append(values.rest, "import "+encode([]any{resource.Address, resource.Values.Importing}))
		}
	}
	return values, nil
}

// Rest returns what the plan says beyond the attributes of its changes, as lines in no order: what
// triggers each action, which object each import takes, and every part that tfsafe does not know.
func (v *Values) Rest() []string { return slices.Clone(v.rest) }

// Addresses returns those of all the objects that the plan has, also where it changes nothing.
func (v *Values) Addresses() map[string]bool {
	addresses := map[string]bool{}
	for _, resource := range v.resources {
		addresses[resource.Address] = true
	}
	return addresses
}

// Instances returns the addresses of all that the plan knows of. The data sources that it has
// read are only in the state that it starts from.
func (v *Values) Instances() []string {
	return slices.AppendSeq(addressesInModule(v.prior), maps.Keys(v.Addresses()))
}

func addressesInModule(module any) (addresses []string) {
	resources, _ := child(module, "resources").([]any)
	for _, resource := range resources {
		address, _ := child(resource, "address").(string)
		addresses = append(addresses, address)
	}
	children, _ := child(module, "child_modules").([]any)
	for _, inner := range children {
		addresses = append(addresses, addressesInModule(inner)...)
	}
	return addresses
}

// encode writes a value that came from JSON as Terraform's users would.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSpace(text.String())
}

func decode[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Sensitive returns the values that are marked, before or after a change. Of the outputs it
// reads those that isSecretOutput names.
func (v *Values) Sensitive(isSecretOutput func(name string) bool) (values []string) {
	outputs := slices.DeleteFunc(slices.Clone(v.outputs), func(output addressed) bool { return !isSecretOutput(output.Address) })
	for _, c := range slices.Concat(v.resources, v.drift, v.actions, outputs) {
		values = append(values, c.Values.sensitiveLeaves()...)
	}
	return values
}

// SensitiveAt returns the marked values of one object's change.
func (v *Values) SensitiveAt(address string) (values []string) {
	for _, c := range v.resources {
		if c.Address == address {
			values = append(values, c.Values.sensitiveLeaves()...)
		}
	}
	return values
}

// SensitiveRead returns the marked values that the plan has read at the chosen addresses, even if it has failed.
func (v *Values) SensitiveRead(chosen func(address string) bool) []string {
	return sensitiveInModule(v.prior, chosen)
}

func sensitiveInModule(module any, chosen func(address string) bool) (values []string) {
	resources, _ := child(module, "resources").([]any)
	for _, resource := range resources {
		if address, _ := child(resource, "address").(string); chosen(address) {
			values = append(values, markedLeaves(child(resource, "values"), child(resource, "sensitive_values"))...)
		}
	}
	children, _ := child(module, "child_modules").([]any)
	for _, inner := range children {
		values = append(values, sensitiveInModule(inner, chosen)...)
	}
	return values
}

// SensitiveIn returns the values that a later state has where the plan has marks. They
// were not known when it was made, and an older Terraform marks few of them in a state.
func (v *Values) SensitiveIn(state *statefile.State) (values []string) {
	marks := map[string]any{}
	for _, c := range v.resources {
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

func (a addressed) deletes() bool { return slices.Equal(a.Values.Actions, []string{"delete"}) }

// Text returns the planned value of a resource's attribute, or "" if that is no known string.
func (v *Values) Text(address, attribute string) string {
	for _, resource := range v.resources {
		if resource.Address == address && !resource.deletes() {
			text, _ := resource.Values.at(attribute).After.(string)
			return text
		}
	}
	return ""
}

// Attach returns a copy of the plan in which each change has its attributes. Only the values
// that Terraform marks are hidden in them: see [Hide].
func (v *Values) Attach(plan exec.Plan) exec.Plan { return v.attach(plan, nil) }

// AttachWholeLists is like Attach, but a list that holds no secret is one attribute, so that a
// new item does not show as a change of each later one.
func (v *Values) AttachWholeLists(plan exec.Plan, secrets redact.Redactor) exec.Plan {
	return v.attach(plan, &secrets)
}

func (v *Values) attach(plan exec.Plan, inLists *redact.Redactor) exec.Plan {
	plan.Changes = withAttributes(plan.Changes, slices.Concat(v.resources, v.actions), inLists)
	plan.Drift = withAttributes(plan.Drift, v.drift, inLists)
	plan.Outputs = withAttributes(plan.Outputs, v.outputs, inLists)
	return plan
}

func withAttributes(changes []exec.Change, values []addressed, inLists *redact.Redactor) []exec.Change {
	// An address stands more than once when it has deposed objects to delete, or is an action's.
	type key struct {
		address string
		deletes bool
	}
	unused := map[key][]valueChange{}
	for _, value := range values {
		k := key{value.Address, value.deletes()}
		unused[k] = append(unused[k], value.Values)
	}
	changes = slices.Clone(changes)
	for i, change := range changes {
		changes[i].Attributes = []exec.Attribute{}
		k := key{change.Address, change.Action == exec.Delete}
		if len(unused[k]) > 0 {
			changes[i].Attributes = attributesOf(unused[k][0], inLists)
			unused[k] = unused[k][1:]
		}
	}
	return changes
}
