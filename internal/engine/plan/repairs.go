package plan

import (
	"strconv"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Untainting is how a plan shows that an instance is no longer to be tainted.
func Untainting(instance string) exec.Change {
	status := exec.Attribute{Path: "tainted", Before: "true", After: "false"}
	return exec.Change{Address: instance, Action: exec.Update, Reason: "untaint", Attributes: []exec.Attribute{status}}
}

// ReplacingProvider is how a plan shows that an instance gets another provider.
func ReplacingProvider(instance string, change statefile.ProviderChange) exec.Change {
	provider := exec.Attribute{Path: "provider", Before: strconv.Quote(change.From), After: strconv.Quote(change.To)}
	return exec.Change{Address: instance, Action: exec.Update, Reason: "replace_provider", Attributes: []exec.Attribute{provider}}
}
