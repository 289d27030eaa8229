package worktree

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// lookAlikes are providers whose names are one letter away from another's. Such a key is no slip.
var lookAlikes = []string{"aci", "oci", "awx", "aws", "hcp", "hcs", "ise", "iosxe", "iosxr", "nsxt", "nsxv", "ec", "ct"}

// RefuseMistypedProviders stops settings that serve nothing, and were most likely meant for a provider that
// has got none. That would work in whatever account the host is logged in to. The state can be nil.
func (m *Module) RefuseMistypedProviders(state *statefile.State) error {
	if len(m.run.Inputs.Providers) == 0 {
		return nil
	}
	key, meant := mistypedKey(slices.Sorted(maps.Keys(m.run.Inputs.Providers)), generate.Spec{Modules: m.Tree, InState: m.generated.InState}, state)
	if key == "" {
		return nil
	}
	return fault.Invalid.Errorf("the settings for provider %q serve nothing, while the module uses %q and that has none: "+
		"correct the key or remove it, or give %[2]q settings of its own, which may be empty", key, meant)
}

// mistypedKey returns the first such key, and the one that may have been meant.
func mistypedKey(keys []string, spec generate.Spec, state *statefile.State) (key, meant string) {
	// Settings reach the deployed module's configurations, and not those in its children's own blocks.
	used := map[tfconfig.Configuration]bool{}
	for _, c := range tfconfig.Configurations(spec.Modules) {
		if (c.Module == "" || c.Module == spec.Modules[0].Key) && c.Source != tfconfig.BuiltinProvider {
			used[tfconfig.Configuration{Source: c.Source, Alias: c.Alias}] = true
		}
	}
	known := declaredConfigurations(spec.Modules[0], state)
	maps.Copy(known, used)

	var idle []string
	served := map[string]bool{}
	for _, key := range keys {
		c := configurationOf(key, spec)
		if known[c] {
			served[c.Source] = true
			delete(used, c)
		} else {
			idle = append(idle, key)
		}
	}
	without := slices.SortedFunc(maps.Keys(used), func(a, b tfconfig.Configuration) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range idle {
		given := configurationOf(key, spec)
		name, _, _ := strings.Cut(key, ".")
		for _, c := range without {
			own := localName(spec.Modules, c.Source)
			otherAlias := given.Source == c.Source && (!served[c.Source] || isNearSpelling(given.Alias, c.Alias))
			otherName := given.Source == "" && isNearSpelling(name, own) && !slices.Contains(lookAlikes, name) && (!served[c.Source] || given.Alias == c.Alias)
			if otherAlias || otherName {
				return key, strings.TrimSuffix(own+"."+c.Alias, ".")
			}
		}
	}
	return "", ""
}

func configurationOf(key string, spec generate.Spec) tfconfig.Configuration {
	name, alias, _ := strings.Cut(key, ".")
	return tfconfig.Configuration{Source: spec.SourceOf(name), Alias: alias}
}

// declaredConfigurations returns those that the module or the state names, whether or not a block uses them.
func declaredConfigurations(top *tfconfig.Module, state *statefile.State) map[tfconfig.Configuration]bool {
	declared := map[tfconfig.Configuration]bool{}
	for _, provider := range top.Providers {
		for _, alias := range slices.Concat(provider.Aliases, provider.Configured) {
			declared[tfconfig.Configuration{Source: provider.Source, Alias: alias}] = true
		}
	}
	if state == nil {
		return declared
	}
	for _, resource := range state.Resources {
		if c := tfconfig.ParseConfiguration(resource.Provider); c.Source != "" {
			declared[tfconfig.Configuration{Source: c.Source, Alias: c.Alias}] = true
		}
	}
	return declared
}

func localName(tree []*tfconfig.Module, source string) string {
	for _, module := range tree {
		for _, name := range slices.Sorted(maps.Keys(module.Providers)) {
			if module.Providers[name].Source == source {
				return name
			}
		}
	}
	return ""
}

// isNearSpelling reports whether two names differ only in case and dashes, and by one letter that is
// added, changed, or swapped with the next. Another digit makes another name, as in us_east_2.
func isNearSpelling(a, b string) bool {
	plain := strings.NewReplacer("-", "", "_", "")
	a = plain.Replace(strings.ToLower(a))
	b = plain.Replace(strings.ToLower(b))
	if a == "" || b == "" {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	otherNumber := strings.ContainsFunc(a, unicode.IsDigit) && strings.ContainsFunc(b, unicode.IsDigit)
	return (swapped || len(a) <= 1 && len(b) <= 1) && !otherNumber
}
