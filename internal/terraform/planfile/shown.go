package planfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

type shownProvider struct {
	Source      string `json:"full_name"`
	Module      string `json:"module_address"`
	Alias       string
	Expressions map[string]json.RawMessage
}

type shownModule struct {
	Resources []struct {
		Address  string
		Provider string `json:"provider_config_key"`
	}
	Calls map[string]struct{ Module shownModule } `json:"module_calls"`
}

// SavedFromShown is [ReadSaved] for a plan that only show can open. That has no state in
// it, and does not tell a map from an object, so attributes are marked as a whole.
func SavedFromShown(data []byte) (Saved, error) {
	var shown struct {
		Changes       []addressed `json:"resource_changes"`
		Configuration struct {
			Providers map[string]shownProvider `json:"provider_config"`
			Root      shownModule              `json:"root_module"`
		}
	}
	if err := decode(data, &shown); err != nil {
		return Saved{}, fmt.Errorf("reading the output of show: %w", err)
	}
	saved := Saved{Writes: map[string]Write{}}
	for _, change := range shown.Changes {
		actions := strings.Join(change.Values.Actions, " ")
		at, err := address.Parse(change.Address, "")
		if err != nil || !slices.Contains([]string{"create", "update", "delete create", "create delete"}, actions) {
			continue
		}
		write := Write{
			Provider: shown.Configuration.Providers[shown.Configuration.Root.providerKey(at)].address(),
			Replaces: len(change.Values.Actions) > 1,
			KeepsOld: actions == "create delete",
		}
		marks, _ := change.Values.AfterSensitive.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(marks)) {
			if anyMarked(marks[name]) {
				write.Sensitive = append(write.Sensitive, statefile.Path{statefile.AttributeStep(name)})
			}
		}
		saved.Writes[change.Address] = write
	}
	return saved, nil
}

func (m shownModule) providerKey(at address.Address) string {
	for call := range strings.FieldsFuncSeq(at.Module, func(r rune) bool { return r == '.' }) {
		m = m.Calls[call].Module
	}
	for _, resource := range m.Resources {
		if resource.Address == at.Resource {
			return resource.Provider
		}
	}
	return ""
}

// address is empty if it is in doubt.
func (p shownProvider) address() string {
	text := fmt.Sprintf("provider[%q]", p.Source)
	switch {
	case p.Source == "", p.Module != "" && p.Alias != "" && len(p.Expressions) == 0:
		return ""
	case p.Module != "" && len(p.Expressions) > 0: // without settings, a child's is the root's own
		text = p.Module + "." + text
	}
	return strings.TrimSuffix(text+"."+p.Alias, ".")
}
