package tfconfig

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// Lifecycle is what a resource's lifecycle block means for the object's entry in a state.
type Lifecycle struct {
	// CreateBeforeDestroy is also set if a resource that builds on this one has it, as in Terraform.
	CreateBeforeDestroy bool
	// Triggers is set if a replace_triggered_by names the resource.
	Triggers bool
	// TriggeredBy lists the resources, in the same module, that its own replace_triggered_by names.
	TriggeredBy []string
	// AfterCreate and AfterUpdate list the actions that follow those steps.
	AfterCreate, AfterUpdate []string
	// Unknown is set if the block has anything else that a state may keep, such as destroy = false.
	Unknown bool
}

// knownLifecycle lists what is read here, or leaves no trace in an object's entry.
var knownLifecycle = &hcl.BodySchema{
	Attributes: []hcl.AttributeSchema{
		{Name: "create_before_destroy"}, {Name: "replace_triggered_by"}, {Name: "prevent_destroy"}, {Name: "ignore_changes"}, {Name: "enabled"},
	},
	Blocks: []hcl.BlockHeaderSchema{{Type: "action_trigger"}, {Type: "precondition"}, {Type: "postcondition"}},
}

// read takes in a lifecycle block.
func (l *Lifecycle) read(body hcl.Body) {
	_, unknown := body.Content(knownLifecycle)
	l.Unknown = l.Unknown || unknown.HasErrors()
	if flag := Attribute(body, "create_before_destroy"); flag != nil {
		text, _ := Text(flag)
		isSet, err := strconv.ParseBool(text)
		l.CreateBeforeDestroy = isSet
		l.Unknown = l.Unknown || err != nil
	}
	for _, block := range Blocks(body, "action_trigger") {
		events := listed(block.Body, "events", 1)
		actions := listed(block.Body, "actions", 3)
		if slices.Contains(events, "after_create") {
			l.AfterCreate = append(l.AfterCreate, actions...)
		}
		if slices.Contains(events, "after_update") {
			l.AfterUpdate = append(l.AfterUpdate, actions...)
		}
	}
	l.TriggeredBy = append(l.TriggeredBy, listed(body, "replace_triggered_by", 2)...)
}

// listed returns the references in an argument that is a list, each cut to at most so many names.
func listed(body hcl.Body, argument string, length int) (references []string) {
	list := Attribute(body, argument)
	if list == nil {
		return nil
	}
	items, _ := hcl.ExprList(list)
	for _, item := range items {
		names := reference(item)
		references = append(references, strings.Join(names[:min(length, len(names))], "."))
	}
	return references
}
