package plan

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// valueLines shows a person how a value changes. It takes each side as JSON, as a note such as
// "(sensitive)", or empty. A list, a text of several lines and a text that holds JSON are compared line by line.
func valueLines(name, before, after string) []string {
	sign := "~"
	whole := before + " -> " + after
	switch {
	case before == "":
		sign = "+"
		whole = after
	case after == "":
		sign = "-"
		whole = before
	}
	was := spread(before)
	now := spread(after)
	if max(len(was), len(now)) <= 1 || slices.Equal(was, now) {
		return []string{sign + " " + name + " = " + whole}
	}
	lines := []string{sign + " " + name + " ="}
	join := func(lines []string) []byte { return []byte(strings.Join(append(lines, ""), "\n")) }
	const header = 3
	unified := strings.Split(strings.TrimSuffix(string(diff.Diff("", join(was), "", join(now))), "\n"), "\n")[header:]
	for i, line := range unified {
		switch {
		case line[0] != '@':
			lines = append(lines, "    "+line[:1]+" "+line[1:])
		case i > 0 || !strings.HasPrefix(line, "@@ -1,") && !strings.HasPrefix(line, "@@ -0,"):
			lines = append(lines, "      ...")
		}
	}
	return lines
}

func spread(value string) []string {
	var text string
	switch {
	case value == "":
		return nil
	case json.Unmarshal([]byte(value), &text) != nil:
		return indented(value)
	case strings.HasPrefix(strings.TrimSpace(text), "{") || strings.HasPrefix(strings.TrimSpace(text), "["):
		if lines := indented(text); len(lines) > 1 {
			return lines
		}
	}
	if !strings.Contains(text, "\n") {
		return []string{value}
	}
	return strings.Split(text, "\n")
}

// indented leaves out the commas, so that an item's line does not depend on the next.
func indented(value string) []string {
	var spaced bytes.Buffer
	if json.Indent(&spaced, []byte(strings.TrimSpace(value)), "", "  ") != nil {
		return []string{value}
	}
	return strings.Split(strings.ReplaceAll(spaced.String(), ",\n", "\n"), "\n")
}
