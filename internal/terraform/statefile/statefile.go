// Package statefile reads what the engine needs from a Terraform state.
package statefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

var (
	// ErrNotPlain is for a state that only Terraform can read: an encrypted one, one
	// in another format than 4, or one that names its providers as Terraform 0.12 did.
	ErrNotPlain = errors.New("the state is encrypted or in an old format")
	// ErrDamaged is for one that is not even JSON, as after a write that was cut short.
	ErrDamaged = errors.New("the state is damaged")
)

// MaxSize is the size past which a file is not taken for a state.
const MaxSize = 1 << 30

// State is a parsed state. The zero value is no state.
type State struct {
	Lineage string
	Serial  uint64
	// Outputs and Resources are the module's. What tfsafe keeps among them is in Mark and Public.
	Outputs   map[string]Output
	Resources []Resource
	Mark      Mark `json:"-"`
	// Public names the outputs that are sensitive only because a generated root had to say so.
	Public []string `json:"-"`
	// Unconverted is set while the state has the facts in outputs, as an earlier release last applied it.
	Unconverted bool `json:"-"`
	// Raw is the document itself.
	Raw []byte `json:"-"`
}

// Output is a root output.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Type      json.RawMessage `json:"type"`
	Sensitive bool            `json:"sensitive"`
}

// Resource is a resource block's instances.
type Resource struct {
	Module, Mode, Type, Name, Provider string
	Instances                          []Instance
}

// Instance is one object.
type Instance struct {
	IndexKey            json.RawMessage `json:"index_key"`
	Status, Deposed     string
	Attributes          json.RawMessage
	SensitiveAttributes json.RawMessage `json:"sensitive_attributes"`
}

// Parse reads a state. Nothing at all is no state. Errors quote none of it.
func Parse(data []byte) (*State, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return &State{}, nil
	}
	var document struct {
		State
		Version int
	}
	err := json.Unmarshal(data, &document)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%w at byte %d of %d: restore it from a backup", ErrDamaged, syntax.Offset, len(data))
	}
	if err != nil || document.Version != 4 || slices.ContainsFunc(document.Resources, Resource.hasUnqualifiedProvider) {
		return nil, ErrNotPlain
	}
	document.Raw = data
	document.takeOwn()
	return &document.State, nil
}

// HasObjects reports whether the state tracks anything that exists outside it.
func (s *State) HasObjects() bool {
	return slices.ContainsFunc(s.Resources, func(r Resource) bool { return r.Managed() && len(r.Instances) > 0 })
}

// Addresses returns that of each instance, those of data sources included.
func (s *State) Addresses() (addresses []string) {
	for _, resource := range s.Resources {
		for _, instance := range resource.Instances {
			addresses = append(addresses, resource.Address(instance))
		}
	}
	return addresses
}

// InstancesByAddress returns those of the managed resources. Deposed ones share an address with the current one.
func (s *State) InstancesByAddress() map[string][]Instance {
	instances := map[string][]Instance{}
	for _, resource := range s.Resources {
		for _, instance := range resource.Instances {
			if resource.Managed() {
				at := resource.Address(instance)
				instances[at] = append(instances[at], instance)
			}
		}
	}
	return instances
}

// OfText returns a state that has nothing but one string output.
func OfText(output, text string) *State {
	outputs := map[string]Output{output: {Value: quote(text), Type: quote("string")}}
	return &State{Outputs: outputs, Raw: encode(members{"version": json.RawMessage("4"), "outputs": encode(outputs)})}
}

// Text returns the value of an output that is a string.
func (s *State) Text(output string) (text string) {
	_ = json.Unmarshal(s.Outputs[output].Value, &text) // anything else is no text
	return text
}

// encode is for what has been JSON before, and for texts and numbers, which cannot fail.
func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

func quote(text string) json.RawMessage { return encode(text) }

var providerAddress = regexp.MustCompile(`provider\["([^"]+)"\]`)

// Providers returns the addresses of the providers that the resources need.
func (s *State) Providers() []string {
	addresses := map[string]bool{}
	for _, r := range s.Resources {
		addresses[r.ProviderAddress()] = true
	}
	delete(addresses, "")
	return slices.Sorted(maps.Keys(addresses))
}

// Managed reports whether this is a resource, and not a data source.
func (r Resource) Managed() bool { return r.Mode == "managed" }

func (r Resource) hasUnqualifiedProvider() bool {
	return strings.Contains(r.Provider, "provider.") && !strings.Contains(r.Provider, "[")
}

// ProviderAddress returns the source address of the resource's provider.
func (r Resource) ProviderAddress() string {
	if match := providerAddress.FindStringSubmatch(r.Provider); match != nil {
		return match[1]
	}
	return ""
}

// Address spells an instance's address as Terraform does.
func (r Resource) Address(instance Instance) string {
	address := r.Type + "." + r.Name
	if !r.Managed() {
		address = "data." + address
	}
	address = strings.TrimPrefix(r.Module+"."+address, ".")
	var key string
	switch {
	case instance.IndexKey == nil:
		return address
	case json.Unmarshal(instance.IndexKey, &key) == nil:
		return address + "[" + string(hclwrite.TokensForValue(cty.StringVal(key)).Bytes()) + "]"
	default:
		return address + "[" + string(instance.IndexKey) + "]"
	}
}
