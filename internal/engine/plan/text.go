package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/text"
)

var symbols = map[exec.Action]string{exec.Create: "+", exec.Update: "~", exec.Delete: "-", exec.Replace: "-/+"}

// Text lays a plan out for a person to review.
func Text(shown exec.Plan, versions map[string]string, versionChanges []VersionChange) string {
	var lines []string
	if len(versions) > 0 && len(shown.Changes)+len(shown.Outputs)+len(versionChanges) > 0 {
		lines = versionLines(versions, versionChanges)
	}
	section := func(heading string, changes []exec.Change, format func(exec.Change) []string) {
		if len(changes) > 0 {
			lines = append(lines, heading)
			for _, change := range changes {
				lines = append(lines, format(change)...)
			}
			lines = append(lines, "")
		}
	}
	section("Changed outside Terraform:", slices.DeleteFunc(slices.Clone(shown.Drift), func(c exec.Change) bool { return !c.ActedOn }), resourceLines)
	section("Changes:", shown.Changes, resourceLines)
	section("Changes to outputs:", shown.Outputs, outputLines)
	var out strings.Builder
	for _, line := range append(lines, "Plan: "+summary(shown, len(versionChanges))+".") {
		out.WriteString(text.Line(strings.ReplaceAll(line, "\t", "    ")) + "\n")
	}
	return out.String()
}

func versionLines(versions map[string]string, changes []VersionChange) []string {
	lines := []string{"Versions:"}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		i := slices.IndexFunc(changes, func(c VersionChange) bool { return c.Name == name })
		if i < 0 {
			lines = append(lines, fmt.Sprintf("      %s: %s", name, versions[name]))
		} else {
			lines = append(lines, fmt.Sprintf("    ~ %s: %s -> %s", name, changes[i].Before, changes[i].After))
		}
	}
	return append(lines, "")
}

func resourceLines(c exec.Change) []string {
	notes := string(c.Action)
	if c.MovedFrom != "" {
		notes += ", from " + c.MovedFrom
	}
	if c.Imported && c.Action != exec.Import {
		notes += ", after its import"
	}
	if c.Reason != "" {
		notes += ": " + strings.ReplaceAll(strings.TrimPrefix(c.Reason, "delete_"), "_", " ")
	}
	lines := []string{fmt.Sprintf("  %3s %s (%s)", symbols[c.Action], c.Address, notes)}
	if c.Action == exec.Delete {
		return lines
	}
	for _, attribute := range c.Attributes {
		lines = append(lines, attributeLines("        ", attribute)...)
	}
	return lines
}

func outputLines(c exec.Change) (lines []string) {
	for _, attribute := range c.Attributes {
		attribute.Path = strings.TrimSuffix(strings.Replace(c.Address+"."+attribute.Path, ".[", "[", 1), ".")
		lines = append(lines, attributeLines("    ", attribute)...)
	}
	if lines == nil {
		return []string{fmt.Sprintf("  %3s %s", symbols[c.Action], c.Address)}
	}
	return lines
}

func attributeLines(indent string, a exec.Attribute) []string {
	lines := valueLines(a.Path, a.Before, a.After)
	if a.ForcesReplacement {
		lines[0] += "  # forces replacement"
	}
	for i := range lines {
		lines[i] = indent + lines[i]
	}
	return lines
}

func summary(p exec.Plan, versionChanges int) string {
	counts := map[exec.Action]int{}
	for _, change := range p.Changes {
		counts[change.Action]++
	}
	var parts []string
	for _, action := range []exec.Action{exec.Create, exec.Update, exec.Replace, exec.Delete, exec.Move, exec.Import, exec.Forget, exec.Invoke} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
		delete(counts, action)
	}
	for _, action := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[action], action))
	}
	switch {
	case len(parts) > 0 && versionChanges > 0:
		return strings.Join(parts, ", ") + ", and versions change"
	case len(parts) > 0:
		return strings.Join(parts, ", ")
	case slices.ContainsFunc(p.Drift, func(c exec.Change) bool { return c.ActedOn }):
		return "only the state changes"
	case len(p.Outputs) > 0 && versionChanges > 0:
		return "only outputs and versions change"
	case len(p.Outputs) > 0:
		return "only outputs change"
	case versionChanges > 0:
		return "only versions change"
	default:
		return "no changes"
	}
}
