// Package statefile reads what the engine needs from a Terraform state.
package statefile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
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

// ErrNotPlain is for a state that only Terraform can read: an encrypted one, or
// one in another format than 4.
var ErrNotPlain = errors.New("the state is encrypted or not in format 4")

// State is a parsed state. The zero value is no state.
type State struct {
	Lineage   string
	Serial    uint64
	Outputs   map[string]Output
	Resources []Resource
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
		return nil, fmt.Errorf("the state is damaged at byte %d of %d: restore it from a backup", syntax.Offset, len(data))
	}
	if err != nil || document.Version != 4 {
		return nil, ErrNotPlain
	}
	document.Raw = data
	return &document.State, nil
}

// HasObjects reports whether the state tracks anything that exists outside it.
func (s *State) HasObjects() bool {
	return slices.ContainsFunc(s.Resources, func(r Resource) bool { return r.Managed() && len(r.Instances) > 0 })
}

// Empty reports whether the state holds nothing at all.
func (s *State) Empty() bool {
	return len(s.Outputs) == 0 && !slices.ContainsFunc(s.Resources, func(r Resource) bool { return len(r.Instances) > 0 })
}

// Same reports whether both are one snapshot.
func (s *State) Same(other *State) bool {
	return s.Empty() && other.Empty() || s.Lineage == other.Lineage && s.Serial == other.Serial
}

// Text returns the value of an output that is a string.
func (s *State) Text(output string) (text string) {
	_ = json.Unmarshal(s.Outputs[output].Value, &text) // anything else is no text
	return text
}

// WithText returns the document of the next snapshot, with a string output set.
func (s *State) WithText(output, text string) ([]byte, error) {
	var document map[string]json.RawMessage
	if err := json.Unmarshal(s.Raw, &document); err != nil {
		return nil, err
	}
	value, _ := json.Marshal(text) // a string always encodes
	outputs := map[string]Output{}
	maps.Copy(outputs, s.Outputs)
	outputs[output] = Output{Value: value, Type: json.RawMessage(`"string"`)}
	var err error
	if document["outputs"], err = json.Marshal(outputs); err != nil {
		return nil, err
	}
	document["serial"] = fmt.Append(nil, s.Serial+1)
	return json.Marshal(document)
}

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

// Fingerprints maps the address of each current object to a short digest that
// changes when the object is replaced.
func (s *State) Fingerprints() map[string]string {
	prints := map[string]string{}
	for _, r := range s.Resources {
		for _, instance := range r.Instances {
			if r.Managed() && instance.Deposed == "" {
				prints[r.Address(instance)] = instance.fingerprint()
			}
		}
	}
	return prints
}

// fingerprint goes into receipts, so it is too short to confirm a guessed value.
// A collision only makes the engine ask once too often.
func (i Instance) fingerprint() string {
	var attributes struct{ ID json.RawMessage }
	if _ = json.Unmarshal(i.Attributes, &attributes); attributes.ID == nil {
		attributes.ID = i.Attributes
	}
	identity := bytes.NewBufferString(i.Status)
	_ = json.Compact(identity, attributes.ID) // Parse has checked it
	sum := sha256.Sum256(identity.Bytes())
	return hex.EncodeToString(sum[:2])
}

// Managed reports whether this is a resource, and not a data source.
func (r Resource) Managed() bool { return r.Mode == "managed" }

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
