package statefile

import (
	"encoding/json"
	"slices"

	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Returned is an object as its provider has returned it, under a state's own keys.
type Returned struct {
	SchemaVersion   uint64          `json:"schema_version"`
	Attributes      json.RawMessage `json:"attributes"`
	Private         []byte          `json:"private,omitempty"`
	IdentityVersion uint64          `json:"identity_schema_version,omitempty"`
	Identity        json.RawMessage `json:"identity,omitempty"`
}

// Path leads to a value within an object.
type Path []Step

// Step is an attribute's name, or a key or index with its type.
type Step struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// AttributeStep returns the step to an attribute of that name.
func AttributeStep(name string) Step { return Step{Type: "get_attr", Value: quote(name)} }

// Covers reports whether the first list has every path of the second.
func Covers(paths, others []Path) bool {
	has := map[string]bool{}
	for _, path := range paths {
		has[string(encode(path))] = true
	}
	return !slices.ContainsFunc(others, func(path Path) bool { return !has[string(encode(path))] })
}

// Origin is what a state keeps of an object from the plan and the configuration.
type Origin struct {
	Sensitive           []Path   `json:"sensitive_attributes,omitempty"`
	Dependencies        []string `json:"dependencies,omitempty"`
	CreateBeforeDestroy bool     `json:"create_before_destroy,omitempty"`
}

// Addition is an object to put into a state.
type Addition struct {
	Address string
	// Provider is the address of the provider's configuration.
	Provider string
	Tainted  bool
	// KeepsOld is set if an object at that address is deposed. Otherwise that is taken to have been deleted.
	KeepsOld bool
	Returned
	Origin
}

// Object is what [State.Objects] will say of it.
func (a Addition) Object() Object { return a.instance(nil).Object(a.Address) }

func (a Addition) instance(key json.RawMessage) Instance {
	instance := Instance{IndexKey: key, Attributes: a.Attributes}
	if a.Tainted {
		instance.Status = tainted
	}
	return instance
}

// members is a JSON object of which all that is not changed stays as it is.
type members map[string]json.RawMessage

// Edits are changes to a state, which are made in the order of the fields.
type Edits struct {
	// Removals are as [State.Objects] has returned them.
	Removals  []Object
	Additions []Addition
	// Sensitive maps addresses to all the sensitive paths of their objects.
	Sensitive map[string][]Path
	// Untaint holds the addresses of objects that are to be no longer tainted.
	Untaint  []string
	Provider ProviderChange
	// SecretOutputs, if set, takes the place of the mark's.
	SecretOutputs *string
}

// KeepObjects reports whether the edits leave each object in the form that its provider gave it.
func (e Edits) KeepObjects() bool {
	return e.Sensitive != nil || e.Untaint != nil || e.SecretOutputs != nil || e.Provider != ProviderChange{}
}

// editor holds a state's resources as their JSON, and finds the instances at an address.
type editor struct {
	resources []*editedResource
	byName    map[string]*editedResource
	byAddress map[string][]*editedInstance
}

type editedResource struct {
	members
	instances []*editedInstance
}

type editedInstance struct {
	Instance
	// members is nil once the instance has been removed.
	members members
}

// With returns the state after the edits. What they change in its Mark is stored by [State.Restamp].
func (s *State) With(edits Edits) (*State, error) {
	document := members{"version": json.RawMessage("4")}
	var parts struct{ Resources []members }
	if s.Raw != nil { // Parse has checked it.
		_ = json.Unmarshal(s.Raw, &document)
		_ = json.Unmarshal(s.Raw, &parts)
	}
	resources := s.allResources()
	e := newEditor(resources, parts.Resources)
	for _, removal := range edits.Removals {
		e.remove(removal)
	}
	for _, addition := range edits.Additions {
		if err := e.add(addition); err != nil {
			return nil, err
		}
	}
	for at, paths := range edits.Sensitive {
		if instance := e.current(at); instance != nil {
			instance.members["sensitive_attributes"] = encode(paths)
		}
	}
	for _, at := range edits.Untaint {
		if instance := e.current(at); instance != nil {
			delete(instance.members, "status")
		}
	}
	for i, resource := range resources {
		if renamed := edits.Provider.configuration(resource.Provider); renamed != resource.Provider {
			e.resources[i].members["provider"] = quote(renamed)
		}
	}
	document["resources"] = e.encode()
	edited, err := Parse(encode(document))
	if err != nil {
		return nil, err
	}
	edited.Mark = edits.Provider.mark(edited.Mark)
	if edits.SecretOutputs != nil {
		edited.Mark.SecretOutputs = *edits.SecretOutputs
	}
	return edited, nil
}

// newEditor takes the same resources in both forms.
func newEditor(parsed []Resource, encoded []members) *editor {
	e := &editor{byName: map[string]*editedResource{}, byAddress: map[string][]*editedInstance{}}
	for i, r := range parsed {
		var instances []members
		_ = json.Unmarshal(encoded[i]["instances"], &instances) // Parse has checked it.
		resource := &editedResource{members: encoded[i]}
		for j, instance := range r.Instances {
			edited := &editedInstance{instance, instances[j]}
			resource.instances = append(resource.instances, edited)
			e.byAddress[r.Address(instance)] = append(e.byAddress[r.Address(instance)], edited)
		}
		e.resources = append(e.resources, resource)
		e.byName[r.Address(Instance{})] = resource
	}
	return e
}

// current returns the instance at an address that is not deposed, or nil.
func (e *editor) current(at string) *editedInstance {
	for _, instance := range e.byAddress[at] {
		if instance.members != nil && instance.Deposed == "" {
			return instance
		}
	}
	return nil
}

func (e *editor) remove(object Object) {
	for _, instance := range e.byAddress[object.Address] {
		if instance.members != nil && instance.Object(object.Address) == object {
			instance.members = nil
			return
		}
	}
}

func (e *editor) add(a Addition) error {
	at, err := address.Split(a.Address)
	if err != nil {
		return err
	}
	name := Resource{Module: at.Module, Mode: "managed", Type: at.Type, Name: at.Name}.Address(Instance{})
	resource := e.byName[name]
	if resource == nil {
		resource = &editedResource{members: members{"module": quote(at.Module), "mode": quote("managed"), "type": quote(at.Type), "name": quote(at.Name)}}
		e.resources = append(e.resources, resource)
		e.byName[name] = resource
	}
	switch old := e.current(a.Address); {
	case old == nil:
	case a.KeepsOld:
		old.members["deposed"] = quote(text.Digest(string(a.Attributes))[:8])
	default:
		old.members = nil
	}
	resource.members["provider"] = quote(a.Provider)
	resource.instances = append(resource.instances, &editedInstance{members: a.members(at.Key)})
	return nil
}

// encode leaves out a resource that has no instance, as Terraform does.
func (e *editor) encode() json.RawMessage {
	resources := []members{}
	for _, resource := range e.resources {
		var instances []members
		for _, instance := range resource.instances {
			if instance.members != nil {
				instances = append(instances, instance.members)
			}
		}
		if instances != nil {
			resource.members["instances"] = encode(instances)
			resources = append(resources, resource.members)
		}
	}
	return encode(resources)
}

func (a Addition) members(key json.RawMessage) (m members) {
	encoded := encode(struct {
		Key    json.RawMessage `json:"index_key,omitempty"`
		Status string          `json:"status,omitempty"`
		Returned
		Origin
	}{key, a.instance(key).Status, a.Returned, a.Origin})
	_ = json.Unmarshal(encoded, &m)
	return m
}
