package planfile

import (
	"slices"
	"strings"
)

// invocation is one run of a provider's action in the output of show.
type invocation struct {
	Address   string
	Arguments any `json:"config_values"`
	Sensitive any `json:"config_sensitive"`
	Unknown   any `json:"config_unknown"`
	Lifecycle any `json:"lifecycle_action_trigger"`
	Direct    any `json:"invoke_action_trigger"`
}

// trigger says which action runs, and when.
func (i invocation) trigger() string { return encode([]any{i.Address, i.Lifecycle, i.Direct}) }

// asChanges returns the arguments of each run as new values. One action can run several times,
// so they are put in an order that is the same in every plan.
func asChanges(invocations []invocation) (changes []addressed) {
	byTrigger := func(a, b invocation) int { return strings.Compare(a.trigger(), b.trigger()) }
	for _, i := range slices.SortedStableFunc(slices.Values(invocations), byTrigger) {
		changes = append(changes, addressed{i.Address, valueChange{After: i.Arguments, AfterSensitive: i.Sensitive, Unknown: i.Unknown}})
	}
	return changes
}
