package statefile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// A state keeps tfsafe's facts as the defaults of two data sources that read an empty state from
// memory. Terraform stores them even if the apply fails. Unlike outputs they reach no reader of
// the state, and plain Terraform drops them without planning a change.
const (
	// MarkAddress holds the [Mark].
	MarkAddress = "data.terraform_remote_state.tfsafe_mark"
	// PublicAddress maps each output of a child module that is not sensitive to the SHA-256 of its
	// JSON. A generated root has to mark all of them as sensitive, since only Terraform can tell.
	PublicAddress = "data.terraform_remote_state.tfsafe_public"
	// MarkBackend is the backend that both read. It makes up any workspace but the default one.
	MarkBackend = "inmem"
)

// IsOwn reports whether an address is that of one of tfsafe's data sources.
func IsOwn(address string) bool { return address == MarkAddress || address == PublicAddress }

// Mark is what a state says of the deployment that last applied it. The zero value is no mark.
type Mark struct {
	// Owner names the deployment, and Place the directories that its module runs in. Both are escaped.
	Owner string `json:"owner"`
	Place string `json:"place"`
	// Providers maps addresses to versions.
	Providers map[string]string `json:"providers"`
	// Binary is like "terraform 1.14.9", and Modules maps the calls of a registry's modules, like "module.vpc", to their versions.
	Binary  string            `json:"binary"`
	Modules map[string]string `json:"modules"`
	// Settings maps the address of each provider's configuration to a digest of where it led.
	Settings map[string]string `json:"settings"`
	// Applied is a digest of the binary's version and the configuration. It is empty unless all
	// of that configuration was planned.
	Applied string `json:"applied"`
	// Beside is set if the deployment keeps its receipt beside the state.
	Beside bool `json:"beside"`
	// SecretOutputs names, with spaces between them, the outputs that hold a secret which Terraform knows nothing of.
	SecretOutputs string `json:"secret_outputs"`
}

// BinaryName stands for the binary among the versions.
const BinaryName = "binary"

// Versions maps BinaryName, and the addresses of providers and of calls, to the versions that the mark has.
func (m Mark) Versions() map[string]string {
	versions := map[string]string{}
	maps.Copy(versions, m.Providers)
	maps.Copy(versions, m.Modules)
	if m.Binary != "" {
		versions[BinaryName] = m.Binary
	}
	return versions
}

// IsSensitive reports whether the module has declared that output sensitive.
func (s *State) IsSensitive(output string) bool {
	return s.Outputs[output].Sensitive && !slices.Contains(s.Public, output)
}

// takeOwn moves tfsafe's facts out of the outputs and resources, so that those are the module's alone.
func (s *State) takeOwn() {
	s.Mark.Owner = s.Text(upgrade.OwnerOutput)
	s.Unconverted = s.Mark.Owner != ""
	s.Mark.Place = upgrade.Place(s.Text(upgrade.PlaceOutput))
	// An apply that has stored a mark and left this list may have changed the outputs that it names.
	if !slices.ContainsFunc(s.Resources, func(r Resource) bool { return r.Address(Instance{}) == MarkAddress }) {
		_ = json.Unmarshal(s.Outputs[upgrade.PublicOutput].Value, &s.Public) // Only a generated root has it.
	}
	for name := range s.Outputs {
		if upgrade.IsOwnOutput(name) {
			delete(s.Outputs, name)
		}
	}

	for _, r := range s.Resources {
		switch r.Address(Instance{}) {
		case MarkAddress:
			var mark Mark
			if json.Unmarshal(r.defaults(), &mark) == nil {
				s.Mark = mark
			}
			if len(s.Mark.Settings) == 0 { // A mark is then the same whether or not it has the key.
				s.Mark.Settings = nil
			}
			if len(s.Mark.Modules) == 0 {
				s.Mark.Modules = nil
			}
		case PublicAddress:
			s.Public = s.outputsMatching(r.defaults())
		}
	}
	s.Resources = slices.DeleteFunc(s.Resources, func(r Resource) bool { return IsOwn(r.Address(Instance{})) })
}

// defaults returns that argument of a terraform_remote_state, or nil.
func (r Resource) defaults() json.RawMessage {
	var attributes struct{ Defaults Output }
	if len(r.Instances) > 0 {
		_ = json.Unmarshal(r.Instances[0].Attributes, &attributes) // Anything else holds no facts.
	}
	return attributes.Defaults.Value
}

// outputsMatching returns the outputs that have the given digests. A targeted apply can change an
// output and leave its digest, and the new value may be a secret.
func (s *State) outputsMatching(encoded json.RawMessage) (names []string) {
	var digests map[string]string
	_ = json.Unmarshal(encoded, &digests) // Without them every output stays sensitive.
	for name, output := range s.Outputs {
		if digests[name] == output.digest() {
			names = append(names, name)
		}
	}
	return names
}

func (o Output) digest() string { return fmt.Sprintf("%x", sha256.Sum256(compact(o.Value))) }

// Restamp returns the state's document under another lineage, serial and mark. No state gives a
// document that holds nothing else.
func (s *State) Restamp(lineage string, serial uint64, mark Mark) []byte {
	document := members{"version": json.RawMessage("4"), "outputs": json.RawMessage("{}")}
	parts := struct{ Resources []json.RawMessage }{[]json.RawMessage{}}
	if s.Raw != nil { // Parse has checked it.
		_ = json.Unmarshal(s.Raw, &document)
		_ = json.Unmarshal(s.Raw, &parts)
	}
	parts.Resources = slices.DeleteFunc(parts.Resources, func(encoded json.RawMessage) bool {
		var r Resource
		return json.Unmarshal(encoded, &r) == nil && IsOwn(r.Address(Instance{}))
	})
	if len(s.Public) > 0 {
		parts.Resources = append(parts.Resources, s.publicResource())
	}
	if mark.Owner != "" {
		parts.Resources = append(parts.Resources, mark.resource())
	}
	document["resources"] = encode(parts.Resources)
	document["lineage"] = quote(lineage)
	document["serial"] = encode(serial)
	return encode(document)
}

// resource returns the mark as Terraform stores its data source.
func (m Mark) resource() json.RawMessage {
	if m.Providers == nil {
		m.Providers = map[string]string{}
	}
	if m.Settings == nil {
		m.Settings = map[string]string{}
	}
	if m.Modules == nil {
		m.Modules = map[string]string{}
	}
	return factsResource(MarkAddress, members{
		"value": encode(m),
		"type": json.RawMessage(`["object",{"applied":"string","beside":"bool","binary":"string","modules":["map","string"],` +
			`"owner":"string","place":"string","providers":["map","string"],"secret_outputs":"string","settings":["map","string"]}]`),
	})
}

// publicResource returns the digests of the public outputs as Terraform stores their data source.
func (s *State) publicResource() json.RawMessage {
	digests := map[string]string{}
	for _, name := range s.Public {
		digests[name] = s.Outputs[name].digest()
	}
	return factsResource(PublicAddress, members{"value": encode(digests), "type": json.RawMessage(`["map","string"]`)})
}

func factsResource(address string, facts members) json.RawMessage {
	names := strings.Split(address, ".")
	attributes := members{"backend": quote(MarkBackend), "workspace": quote(names[2]), "config": nil, "defaults": encode(facts), "outputs": encode(facts)}
	return encode(members{
		"mode":      quote(names[0]),
		"type":      quote(names[1]),
		"name":      quote(names[2]),
		"provider":  quote(`provider["terraform.io/builtin/terraform"]`),
		"instances": encode([]Returned{{Attributes: encode(attributes)}}),
	})
}
