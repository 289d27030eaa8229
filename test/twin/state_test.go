package twin

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// state is a state file, read without tfsafe's own reader. Its maps keep every field.
type state struct {
	Version   string `json:"terraform_version"`
	Outputs   map[string]map[string]any
	Resources []map[string]any
}

// entry is one object in a state.
type entry struct {
	// module is the address of its module's instance, and resource its address in any instance of that module.
	module   string
	resource string
	address  string
	// fields are its own, and those of its resource.
	fields map[string]any
}

// parseState leaves out the one entry in which tfsafe keeps its own facts.
func parseState(t *testing.T, content []byte) (s state) {
	if len(content) == 0 {
		return s
	}
	require.NoError(t, json.Unmarshal(content, &s))
	s.Resources = slices.DeleteFunc(s.Resources, func(r map[string]any) bool {
		return r["module"] == nil && r["mode"] == "data" && r["type"] == "terraform_remote_state" && r["name"] == "tfsafe_mark"
	})
	return s
}

func (s state) entries() (entries []entry) {
	for _, r := range s.Resources {
		module, _ := r["module"].(string)
		local := fmt.Sprint(r["type"], ".", r["name"])
		if r["mode"] == "data" {
			local = "data." + local
		}
		address := strings.TrimPrefix(module+"."+local, ".")
		for _, instance := range r["instances"].([]any) {
			e := entry{module: module, resource: instanceKey.ReplaceAllString(address, ""), address: address, fields: instance.(map[string]any)}
			if e.fields["index_key"] != nil {
				e.address += fmt.Sprintf("[%#v]", e.fields["index_key"])
			}
			for name, value := range r {
				if name != "instances" {
					e.fields[name] = value
				}
			}
			entries = append(entries, e)
		}
	}
	return entries
}

var instanceKey = regexp.MustCompile(`\[[^]]*]`)

// id is empty for a data source.
func (e entry) id() string {
	id, _ := e.fields["attributes"].(map[string]any)["id"].(string)
	return id
}

// stamp is the birth of a resource's object, and the number of its latest write: "b1_0_2@1".
func (e entry) stamp() string {
	stamp, _ := e.fields["attributes"].(map[string]any)["stamp"].(string)
	return stamp
}

func (e entry) birth() string {
	birth, _, _ := strings.Cut(e.stamp(), "@")
	return birth
}

func (e entry) isDeposed() bool { return e.fields["deposed"] != nil }

func (e entry) isTainted() bool { return e.fields["status"] == "tainted" }

func (e entry) dependsOn(other entry) bool {
	dependencies, _ := e.fields["dependencies"].([]any)
	return slices.Contains(dependencies, any(other.resource))
}

// facts returns a line for each field.
func (e entry) facts() (lines []string) {
	for name, value := range e.fields {
		switch name {
		case "deposed":
			value = true // Its key is random.
		case "sensitive_attributes":
			value = sorted(value.([]any)) // Some versions write them in the order of a map.
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s = %s", e.address, e.id(), name, asJSON(value)))
	}
	return lines
}

// objects returns a line for each object of a resource, with its place.
func (s state) objects() (lines []string) {
	for _, e := range s.entries() {
		if e.id() != "" {
			lines = append(lines, fmt.Sprintf("%s %s deposed=%t tainted=%t", e.address, e.birth(), e.isDeposed(), e.isTainted()))
		}
	}
	return lines
}

// facts returns a line for each field of each object and output.
func (s state) facts() (lines []string) {
	for _, e := range s.entries() {
		lines = append(lines, e.facts()...)
	}
	if len(lines) > 0 {
		lines = append(lines, "written by version "+s.Version)
	}
	for name, output := range s.Outputs {
		lines = append(lines, fmt.Sprintf("output %s = %s", name, asJSON(output)))
	}
	return lines
}

func (s state) outputValues() map[string]any {
	values := map[string]any{}
	for name, output := range s.Outputs {
		values[name] = output["value"]
	}
	return values
}

func sorted(values []any) (texts []string) {
	for _, value := range values {
		texts = append(texts, asJSON(value))
	}
	slices.Sort(texts)
	return texts
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}
