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

// Origin is what a state keeps of an object from the plan and the configuration.
type Origin struct {
	Sensitive    []Path   `json:"sensitive_attributes,omitempty"`
	Dependencies []string `json:"dependencies,omitempty"`
	// KeepsOld is set if the object that it replaces is deleted only afterwards.
	KeepsOld bool `json:"create_before_destroy,omitempty"`
}

// Addition is an object to put into a state.
type Addition struct {
	Address string
	// Provider is the address of the provider's configuration.
	Provider string
	Tainted  bool
	Returned
	Origin
}

// Object is what [State.Objects] will say of it.
func (a Addition) Object() Object { return a.instance(nil).object(a.Address) }

func (a Addition) instance(key json.RawMessage) Instance {
	instance := Instance{IndexKey: key, Attributes: a.Attributes}
	if a.Tainted {
		instance.Status = tainted
	}
	return instance
}

// members is a JSON object of which all that is not changed stays as it is.
type members map[string]json.RawMessage

// With returns the state with those objects. One that is at an addition's address is
// deposed if that keeps it, and is otherwise taken to have been deleted.
func (s *State) With(additions []Addition) (*State, error) {
	document := members{"version": json.RawMessage("4")}
	var parts struct {
		Resources []members
	}
	var lists struct {
		Resources []struct{ Instances []members }
	}
	if s.Raw != nil {
		_, _, _ = json.Unmarshal(s.Raw, &document), json.Unmarshal(s.Raw, &parts), json.Unmarshal(s.Raw, &lists) // Parse has checked it
	}
	type place struct{ resource, instance int }
	resources, current := map[string]int{}, map[string]place{}
	for i, r := range s.allResources() {
		resources[r.Address(Instance{})] = i
		for j, instance := range r.Instances {
			if instance.Deposed == "" {
				current[r.Address(instance)] = place{i, j}
			}
		}
	}
	for _, a := range additions {
		at, err := address.Split(a.Address)
		if err != nil {
			return nil, err
		}
		name := Resource{Module: at.Module, Mode: "managed", Type: at.Type, Name: at.Name}.Address(Instance{})
		i, exists := resources[name]
		if !exists {
			i, resources[name] = len(parts.Resources), len(parts.Resources)
			parts.Resources = append(parts.Resources, members{"module": quote(at.Module), "mode": quote("managed"), "type": quote(at.Type), "name": quote(at.Name)})
			lists.Resources = append(lists.Resources, struct{ Instances []members }{})
		}
		parts.Resources[i]["provider"] = quote(a.Provider)
		instances := lists.Resources[i].Instances
		if old, replaces := current[a.Address]; replaces && a.KeepsOld {
			instances[old.instance]["deposed"] = quote(text.Digest(string(a.Attributes))[:8])
		} else if replaces {
			instances[old.instance] = nil
		}
		lists.Resources[i].Instances = append(instances, a.members(at.Key))
	}
	for i, resource := range parts.Resources {
		resource["instances"], _ = json.Marshal(slices.DeleteFunc(lists.Resources[i].Instances, func(m members) bool { return m == nil }))
	}
	document["resources"], _ = json.Marshal(parts.Resources) // all of it has been JSON before
	data, _ := json.Marshal(document)
	return Parse(data)
}

func (a Addition) members(key json.RawMessage) (m members) {
	encoded, _ := json.Marshal(struct { // all of it has been JSON before
		Key    json.RawMessage `json:"index_key,omitempty"`
		Status string          `json:"status,omitempty"`
		Returned
		Origin
	}{key, a.instance(key).Status, a.Returned, a.Origin})
	_ = json.Unmarshal(encoded, &m)
	return m
}
