package wording

import (
	"regexp"
	"strings"
)

// keptOutput is how much of a failed command's output local-exec quotes: its end.
const keptOutput = 8 << 10

var (
	commandOutput = regexp.MustCompile(`\. Output: `)
	exitStatus    = regexp.MustCompile(`': (exit status \d+|signal: [\w ]+)\. Output: `)
)

// CutOutputs returns where, in a message, a command's output may have lost its start.
func CutOutputs(text string) (places []int) {
	for _, match := range commandOutput.FindAllStringIndex(text[:max(0, len(text)-keptOutput)], -1) {
		places = append(places, match[1])
	}
	return places
}

// IsSuppressed reports whether a provisioner's line of output is Terraform's note that
// the provisioner's configuration holds a sensitive or ephemeral value.
func IsSuppressed(output string) bool { return strings.HasPrefix(output, "(output suppressed due to") }

// IsProvisionerError reports whether a diagnostic with this summary is a provisioner's.
func IsProvisionerError(summary string) bool { return strings.HasSuffix(summary, "provisioner error") }

// ExitStatus returns how the command in a provisioner's error ended, or "".
func ExitStatus(detail string) string {
	if match := exitStatus.FindStringSubmatch(detail); match != nil {
		return match[1]
	}
	return ""
}
