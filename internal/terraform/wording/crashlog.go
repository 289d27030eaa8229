package wording

import (
	"regexp"
	"strings"
)

var providerLine = regexp.MustCompile(`^\S+ \[ERROR\] provider\.(\S+): ?(.*)`)

// LoggedStackTrace finds a provider's crash in OpenTofu's log, and gives it the
// form that Terraform prints.
func LoggedStackTrace(log string) string {
	var plugin string
	var trace []string
	for line := range strings.Lines(log) {
		match := providerLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if plugin == "" && (strings.HasPrefix(match[2], "panic: ") || strings.HasPrefix(match[2], "fatal error: ")) {
			plugin, trace = match[1], []string{"Stack trace from the " + match[1] + " plugin:", ""}
		}
		if match[1] == plugin {
			trace = append(trace, match[2])
		}
	}
	return strings.Join(trace, "\n")
}
