package watch

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// shape lists what a kind of block may hold.
type shape struct {
	labels    int
	arguments []string
	blocks    map[string]shape
	others    others
	// refusal is set for a kind that never qualifies, and says why.
	refusal string
}

// others says what a block may hold besides what its shape lists.
type others int

const (
	nothing others = iota
	// anyArgument is for a block in which the module chooses the names.
	anyArgument
	// anything is for a block that is passed on to a provider, a provisioner or a backend.
	anything
)

var (
	passedOn = shape{others: anything}
	reserved = shape{refusal: notListed}
	rule     = shape{arguments: []string{"condition", "error_message"}}

	lifecycle = shape{
		arguments: []string{"create_before_destroy", "destroy", "enabled", "ignore_changes", "prevent_destroy", "replace_triggered_by"},
		blocks: map[string]shape{
			"precondition": rule, "postcondition": rule,
			"action_trigger": {arguments: []string{"actions", "condition", "events", "on_failure"}},
		},
	}
	provisioner = shape{labels: 1, others: anything}
	resource    = shape{labels: 2, others: anything, blocks: map[string]shape{
		"lifecycle": lifecycle, "connection": passedOn, "provisioner": provisioner, "locals": reserved,
	}}
	dataSource = shape{labels: 2, others: anything, blocks: map[string]shape{"lifecycle": lifecycle, "locals": reserved}}

	topLevel = shape{blocks: map[string]shape{
		"terraform": {arguments: []string{"required_version"}, blocks: map[string]shape{
			"required_providers": {others: anyArgument},
			"provider_meta":      {labels: 1, others: anything},
			"backend":            {labels: 1, others: anything},
			"cloud":              passedOn,
			"encryption":         {refusal: "can ask for keys that only OpenTofu sees"},
		}},
		"language": {arguments: []string{"edition"}, blocks: map[string]shape{"compatible_with": {others: anyArgument}}},
		"provider": {labels: 1, others: anything, blocks: map[string]shape{"lifecycle": reserved, "locals": reserved}},
		"variable": {
			labels: 1, blocks: map[string]shape{"validation": rule},
			arguments: []string{"const", "default", "deprecated", "description", "ephemeral", "nullable", "sensitive", "type"},
		},
		"locals": {others: anyArgument},
		"output": {
			labels: 1, blocks: map[string]shape{"precondition": rule},
			arguments: []string{"depends_on", "deprecated", "description", "ephemeral", "sensitive", "type", "value"},
		},
		"module":    {labels: 1, others: anyArgument, blocks: map[string]shape{"lifecycle": lifecycle, "_": reserved}},
		"resource":  resource,
		"data":      dataSource,
		"ephemeral": {labels: 2, refusal: "is opened anew by every plan"},
		"action":    {labels: 2, arguments: []string{"count", "for_each", "provider"}, blocks: map[string]shape{"config": passedOn}},
		"check":     {labels: 1, blocks: map[string]shape{"data": dataSource, "assert": rule}},
		"moved":     {arguments: []string{"from", "to"}},
		"import":    {arguments: []string{"for_each", "id", "identity", "provider", "to"}},
		"removed": {arguments: []string{"from"}, blocks: map[string]shape{
			"lifecycle": lifecycle, "connection": passedOn, "provisioner": provisioner,
		}},
	}}
)

// builtinProvisioners are validated by Terraform itself. Any other is a plugin whose replies nobody sees.
var builtinProvisioners = []string{"file", "local-exec", "remote-exec"}

const notListed = "is not known to depend only on what tfsafe can compare"

func (s shape) schema() *hcl.BodySchema {
	schema := &hcl.BodySchema{}
	for _, name := range s.arguments {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	for _, name := range slices.Sorted(maps.Keys(s.blocks)) {
		schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: name, LabelNames: slices.Repeat([]string{"name"}, s.blocks[name].labels)})
	}
	return schema
}

// checkBody refuses a body that holds more than its shape allows.
func (r reader) checkBody(body hcl.Body, s shape) error {
	content, rest, diags := body.PartialContent(s.schema())
	if diags.HasErrors() {
		return r.refuse(body.MissingItemRange(), "a block in here %s", notListed)
	}
	if native, isNative := body.(*hclsyntax.Body); isNative && s.others != anything {
		for _, block := range native.Blocks {
			if _, listed := s.blocks[block.Type]; !listed {
				return r.refuse(block.TypeRange, "the %s block %s", block.Type, notListed)
			}
		}
	}
	if s.others == nothing {
		if err := r.checkEmpty(rest); err != nil {
			return err
		}
	}
	for _, block := range content.Blocks {
		inner := s.blocks[block.Type]
		if inner.refusal != "" {
			return r.refuse(block.DefRange, "the %s block %s", block.Type, inner.refusal)
		}
		if block.Type == "provisioner" && !slices.Contains(builtinProvisioners, block.Labels[0]) {
			return r.refuse(block.DefRange, "the provisioner %s %s", block.Labels[0], notListed)
		}
		if err := r.checkBody(block.Body, inner); err != nil {
			return err
		}
	}
	return nil
}

// checkEmpty refuses what is left of a body. In JSON, that can be blocks as well as arguments.
func (r reader) checkEmpty(rest hcl.Body) error {
	_, diags := rest.Content(&hcl.BodySchema{})
	if !diags.HasErrors() {
		return nil
	}
	arguments, _ := rest.JustAttributes() // They serve only to name the cause.
	if len(arguments) == 0 {
		return r.refuse(rest.MissingItemRange(), "something in here %s", notListed)
	}
	first := slices.Min(slices.Collect(maps.Keys(arguments)))
	return r.refuse(arguments[first].NameRange, "%s %s", first, notListed)
}

// checkBuiltins allows one type of the provider inside Terraform, whose calls pass no gateway.
func (r reader) checkBuiltins(body hcl.Body) error {
	for _, block := range tfconfig.ResourceBlocks(body) {
		name := block.Labels[0]
		switch {
		case !r.mayBeBuiltin(block), block.Type == "resource" && name == "terraform_data":
		case name == "terraform_remote_state":
			return r.refuse(block.DefRange, "%s reads another state, which only Terraform sees", name)
		default:
			return r.refuse(block.DefRange, "%s %s", name, notListed)
		}
	}
	return nil
}

func (r reader) mayBeBuiltin(block *hcl.Block) bool {
	implied, _, _ := strings.Cut(block.Labels[0], "_")
	if r.isBuiltin(implied) {
		return true
	}
	named := tfconfig.Attribute(block.Body, "provider")
	if named == nil {
		return false
	}
	reference, diags := hcl.AbsTraversalForExpr(named)
	// Only a provider with for_each has another kind of reference, and the built-in one takes no settings.
	return !diags.HasErrors() && r.isBuiltin(reference.RootName())
}

func (r reader) isBuiltin(localName string) bool {
	provider := r.module.Providers[localName]
	return localName == "terraform" || provider != nil && strings.HasPrefix(provider.Source, "terraform.io/builtin/")
}
